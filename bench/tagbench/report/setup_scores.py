"""The test scores of each setup, and which setups are compared with each other.

A setup is a choice of architecture, segmentation and data. Each is tested at its own matched cell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagbench.evaluation.statistics.noise import Spread
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.report.bootstrap import resampled_scores
from tagbench.report.differences import Difference, difference
from tagbench.report.lookup import runs_at
from tagbench.report.pairing import like_runs_of
from tagbench.report.wording import spaced
from tagbench.store.pairing import pair_by_seed
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import SETUP_AXES, Cell
from tagbench.study.schema import POOLED
from tagbench.study.variants import BASELINE


@dataclass(frozen=True)
class Setup:
    """A setup's runs at its matched cell, and their scores on the pooled test set in the study's metric."""

    cell: Cell
    runs: Mapping[str, Sequence[Run]]  # By variant, in the order of their seeds.
    scores: Mapping[str, Floats]  # By variant: [seeds, 1 + resamples]
    spreads: Mapping[str, Spread | None]  # By variant: that of its effect, pooled over the like runs.
    is_sequential: bool  # Seeds were added until its effects' intervals were narrow enough.

    @property
    def label(self) -> str:
        """Its name in tables and figures."""
        return spaced(self.cell.setup)

    @property
    def mean(self) -> Floats:
        """The scores averaged over the variants, [seeds, 1 + resamples]."""
        mean: Floats = np.mean(list(self.scores.values()), axis=0)
        return mean

    def _gain(self, variant: str) -> Floats:
        """The variant's scores less the baseline's, [seeds, 1 + resamples]."""
        return self.scores[variant] - self.scores[BASELINE]

    def effect(self, variant: str) -> Difference:
        """The variant against the baseline, within this setup."""
        groups = [self.runs[BASELINE], self.runs[variant]]
        found = difference(f"{variant} with {self.label}", self._gain(variant), groups)
        if found.effect is None:
            return found
        effect = replace(found.effect, pooled=self.spreads[variant], is_sequential=self.is_sequential)
        return replace(found, effect=effect)

    def against(self, other: "Setup") -> Difference:
        """This setup against another, averaged over the variants."""
        first, second = self._on_seeds_of(other), other._on_seeds_of(self)
        groups = [*first.runs.values(), *second.runs.values()]
        return difference(f"{self.label} against {other.label}", first.mean - second.mean, groups)

    def change_in_effect(self, other: "Setup", variant: str) -> Difference:
        """The variant's effect in this setup, less its effect in another."""
        first, second = self._on_seeds_of(other), other._on_seeds_of(self)
        groups = [first.runs[BASELINE], first.runs[variant], second.runs[BASELINE], second.runs[variant]]
        name = f"the effect of {variant} with {self.label} against {other.label}"
        return difference(name, first._gain(variant) - second._gain(variant), groups)

    def _on_seeds_of(self, other: "Setup") -> "Setup":
        """This setup without the seeds that the other lacks, as it may with `final_seeds: auto`."""
        seeds = {run.seed for run in all_runs(other.runs)}
        runs, scores = {}, {}
        for variant, of_variant in self.runs.items():
            rows = [row for row, run in enumerate(of_variant) if run.seed in seeds]
            runs[variant] = [of_variant[row] for row in rows]
            scores[variant] = self.scores[variant][rows]
        return replace(self, runs=runs, scores=scores)


def all_runs(runs_by_variant: Mapping[str, Sequence[Run]]) -> list[Run]:
    """A setup's runs of every variant and seed."""
    return [run for runs in runs_by_variant.values() for run in runs]


def finished_setups(results: Results, pair: str) -> list[Setup]:
    """The pair's setups in which every seed of every variant has its test score."""
    finished = []
    runs_to_score = []
    for choice in results.setups[pair].values():
        runs_by_variant = _runs_by_variant(results, pair, choice.matched)
        runs = all_runs(runs_by_variant)
        if all(run.score("test") is not None for run in runs):
            finished.append((choice.matched, runs_by_variant))
            runs_to_score += runs

    metric = results.study.metric
    resampled = resampled_scores(results, pair, runs_to_score, [metric])
    setups = []
    for cell, runs_by_variant in finished:
        scores = {}
        for variant, runs_of_variant in runs_by_variant.items():
            scores[variant] = np.array([resampled[POOLED, metric][run.name] for run in runs_of_variant])
        spreads = _spreads(results, pair, runs_by_variant)
        setups.append(Setup(cell, runs_by_variant, scores, spreads, results.study.final_seeds == "auto"))
    return setups


def _spreads(results: Results, pair: str, runs_by_variant: Mapping[str, Sequence[Run]]) -> dict[str, Spread | None]:
    """The pooled spread of each variant's effect within a setup."""
    spreads = {}
    for variant in runs_by_variant.keys() - {BASELINE}:
        pairing = pair_by_seed(pair, variant, BASELINE, all_runs(runs_by_variant))
        if pairing.kept:
            spreads[variant] = like_runs_of(results, pairing).spread(POOLED, results.study.metric)
    return spreads


def _runs_by_variant(results: Results, pair: str, cell: Cell) -> dict[str, list[Run]]:
    """The runs of each searched variant at a cell, in the order of their seeds."""
    by_variant = {}
    for variant in results.study.searched:
        by_variant[variant] = sorted(runs_at(results, pair, variant, cell), key=lambda run: run.seed)
    return by_variant


def contrasts(setups: Sequence[Setup]) -> list[tuple[Setup, Setup]]:
    """Each setup but the first, paired with each earlier setup that it is compared with."""
    pairs = []
    for number in range(1, len(setups)):
        setup = setups[number]
        for other in _compared_with(setup, earlier=setups[:number]):
            pairs.append((setup, other))
    return pairs


def _compared_with(setup: Setup, earlier: Sequence[Setup]) -> list[Setup]:
    """The earlier setups that equal this one with one axis put back to its first value, or else the most similar.

    With the axes LSTM/GRU and BPE/unigram, GRU with unigram is compared with LSTM with unigram and GRU with BPE.
    """
    first_values = earlier[0].cell.axes
    by_axis: dict[str, Setup] = {}
    for other in earlier:
        axes = _differing_axes(setup, other)
        if len(axes) != 1:
            continue
        (axis,) = axes
        if other.cell.axes[axis] == first_values[axis]:
            by_axis.setdefault(axis, other)
    if by_axis:
        return list(by_axis.values())
    most_similar = min(earlier, key=lambda other: len(_differing_axes(setup, other)))
    return [most_similar]


def _differing_axes(one: Setup, other: Setup) -> list[str]:
    """The setup axes that make a difference in both setups, and on which their values differ."""
    shared = one.cell.active.keys() & other.cell.active.keys() & SETUP_AXES
    return [axis for axis in one.cell.axes if axis in shared and one.cell.axes[axis] != other.cell.axes[axis]]
