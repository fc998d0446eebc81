"""Setups: the segmentations, architectures and data of a study, each at its own best cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.report import figures
from tagbench.report.differences import Difference, difference, difference_notes, judgements
from tagbench.report.document import MISSING, Block, Figures, Paragraph, Table, spaced, spread, with_notes
from tagbench.report.evidence import resampled_scores, runs_at
from tagbench.report.marks import mark_notes, marks_of
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import SETUP_AXES, Cell, spelt
from tagbench.study.schema import POOLED
from tagbench.study.variants import BASELINE


@dataclass(frozen=True)
class Setup:
    cell: Cell
    runs: Mapping[str, Sequence[Run]]  # By variant.
    scores: Mapping[str, Floats]  # By variant: [seeds, 1 + resamples]

    @property
    def label(self) -> str:
        return spaced(self.cell.setup)

    @property
    def mean(self) -> Floats:
        mean: Floats = np.mean(list(self.scores.values()), 0)
        return mean

    def gain(self, variant: str) -> Floats:
        return self.scores[variant] - self.scores[BASELINE]

    def effect(self, variant: str) -> Difference:
        """The variant against the baseline, within this setup."""
        groups = [self.runs[BASELINE], self.runs[variant]]
        return difference(f"{variant} with {self.label}", self.gain(variant), groups)

    def against(self, other: "Setup") -> Difference:
        """This setup against another, averaged over the variants."""
        groups = [*self.runs.values(), *other.runs.values()]
        return difference(f"{self.label} against {other.label}", self.mean - other.mean, groups)

    def change_in_effect(self, other: "Setup", variant: str) -> Difference:
        """The variant's effect in this setup, less its effect in another."""
        groups = [setup.runs[name] for setup in (self, other) for name in (BASELINE, variant)]
        name = f"the effect of {variant} with {self.label} against {other.label}"
        return difference(name, self.gain(variant) - other.gain(variant), groups)


def finished_setups(results: Results, pair: str) -> list[Setup]:
    """Those in which every seed of every variant has its test score."""
    study = results.study
    cells = {name: choice.matched for name, choice in results.setups[pair].items()}
    runs = {
        name: {
            variant: sorted(runs_at(results, pair, variant, cell.name), key=lambda run: run.seed)
            for variant in study.searched
        }
        for name, cell in cells.items()
    }
    flat = {name: [run for seeds in own.values() for run in seeds] for name, own in runs.items()}
    whole = [name for name in cells if all(run.score("test") is not None for run in flat[name])]
    scores = resampled_scores(results, pair, [run for name in whole for run in flat[name]], [study.metric])
    return [
        Setup(
            cells[name],
            runs[name],
            {v: np.array([scores[POOLED, study.metric][run.name] for run in seeds]) for v, seeds in runs[name].items()},
        )
        for name in whole
    ]


def contrasts(setups: Sequence[Setup]) -> list[tuple[Setup, Setup]]:
    """Each setup with those that it is set against: itself with one axis at its first value, or else the nearest."""

    def apart(one: Setup, other: Setup) -> list[str]:
        shared = one.cell.active.keys() & other.cell.active.keys() & SETUP_AXES
        return [axis for axis in one.cell.axes if axis in shared and one.cell.axes[axis] != other.cell.axes[axis]]

    pairs = []
    for number, setup in enumerate(setups[1:], 1):
        earlier = setups[:number]
        along: dict[str, Setup] = {}
        for other in earlier:
            if len(axes := apart(setup, other)) == 1 and other.cell.axes[axes[0]] == setups[0].cell.axes[axes[0]]:
                along.setdefault(axes[0], other)
        pairs += [(setup, other) for other in along.values() or [min(earlier, key=lambda o: len(apart(setup, o)))]]
    return pairs


def _tagging(results: Results) -> list[str]:
    searched = results.study.searched
    return [variant for variant in searched if variant != BASELINE] if BASELINE in searched else []


