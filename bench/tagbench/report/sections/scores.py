"""The section "Scores": test scores and effects in every metric, for every seed, and at each variant's best cell."""

from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.between_pairs import between_pairs
from tagbench.report.differences import effect_text
from tagbench.report.document import Block, Paragraph, Table
from tagbench.report.effects import effects_table
from tagbench.report.evidence import Comparison, compare
from tagbench.report.lookup import domains_and_pooled, is_tested, matched_runs
from tagbench.report.marks import mark_notes, marks_by_pair, marks_of, shared_heading
from tagbench.report.wording import MISSING, mean_and_deviation, score_text, with_notes
from tagbench.store.results import Results
from tagbench.store.runs import Run


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for pair in results.choices:
        yield _scores_in_every_metric(results, pair)
    if results.choices:
        yield _scores_of_every_seed(results)
    if comparisons:
        yield _effects_in_every_metric(results, comparisons)
        yield from _effects_at_own_best_cells(results)
        yield from between_pairs(results, comparisons)


def _scores_in_every_metric(results: Results, pair: str) -> Table:
    study = results.study
    marks = marks_of(results, pair)
    rows = []
    for domain in domains_and_pooled(study):
        for variant in study.variants:
            runs = matched_runs(results, pair, variant)
            scores = []
            for metric in results.metrics:
                scores.append(mean_and_deviation([run.score("test", domain, metric) for run in runs]))
            novel = mean_and_deviation([_score_without_near_repeats(run, domain, study.metric) for run in runs])
            rows.append((marks.domain(domain), variant, *scores, novel))
    titles = [TITLES[metric] for metric in results.metrics]
    heading = ("Domain", "Variant", *titles, f"{TITLES[study.metric]} without near-repeats")
    caption = with_notes(f"{pair} at the matched cell: mean ± standard deviation over seeds", *mark_notes([marks]))
    return Table(f"scores-{pair}", caption, heading, rows, numbers=range(2, len(heading)))


def _score_without_near_repeats(run: Run, domain: str, metric: str) -> float | None:
    """A run's score on the test sentences that resemble no training sentence, or None if there are none."""
    if not is_tested(run):
        return run.score("test", domain, metric)  # That of an empty output if it diverged, or else None.
    scores = run.evaluations["test"].scored.novel.get(domain, {})
    return scores.get(metric)


def _scores_of_every_seed(results: Results) -> Table:
    study = results.study
    domains = domains_and_pooled(study)
    rows = []
    for pair in results.choices:
        for variant in study.variants:
            for run in matched_runs(results, pair, variant):
                scores = [score_text(run.score("test", domain, study.metric)) for domain in domains]
                capped = str(run.evaluations["test"].capped) if is_tested(run) else MISSING
                rows.append((pair, variant, str(run.seed), *scores, _best_epochs(run), capped))
    marks = [marks_of(results, pair) for pair in results.choices]
    titles = [shared_heading(marks, domain) for domain in domains]
    heading = ("Pair", "Variant", "Seed", *titles, "Best epoch", "Outputs at the length cap")
    caption = with_notes(f"Test {TITLES[study.metric]} of every seed at the matched cell", *mark_notes(marks))
    return Table("seeds", caption, heading, rows, numbers=range(2, len(heading)), folded=len(rows) > 12)


def _best_epochs(run: Run) -> str:
    """The epoch at which each of the run's models was scored, or the status that says why there is none."""
    if not run.evaluations:
        return run.status
    epochs = []
    for model in run.models:
        epochs.append(str(model.checkpoint.best_epoch) if model.checkpoint.best else model.status)
    return ", ".join(epochs)


def _effects_in_every_metric(results: Results, comparisons: Sequence[Comparison]) -> Table:
    marks = marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        for domain in domains_and_pooled(results.study):
            effects = [effect_text(comparison.effect(domain, metric)) for metric in results.metrics]
            rows.append((comparison.pair, comparison.variant, marks[comparison.pair].domain(domain), *effects))
    titles = [TITLES[metric] for metric in results.metrics]
    heading = ("Pair", "Variant", "Domain", *titles)
    caption = "The effect in every metric, with its 95% interval. These describe, and carry no verdict"
    caption = with_notes(caption, *mark_notes(marks.values()))
    return Table("metrics", caption, heading, rows, numbers=range(3, len(heading)), folded=True)


def _effects_at_own_best_cells(results: Results) -> Iterator[Block]:
    """The headline table again with each variant at its own best cell, unless that is always the matched cell."""
    other_cells = []
    for pair, choice in results.choices.items():
        for variant, cell in choice.best.items():
            if cell.name != choice.matched.name:
                other_cells.append(f"{pair} {variant}: {cell.name}")
    if not other_cells:
        yield Paragraph("Each variant's own best cell is the matched cell.")
        return
    yield Paragraph(f"Some variants did better on validation data at another cell ({'; '.join(other_cells)}).")
    caption = f"Test {TITLES[results.study.metric]} with each variant at its own best cell, so settings differ too"
    comparisons = compare(results, own_best=True)
    yield effects_table(results, comparisons, "own-best", caption, own_best=True)
