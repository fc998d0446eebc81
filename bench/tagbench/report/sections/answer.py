"""The section "Answer": whether the tags help, in words, as a figure and as a table."""

from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.sample_size import MAX_SEEDS, needs
from tagbench.evaluation.statistics.significance import MEANINGFUL
from tagbench.report.caveats import caveats
from tagbench.report.document import Block, Paragraph, Table
from tagbench.report.effects import effects_figure, effects_table
from tagbench.report.evidence import Comparison, compare
from tagbench.report.findings import finding, placebo_finding
from tagbench.report.lookup import has_several_setups, lines_with_pooled
from tagbench.report.marks import mark_notes, marks_by_pair
from tagbench.report.widths import rounded_sentences, width_notes
from tagbench.report.wording import series, spaced, with_notes
from tagbench.store.results import Results
from tagbench.study.schema import POOLED
from tagbench.study.variants import PLACEBO


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield from summary(results, comparisons)
    if not comparisons:
        return
    yield effects_figure(results, comparisons)
    yield headline(results, comparisons)
    yield from against_placebo(results)
    yield _explanation(results, comparisons)
    yield from _needs(results, comparisons)


def summary(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Paragraph]:
    """The answer in a few sentences, followed by the warnings that apply to it."""
    study = results.study
    if study.note:
        yield Paragraph(study.note, "warning")
    if has_several_setups(study) and results.choices:
        yield _best_setups(results, comparisons)
    placebos = {(each.pair, each.variant): each for each in compare(results, placebo=True)}
    for comparison in comparisons:
        text = finding(comparison, study.domains)
        if placebo := placebos.get((comparison.pair, comparison.variant)):
            text += f" {placebo_finding(placebo)}"
        yield Paragraph(text, "lead")
    for note in width_notes(results, [*comparisons, *placebos.values()]):
        yield Paragraph(note, "warning")
    if any(len(comparison.seeds) == 2 for comparison in comparisons):
        yield Paragraph("Two seeds say little about the noise between runs, so their intervals are very wide.")
    for caveat in caveats(results, comparisons):
        yield Paragraph(caveat, "warning")


def headline(results: Results, comparisons: Sequence[Comparison]) -> Table:
    """The report's main table: each variant's effect and verdict in each domain, at the matched cell."""
    caption = f"Test {TITLES[results.study.metric]} at the matched cell: mean ± standard deviation over seeds"
    return effects_table(results, comparisons, "headline", caption)


def against_placebo(results: Results) -> Iterator[Table]:
    """The headline table with the placebo as the baseline, if the study has it."""
    comparisons = compare(results, placebo=True)
    if comparisons:
        caption = (
            f"Test {TITLES[results.study.metric]} against the placebo {PLACEBO}, whose tags are dealt out at random: "
            "what a tag gains by telling the domain, and not by being there"
        )
        yield effects_table(results, comparisons, "placebo", caption, placebo=True)


def _best_setups(results: Results, comparisons: Sequence[Comparison]) -> Paragraph:
    """The setup that validation chose for each pair."""
    best = [f"{spaced(choice.matched.setup)} for {pair}" for pair, choice in results.choices.items()]
    text = f"Of the {len(results.study.setups)} setups, the best on validation data is {series(best)}."
    if comparisons:
        text += " The findings on tags here are for that one."
    return Paragraph(text, "lead")


def _explanation(results: Results, comparisons: Sequence[Comparison]) -> Paragraph:
    """How to read the headline table."""
    cells = [f"{spaced(choice.matched.name)} for {pair}" for pair, choice in results.choices.items()]
    if any(comparison.effect(POOLED).is_pooled for comparison in comparisons):
        covered = "the choice of test sentences and the noise between seeds, which is pooled over like runs"
    elif len(results.study.all_seeds) > 1:
        covered = "the choice of test sentences and the noise between seeds"
    else:
        covered = "the choice of test sentences only"
    matched = f"The matched cell is the best on validation data, averaged over the variants: {series(cells)}. "
    return Paragraph(
        f"{matched if results.study.axes else ''}Intervals cover {covered}; p is Holm-corrected over the domains. "
        f"“No meaningful effect” means that the whole interval lies within ±{MEANINGFUL}."
    )


def _needs(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Table]:
    """A table of the seeds and test sentences that each inconclusive case would need, if there are such cases."""
    marks = marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        data = results.data.pairs[comparison.pair]
        for domain, lines in lines_with_pooled(data, "test").items():
            if comparison.verdict(domain) != "inconclusive":
                continue
            corrected_over = 1 if domain == POOLED else len(data.domains)
            need = needs(comparison.effect(domain), corrected_over)
            seeds = f"{need.seeds:,}" if need.seeds else f"over {MAX_SEEDS}"
            sentences = rounded_sentences(len(lines), need.test_factor)
            label = marks[comparison.pair].domain(domain)
            rows.append((comparison.pair, comparison.variant, label, f"{need.size:.1f}", seeds, f"{sentences:,}"))
    if rows:
        caption = "About what each inconclusive case would need to detect an effect of this size four times in five"
        heading = ("Pair", "Variant", "Domain", "Effect", "Seeds (final_seeds)", "Test sentences")
        yield Table("needs", with_notes(caption, *mark_notes(marks.values())), heading, rows, numbers=range(3, 6))
