"""Validation chooses: ranking the cells by their runs' scores, and picking those at which variants are compared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.schema import Study


@dataclass(frozen=True)
class Standing:
    """A cell's runs for some variants of one pair."""

    cell: Cell
    runs: Sequence[Run]
    bleu: float | None  # The mean on validation. None unless each of the runs has a score.
    has_every_seed: bool

    @property
    def is_eligible(self) -> bool:
        """Whether the cell can be chosen: it has no gap, and not all of its runs have diverged."""
        return self.bleu is not None and self.has_every_seed and any(run.evaluations for run in self.runs)


@dataclass(frozen=True)
class Choice:
    """The cells of one pair, or of one of its setups, whose models are tested."""

    matched: Cell  # The best by the mean over all variants, so that a better optimizer cannot pose as the tag.
    best: Mapping[str, Cell]  # Each variant's own best.
    like: tuple[Cell, ...] = ()  # Within a setup: the cells whose noise is pooled with the matched cell's.


@dataclass(frozen=True)
class Choices:
    """All that a study has chosen so far."""

    by_pair: Mapping[str, Choice] = field(default_factory=dict)  # Among all of a pair's setups.
    by_setup: Mapping[str, Mapping[str, Choice]] = field(default_factory=dict)  # By pair, then setup.


def rank(study: Study, runs: Iterable[Run], pair: str, variants: Sequence[str]) -> list[Standing]:
    """The cells from best to worst, with ties in the runs' order. Final seeds do not count: only one cell has them."""
    by_cell: dict[str, list[Run]] = {}
    for run in runs:
        if run.pair == pair and run.variant in variants and run.seed in study.seeds:
            by_cell.setdefault(run.cell.name, []).append(run)
    standings = []
    for group in by_cell.values():
        scores = [score for run in group if (score := run.score("valid")) is not None]
        bleu = fmean(scores) if len(scores) == len(group) else None
        has_every_seed = len(group) == len(variants) * len(study.seeds)
        standings.append(Standing(group[0].cell, group, bleu, has_every_seed))
    return sorted(standings, key=_order)


def _order(standing: Standing) -> tuple[bool, float, int]:
    """Eligible cells come first, by their BLEU. Those without a score follow by how far they were trained."""
    if standing.bleu is None:
        return True, 0, -len(standing.runs[0].checkpoint.curve)
    return not standing.is_eligible, -standing.bleu, 0


def choose(study: Study, runs: Sequence[Run], pair: str) -> Choice | None:
    """The best cells among these runs, or None if no cell is eligible."""
    standings = rank(study, runs, pair, study.searched)
    if not standings or not standings[0].is_eligible:
        return None
    matched = standings[0].cell
    best = {}
    for variant in study.searched:
        own = rank(study, runs, pair, [variant])[0]
        best[variant] = own.cell if own.is_eligible else matched
    return Choice(matched, best)
