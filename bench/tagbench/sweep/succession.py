"""Which of a study's finished runs have no place in another study."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tagbench.data.prepared import Data
from tagbench.store.ranking import Choices
from tagbench.store.runs import Run
from tagbench.study.cell import SETUP_AXES, Cell
from tagbench.study.grid import TPE_RANDOM_TRIALS
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS, corpus_of
from tagbench.sweep.recipes import training_of

Rates = tuple[float, ...]


class Prepared(NamedTuple):
    """All that decides how a study's runs are trained."""

    study: Study
    data: Data
    precision: Precision


def finished_runs(runs: Sequence[Run]) -> list[Run]:
    """The runs whose training has ended, whether or not they have been scored yet."""

    def has_ended(model: Run) -> bool:
        return model.checkpoint.diverged or len(model.checkpoint.curve) == model.cell.train.epochs

    return [run for run in runs if run.status != "pruned" and all(map(has_ended, run.models))]


def left_out(old: Prepared, runs: Sequence[Run], choices: Choices, new: Prepared) -> list[Run]:
    """The old study's finished runs that the new study would never ask for, nor continue.

    A run that the new study may still ask for is not among them. So a larger grid leaves none out, although the
    final seeds move to another cell if that one turns out to be better.
    """
    schedules: dict[Hashable, list[Rates]] = defaultdict(
        list
    )  # Those of the new cells, by all else that they train by.
    for pair in new.study.pairs:
        for cell in _possible_cells(old.study, runs, new.study, pair):
            for variant in new.study.variants:
                schedules[_training(new, pair, variant, cell)].append(cell.train.rates)

    by_place = {(run.pair, run.variant, run.cell.name, run.seed): run for run in runs}
    seeds, all_seeds = set(new.study.seeds), set(new.study.all_seeds)
    claimed: Counter[Hashable] = Counter()  # Cells that differ only in their decoding have the same training.
    without_place = []
    for run in finished_runs(runs):
        # A run that goes on from another stands or falls with that one's schedule.
        first = by_place[run.pair, VARIANTS[run.variant].parent or run.variant, run.cell.name, run.seed]
        training = _training(old, run.pair, run.variant, first.cell)
        places = sum(_fits(first, rates) for rates in schedules[training])
        claim = training, first.cell.train.rates, run.seed
        claimed[claim] += 1
        has_seed = run.seed in (all_seeds if _is_at_matched_cell(run, choices) else seeds)
        if claimed[claim] > places or not has_seed:
            without_place.append(run)
    return without_place


def _fits(run: Run, rates: Rates) -> bool:
    """Whether a schedule is the run's own, or one with further epochs through which the run can go on."""
    own = run.cell.train.rates
    can_go_on = all(model.can_continue or model.checkpoint.diverged for model in run.models)
    return rates == own or (can_go_on and rates[: len(own)] == own)


def _is_at_matched_cell(run: Run, choices: Choices) -> bool:
    choice = choices.by_setup[run.pair].get(run.cell.setup)
    return choice is not None and choice.matched.name == run.cell.name


def _training(prepared: Prepared, pair: str, variant: str, cell: Cell) -> Hashable:
    """A value that is equal where a variant's runs are trained alike, but for their seeds and learning rates."""
    study, data = prepared.study, prepared.data.pairs[pair]
    pooled = training_of(study, data, corpus_of(variant), cell, 0, prepared.precision)
    parts: list[Hashable] = [pair, variant, pooled.recipe]
    if VARIANTS[variant].parent:
        parts.append(study.finetune)
    if synthetic := study.synthetic_pairs(cell):
        options = cell.backtranslation
        parts += [options.method, options.tag, tuple(synthetic.items()), study.epoch_size]
        if options.method == "nmt":
            parts += [study.decode.beam_size, cell.decode.max_length]
        if options.method == "usmt":
            parts += [options.rounds, data.embeddings]
        parts += [tuple(supplement.side(side)) for supplement in data.supplements.values() for side in (0, 1)]
    return tuple(parts)


def _possible_cells(old: Study, runs: Sequence[Run], new: Study, pair: str) -> Sequence[Cell]:
    """The cells that the new study may train. For `tpe`, those are the old trials that it would propose again."""
    if new.search != "tpe":
        return new.cells
    if (old.search, old.searched_axes, old.seeds[0]) != (new.search, new.searched_axes, new.seeds[0]):
        return []
    has_same_scores = (old.searched, old.decode) == (new.searched, new.decode)
    repeated = new.trials if has_same_scores else min(new.trials, TPE_RANDOM_TRIALS)
    cells = {}
    for first, *_ in new.setups.values():
        fixed = {axis: value for axis, value in first.axes.items() if axis in SETUP_AXES}
        for trial in _first_trials(runs, pair, repeated):
            cell = new.cell(fixed | {axis: trial.axes[axis] for axis in new.searched_axes})
            cells[cell.name] = cell
    return list(cells.values())


def _first_trials(runs: Sequence[Run], pair: str, count: int) -> Iterator[Cell]:
    """The first `count` cells that were tried in each setup."""
    by_setup: dict[str, dict[str, Cell]] = {}
    for run in runs:
        if run.pair == pair:
            by_setup.setdefault(run.cell.setup, {}).setdefault(run.cell.name, run.cell)
    for cells in by_setup.values():
        yield from list(cells.values())[:count]
