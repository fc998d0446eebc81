"""The runs whose noise from seed to seed is taken to be like a comparison's own, and so is pooled with it.

They are those of the other variants at the matched cell, and those of a few cells that did about as well on validation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tagbench.evaluation.statistics.noise import Spread, spread_of
from tagbench.store.pairing import Pairing, stalled
from tagbench.store.ranking import Choice, rank
from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.schema import Study

MAX_LIKE_CELLS = 3
LIKE_SHARE = 0.95  # A like cell has at least this share of the matched cell's validation BLEU.

Table = Sequence[Sequence[Run]]  # The runs of one cell: [variants, seeds]


def like_cells(study: Study, runs: Sequence[Run], pair: str) -> tuple[Cell, ...]:
    """The next best cells after the matched one, among the runs of one setup, if they are nearly as good.

    Cells that share their first epoch are partly one model, and would count its noise twice. Only the best is taken.
    """
    if len(study.seeds) < 2 or len(study.searched) < 2:
        return ()
    best, *others = rank(study, runs, pair, study.searched)
    beginnings = {_beginning(best.runs)}
    cells = []
    for standing in others:
        is_near = standing.is_eligible and (standing.bleu or 0) >= LIKE_SHARE * (best.bleu or 0)
        if is_near and _beginning(standing.runs) not in beginnings:
            beginnings.add(_beginning(standing.runs))
            cells.append(standing.cell)
    return tuple(cells[:MAX_LIKE_CELLS])


def _beginning(runs: Sequence[Run]) -> tuple[object, ...]:
    """What decides the weights after the first epoch of a cell's first run."""
    run = runs[0]
    return run.recipe.model_copy(update={"early_stopping": None, "average_checkpoints": None}), run.cell.train.rates[0]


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
    if pairing.variant not in matched or pairing.baseline not in matched:
        return LikeRuns()
    tables = [list(matched.values())]
    for cell in choice.like:
        by_variant = _sound_variants(of_pair, cell, study.seeds)
        if len(by_variant) > 1:
            tables.append(list(by_variant.values()))
    return LikeRuns(tables)


def _sound_variants(runs: Sequence[Run], cell: Cell, seeds: Sequence[int]) -> dict[str, list[Run]]:
    """A cell's runs of these seeds, for each variant that has a test score for all of them and no stalled run."""
    by_variant: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.seed):
        if run.cell.name == cell.name and run.seed in seeds and run.test:
            by_variant.setdefault(run.variant, []).append(run)
    return {variant: row for variant, row in by_variant.items() if len(row) == len(seeds) and not stalled(row)}


def _score(run: Run, domain: str, metric: str) -> float:
    assert run.test
    return run.test.scored.scores[domain][metric]
