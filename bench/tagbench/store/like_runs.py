"""The runs whose noise from seed to seed is taken to be like a comparison's own, and so is pooled with it.

They are those of the other variants at the matched cell, and those of a few cells that did about as well on validation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tagbench.evaluation.statistics.noise import Spread, spread_of
from tagbench.store.pairing import Pairing, stalled
from tagbench.store.ranking import Choice, Standing, rank
from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.schema import Study

MAX_LIKE_CELLS = 3
LIKE_SHARE = 0.95  # A like cell has at least this share of the matched cell's validation BLEU.
# It differs from the others in its learning rate by this factor, or else in one of these options.
RATE_FACTOR = 1.2
DECISIVE_OPTIONS = ("optim", "batch_size", "accum_count", "layers", "hidden_size", "word_vec_size")

Table = Sequence[Sequence[Run]]  # The runs of one cell: [variants, seeds]


def like_cells(study: Study, runs: Sequence[Run], pair: str) -> tuple[Cell, ...]:
    """The next best cells after the matched one, among the runs of one setup, if they are nearly as good."""
    cells: list[Cell] = []
    for candidate in possible_like_cells(study, rank(study, runs, pair, study.searched)):
        if all(_train_apart(candidate, cell) for cell in cells):
            cells.append(candidate)
    return tuple(cells[1 : 1 + MAX_LIKE_CELLS])


def possible_like_cells(study: Study, standings: Sequence[Standing]) -> list[Cell]:
    """The best cell so far, and then those scored cells that can be like cells, whatever the others will score.

    They are nearly as good as the best, and no better cell has the same first rate and decisive options.
    """
    if len(study.seeds) < 2 or len(study.searched) < 2:
        return []
    cells: dict[tuple[object, ...], Cell] = {}
    for standing in standings:
        if standing.is_eligible and (standing.bleu or 0) >= LIKE_SHARE * (standings[0].bleu or 0):
            cell = standing.cell
            cells.setdefault((cell.train.first_rate, *map(cell.options.get, DECISIVE_OPTIONS)), cell)
    return list(cells.values())


def _train_apart(one: Cell, other: Cell) -> bool:
    """Whether two cells' runs of a seed go different ways from their first step, and so have a noise of their own.

    Cells that differ only in their decay, or in a clipping that never applies, are partly or wholly one model.
    """
    low, high = sorted(cell.train.first_rate for cell in (one, other))
    if high >= RATE_FACTOR * low:
        return True
    return any(one.options.get(name) != other.options.get(name) for name in DECISIVE_OPTIONS)


@dataclass(frozen=True)
class LikeRuns:
    """The runs from which a comparison's spread is estimated. Its own are in the first table, the matched cell's."""

    tables: Sequence[Table] = ()

    def spread(self, domain: str, metric: str) -> Spread | None:
        """Their spread in a test score, or None if there are no such runs."""
        if not self.tables:
            return None
        scores = [[[_score(run, domain, metric) for run in row] for row in table] for table in self.tables]
        return spread_of([np.array(table) for table in scores])


def like_runs(study: Study, choice: Choice, pairing: Pairing, runs: Iterable[Run]) -> LikeRuns:
    """The like runs of a pairing at a setup's matched cell. There are none if a run of its own went wrong."""
    of_pair = [run for run in runs if run.pair == pairing.pair and run.variant in study.searched]
    seeds = [paired.system.seed for paired in pairing.kept]
    matched = _sound_variants(of_pair, choice.matched, seeds)
    own = [matched[variant] for variant in (pairing.variant, pairing.baseline) if variant in matched]
    if len(_distinct(own)) < 2:
        return LikeRuns()
    tables = [_distinct(matched.values())]
    for cell in choice.like:
        table = _distinct(_sound_variants(of_pair, cell, study.seeds).values())
        if len(table) > 1:
            tables.append(table)
    return LikeRuns(tables)


def _sound_variants(runs: Sequence[Run], cell: Cell, seeds: Sequence[int]) -> dict[str, list[Run]]:
    """A cell's runs of these seeds, for each variant that has a test score for all of them and no stalled run."""
    by_variant: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.seed):
        if run.cell.name == cell.name and run.seed in seeds and run.test:
            by_variant.setdefault(run.variant, []).append(run)
    return {variant: row for variant, row in by_variant.items() if len(row) == len(seeds) and not stalled(row)}


def _distinct(rows: Iterable[Sequence[Run]]) -> Table:
    """Each variant's runs, but only once for variants that are the same model, as all tags are with one domain."""
    return list({tuple(run.training_id for run in row): row for row in rows}.values())


def _score(run: Run, domain: str, metric: str) -> float:
    assert run.test
    return run.test.scored.scores[domain][metric]
