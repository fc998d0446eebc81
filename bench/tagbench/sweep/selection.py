"""Validation chooses: ranking cells, and picking those at which the variants are compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tagbench.study.cell import Cell
from tagbench.study.schema import Study
from tagbench.sweep.runs import Run


@dataclass(frozen=True)
class Standing:
    """A cell's runs for some variants of one pair."""

    cell: Cell
    runs: Sequence[Run]
    bleu: float | None  # The mean on validation; None unless each of the runs has a score.
    has_every_seed: bool

    @property
    def is_eligible(self) -> bool:
        return self.bleu is not None and self.has_every_seed and any(run.evaluations for run in self.runs)


@dataclass(frozen=True)
class Choice:
    """The cells of one pair whose models are tested."""

    matched: Cell  # The best by the mean over all variants, so the optimizer cannot pose as the tag.
    best: dict[str, Cell]  # Each variant's own.


def rank(study: Study, runs: Iterable[Run], pair: str, variants: Sequence[str]) -> list[Standing]:
    """Best first, with ties in grid order. Final seeds are left out: only one cell has them."""
    by_cell: dict[str, list[Run]] = {}
    for run in runs:
        if run.pair == pair and run.variant in variants and run.seed in study.seeds:
            by_cell.setdefault(run.cell.name, []).append(run)
    standings = []
    for group in by_cell.values():
        scores = [score for run in group if (score := run.score("valid")) is not None]
        bleu = fmean(scores) if len(scores) == len(group) else None
        standings.append(Standing(group[0].cell, group, bleu, len(group) == len(variants) * len(study.seeds)))
    return sorted(
        standings,
        key=lambda s: (not s.is_eligible, -(s.bleu or 0), -len(s.runs[0].checkpoint.curve) * (s.bleu is None)),
    )


def choose(study: Study, runs: Sequence[Run], pair: str) -> Choice | None:
    """None if no cell has a complete result in which some model trained."""
    matched = rank(study, runs, pair, study.searched)[:1]
    if not (matched and matched[0].is_eligible):
        return None
    best = {variant: rank(study, runs, pair, [variant])[0] for variant in study.searched}
    return Choice(matched[0].cell, {name: (own if own.is_eligible else matched[0]).cell for name, own in best.items()})
