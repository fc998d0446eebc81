"""The section "Setups": the architectures, segmentations and data of a study, each at its own matched cell."""

from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.differences import difference_notes, judgements
from tagbench.report.document import Block, Figures, Paragraph, Table
from tagbench.report.figures.dot_plots import plot_setups
from tagbench.report.lookup import distinct, has_several_setups
from tagbench.report.marks import mark_notes, marks_of
from tagbench.report.setup_scores import Setup, all_runs, contrasts, finished_setups
from tagbench.report.wording import MISSING, mean_and_deviation, spaced, with_notes
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import SETUP_AXES, spelt
from tagbench.study.schema import Study
from tagbench.study.variants import BASELINE


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    if not has_several_setups(study):
        return
    own_values = spelt({axis: study.setting(axis) for axis in study.axes if axis in SETUP_AXES})
    yield Paragraph(
        "Each setup was searched by itself, and is tested at its own matched cell against the same references. A "
        f"label gives what differs from {spaced(own_values)}. Verdicts are Holm-corrected over a table's rows."
    )
    for pair in study.pairs:
        setups = finished_setups(results, pair)
        yield from _unfinished_warning(study, pair, setups)
        if not setups:
            continue
        yield _figure(study, pair, setups)
        yield overview(results, pair, setups)
        if len(setups) > 1:
            yield _contrasts_table(results, pair, setups)
        yield _training_table(results, pair, setups)


def _unfinished_warning(study: Study, pair: str, finished: Sequence[Setup]) -> Iterator[Paragraph]:
    """A warning that names the setups that the tables lack, if there are any."""
    shown = {setup.cell.setup for setup in finished}
    lacking = [spaced(name) for name in study.setups if name not in shown]
    if lacking:
        yield Paragraph(f"On {pair}, these have no full set of test scores: {'; '.join(lacking)}.", "warning")


def _figure(study: Study, pair: str, setups: Sequence[Setup]) -> Figures:
    scores = {}
    for variant in study.searched:
        scores[variant] = [setup.scores[variant][:, 0].tolist() for setup in setups]  # Column 0: the real test set.
    labels = [setup.label for setup in setups]
    panel = plot_setups(pair, labels, scores, TITLES[study.metric])
    return Figures("Each setup's mean over the seeds, and a dot for each seed.", {f"setups-{pair}": panel})


def _variants_with_effects(study: Study) -> list[str]:
    """The variants that every setup compares with the baseline. There are none if the study has no baseline."""
    if BASELINE not in study.searched:
        return []
    return [variant for variant in study.searched if variant != BASELINE]


def overview(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    """A table with a row for each setup: every variant's test score, and then its effect and verdict."""
    study = results.study
    marks = marks_of(results, pair)
    heading = ["Setup", *map(marks.marked, study.searched)]
    rows = []
    for setup in setups:
        row = [setup.label]
        for runs in setup.runs.values():
            row.append(mean_and_deviation([run.score("test", metric=study.metric) for run in runs]))
        rows.append(row)

    variants = _variants_with_effects(study)
    all_effects, all_judged = [], []
    for variant in variants:
        effects = [setup.effect(variant) for setup in setups]
        judged = judgements(effects, study.metric)
        heading += [f"Effect of {variant}", "Verdict"]
        for row, effect, judgement in zip(rows, effects, judged, strict=True):
            row += [effect.text, judgement.label]
        all_effects += effects
        all_judged += judged

    caption = f"{pair}: test {TITLES[study.metric]} of each setup on all domains: mean ± standard deviation"
    if variants:
        caption += ", and effects with 95% intervals"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(all_effects, all_judged))
    return Table(f"setups-{pair}", caption, heading, rows, numbers=range(1, 1 + len(study.searched)))


def _contrasts_table(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    """Setups against each other: the difference in score, and the change in each variant's effect."""
    metric = results.study.metric
    variants = _variants_with_effects(results.study)
    compared = contrasts(setups)
    differences = [one.against(other) for one, other in compared]
    judged = judgements(differences, metric)
    rows = []
    for (one, other), difference, judgement in zip(compared, differences, judged, strict=True):
        changes = [one.change_in_effect(other, variant).text for variant in variants]
        rows.append((one.label, other.label, difference.text, judgement.label, *changes))

    marks = marks_of(results, pair)
    titles = [f"Change in the effect of {variant}" for variant in variants]
    heading = ("Setup", "Against", marks.marked("Difference"), "Verdict", *titles)
    caption = f"{pair}: setups against each other in test {TITLES[metric]}, averaged over the variants"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(differences, judged))
    return Table(f"contrasts-{pair}", caption, heading, rows, numbers=range(2, 3))


def _training_table(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    """The values that validation chose for each setup, and how its runs were trained there."""
    rows = []
    for setup in setups:
        runs = all_runs(setup.runs)
        chosen = spelt({axis: value for axis, value in setup.cell.active.items() if axis not in SETUP_AXES})
        updates = max(run.checkpoint.step for run in runs)
        bleu = mean_and_deviation([run.score("valid") for run in runs])
        rows.append((setup.label, spaced(chosen), _steps_used(runs), f"{updates:,}", bleu))
    marks = marks_of(results, pair, "valid")
    heading = ("Setup", "Best cell", "Step", "Updates", marks.marked("Validation BLEU"))
    caption = with_notes(f"{pair}: how each setup was trained", *mark_notes([marks]))
    return Table(f"cells-{pair}", caption, heading, rows, numbers=range(3, 5))


def _steps_used(runs: Sequence[Run]) -> str:
    """The training steps and precisions that the runs had, such as `tuned, bf16; stock, fp32`."""
    machines = [run.checkpoint.machine for run in runs]
    used = distinct(f"{machine.step}, {machine.precision}" for machine in machines if machine)
    return "; ".join(used) if used else MISSING
