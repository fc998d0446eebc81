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
from tagbench.sweep.goals import run_name
from tagbench.sweep.recipes import training_of

Rates = tuple[float, ...]  # A schedule: the learning rate of each epoch.
TrainingKey = tuple[Hashable, ...]  # All that decides how a run is trained, but for its seed and its schedule.


class Prepared(NamedTuple):
    """All that decides how a study's runs are trained."""

    study: Study
    data: Data
    precision: Precision


def finished_runs(runs: Sequence[Run]) -> list[Run]:
    """The runs whose training has ended, scored or not, and those that had ended before they got more epochs."""
    runs = [run for run in runs if run.status != "pruned"]
    # A run that only shares its first epochs with a shorter one has never ended itself.
    ended_weights = {_weights(run) for run in runs if _has_ended(run)}
    return [run for run in runs if _has_ended(run) or (_is_continuing(run) and _weights(run) not in ended_weights)]


def _weights(run: Run) -> tuple[str | None, ...]:
    return tuple(model.checkpoint.best for model in run.models)


def _has_ended(run: Run) -> bool:
    epochs = run.cell.train.epochs
    return all(model.checkpoint.has_ended_early or len(model.checkpoint.curve) == epochs for model in run.models)


def _is_continuing(run: Run) -> bool:
    """Whether the run stands where an earlier schedule ended, and is to go on from there."""
    checkpoints = [model.checkpoint for model in run.models if not model.checkpoint.has_ended_early]
    return not _has_ended(run) and all(checkpoint.is_final and checkpoint.state for checkpoint in checkpoints)


def left_out(old: Prepared, runs: Sequence[Run], choices: Choices, new: Prepared) -> list[Run]:
    """The old study's finished runs that the new study would never ask for, nor continue.

    A run that the new study may still ask for is not among them. So a larger grid leaves none out, although the
    final seeds move to another cell if that one turns out to be better.
    """
    new_schedules: dict[TrainingKey, list[Rates]] = defaultdict(list)  # One for each of the new cells.
    for pair in new.study.pairs:
        for cell in _possible_cells(old.study, runs, new.study, pair):
            for variant in new.study.variants:
                new_schedules[_training_key(new, pair, variant, cell)].append(cell.train.rates)

    by_name = {run.name: run for run in runs}
    # Cells that differ only in their decoding are trained alike, and each such run needs a new cell of its own.
    trained_alike: Counter[tuple[TrainingKey, Rates, int]] = Counter()
    missing = []
    for run in finished_runs(runs):
        parent = VARIANTS[run.variant].parent
        base = by_name[run_name(run.pair, parent, run.cell, run.seed)] if parent else run  # Its schedule decides.
        key = _training_key(old, run.pair, run.variant, base.cell)
        fitting_cells = sum(_fits(base, rates) for rates in new_schedules[key])
        trained_alike[key, base.cell.train.rates, run.seed] += 1
        has_cell = trained_alike[key, base.cell.train.rates, run.seed] <= fitting_cells
        seeds = new.study.all_seeds if _is_at_matched_cell(run, choices) else new.study.seeds
        if not has_cell or run.seed not in seeds:
            missing.append(run)
    return missing


def _fits(run: Run, rates: Rates) -> bool:
    """Whether a schedule is the one that the run has been through, or a longer one through which it can go on."""
    own = run.cell.train.rates
    can_go_on = all(model.can_continue or model.checkpoint.has_ended_early for model in run.models)
    if _is_continuing(run):
        own = own[: max(len(model.checkpoint.curve) for model in run.models)]
        can_go_on = True
    return rates == own or (can_go_on and rates[: len(own)] == own)


def _is_at_matched_cell(run: Run, choices: Choices) -> bool:
    choice = choices.by_setup[run.pair].get(run.cell.setup)
    return choice is not None and choice.matched.name == run.cell.name


def _training_key(prepared: Prepared, pair: str, variant: str, cell: Cell) -> TrainingKey:
    """The recipe on the real pairs, and the inputs of whatever must be made before the true recipe is known."""
    data = prepared.data.pairs[pair]
    study = prepared.study.with_train_sizes(data.sizes("train"))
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
