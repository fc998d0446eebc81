"""Which of a study's finished runs have no place in another study."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tagbench.data.prepared import Data
from tagbench.study.cell import SETUP_AXES, Cell
from tagbench.study.grid import TPE_RANDOM_TRIALS
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS, corpus_of
from tagbench.sweep.plan import Plan
from tagbench.sweep.recipes import recipe
from tagbench.sweep.runs import Run


class Prepared(NamedTuple):
    """All that decides how a study's runs are trained."""

    study: Study
    data: Data
    precision: Precision


def finished_runs(plan: Plan) -> list[Run]:
    """The runs whose training has ended, whether or not they have been scored yet."""

    def has_ended(model: Run) -> bool:
        return model.checkpoint.diverged or len(model.checkpoint.curve) == model.cell.train.epochs

    return [run for run in plan.runs if run.status != "pruned" and all(map(has_ended, run.models))]


def left_out(old: Prepared, plan: Plan, new: Prepared) -> list[Run]:
    """The finished runs in the old study's `plan` that the new study would never ask for.

    A run that the new study may still ask for is not among them. So a larger grid leaves none out, although the
    final seeds move to another cell if that one turns out to be better.
    """
    cells = {pair: _possible_cells(old.study, plan, new.study, pair) for pair in new.study.pairs}
    cells_with: Counter[Hashable] = Counter(
        _training(new, pair, variant, cell)
        for pair in new.study.pairs
        for variant in new.study.variants
        for cell in cells[pair]
    )
    searched_cells = {(run.pair, run.cell.name): run.cell for run in plan.runs if VARIANTS[run.variant].is_searched}
    seeds, all_seeds = set(new.study.seeds), set(new.study.all_seeds)
    claimed: Counter[Hashable] = Counter()  # Cells that differ only in their decoding have the same training.
    runs = []
    for run in finished_runs(plan):
        training = _training(old, run.pair, run.variant, searched_cells[run.pair, run.cell.name])
        claimed[training, run.seed] += 1
        has_cell = claimed[training, run.seed] <= cells_with[training]
        has_seed = run.seed in (all_seeds if _is_at_matched_cell(run, plan) else seeds)
        if not (has_cell and has_seed):
            runs.append(run)
    return runs


def _is_at_matched_cell(run: Run, plan: Plan) -> bool:
    choice = plan.setups[run.pair].get(run.cell.setup)
    return choice is not None and choice.matched.name == run.cell.name


def _training(prepared: Prepared, pair: str, variant: str, cell: Cell) -> Hashable:
    """A value that is equal where a variant's runs are trained alike, seed for seed. It needs no result."""
    study, data = prepared.study, prepared.data.pairs[pair]
    pooled = recipe(study, data, corpus_of(variant), cell, 0, prepared.precision)
    parts: list[Hashable] = [pair, variant, pooled, cell.train.rates]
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


def _possible_cells(old: Study, plan: Plan, new: Study, pair: str) -> Sequence[Cell]:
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
        for trial in _first_trials(plan, pair, repeated):
            cell = new.cell(fixed | {axis: trial.axes[axis] for axis in new.searched_axes})
            cells[cell.name] = cell
    return list(cells.values())


def _first_trials(plan: Plan, pair: str, count: int) -> Iterator[Cell]:
    """The first `count` cells that were tried in each setup."""
    by_setup: dict[str, dict[str, Cell]] = {}
    for run in plan.runs:
        if run.pair == pair:
            by_setup.setdefault(run.cell.setup, {}).setdefault(run.cell.name, run.cell)
    for cells in by_setup.values():
        yield from list(cells.values())[:count]