def overview(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    study, tagging, marks = results.study, _tagging(results), marks_of(results, pair)
    heading = ["Setup", *map(marks.marked, study.searched)]
    rows = []
    for setup in setups:
        scores = [spread([run.score("test", metric=study.metric) for run in runs]) for runs in setup.runs.values()]
        rows.append([setup.label, *scores])

    all_effects, all_judged = [], []
    for variant in tagging:
        effects = [setup.effect(variant) for setup in setups]
        judged = judgements(effects, study.metric)
        heading += [f"Effect of {variant}", "Verdict"]
        for row, effect, judgement in zip(rows, effects, judged, strict=True):
            row += [effect.text, judgement.verdict]
        all_effects += effects
        all_judged += judged

    caption = f"{pair}: test {TITLES[study.metric]} of each setup on all domains: mean ± standard deviation"
    if tagging:
        caption += ", and effects with 95% intervals"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(all_effects, all_judged))
    return Table(f"setups-{pair}", caption, heading, rows, range(1, 1 + len(study.searched)))


def _differences(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    metric, tagging, marks = results.study.metric, _tagging(results), marks_of(results, pair)
    pairs = contrasts(setups)
    differences = [one.against(other) for one, other in pairs]
    judged = judgements(differences, metric)
    rows = []
    for (one, other), gap, judgement in zip(pairs, differences, judged, strict=True):
        changes = [one.change_in_effect(other, variant).text for variant in tagging]
        rows.append((one.label, other.label, gap.text, judgement.verdict, *changes))
    titles = [f"Change in the effect of {variant}" for variant in tagging]
    heading = ("Setup", "Against", marks.marked("Difference"), "Verdict", *titles)
    caption = f"{pair}: setups against each other in test {TITLES[metric]}, averaged over the variants"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(differences, judged))
    return Table(f"contrasts-{pair}", caption, heading, rows, range(2, 3))


def _details(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    rows = []
    for setup in setups:
        runs = [run for seeds in setup.runs.values() for run in seeds]
        machines = dict.fromkeys(f"{m.step}, {m.precision}" for run in runs if (m := run.checkpoint.machine))
        tuned = spelt({axis: value for axis, value in setup.cell.active.items() if axis not in SETUP_AXES})
        steps = f"{max(run.checkpoint.step for run in runs):,}"
        bleu = spread([run.score("valid") for run in runs])
        rows.append((setup.label, spaced(tuned), "; ".join(machines) or MISSING, steps, bleu))
    marks = marks_of(results, pair, "valid")
    heading = ("Setup", "Best cell", "Step", "Updates", marks.marked("Validation BLEU"))
    caption = with_notes(f"{pair}: how each setup was trained", *mark_notes([marks]))
    return Table(f"cells-{pair}", caption, heading, rows, range(3, 5))


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    if len(study.setups) == 1:
        return
    own = spelt({axis: study.setting(axis) for axis in study.axes if axis in SETUP_AXES})
    yield Paragraph(
        "Each setup was searched by itself, and is tested at its own matched cell against the same references. A "
        f"label gives what differs from {spaced(own)}. Verdicts are Holm-corrected over a table's rows."
    )
    for pair in study.pairs:
        setups = finished_setups(results, pair)
        shown = {setup.cell.setup for setup in setups}
        if lacking := [spaced(name) for name in study.setups if name not in shown]:
            yield Paragraph(f"On {pair}, these have no full set of test scores: {'; '.join(lacking)}.", "warning")
        if not setups:
            continue
        scores = {v: [setup.scores[v][:, 0].tolist() for setup in setups] for v in study.searched}
        panel = figures.setups(pair, [setup.label for setup in setups], scores, TITLES[study.metric])
        yield Figures("Each setup's mean over the seeds, and a dot for each seed.", {f"setups-{pair}": panel})
        yield overview(results, pair, setups)
        if setups[1:]:
            yield _differences(results, pair, setups)
        yield _details(results, pair, setups)
