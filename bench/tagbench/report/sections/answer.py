"""The answer: in words, as a figure and as a table."""

from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.significance import MAX_SEEDS, MEANINGFUL, needs
from tagbench.evaluation.statistics.verdicts import ONE_SEED, Judgement
from tagbench.evaluation.statistics.wording import bracketed, probability, signed
from tagbench.report import figures
from tagbench.report.document import (
    MISSING,
    Block,
    Figures,
    Paragraph,
    Table,
    series,
    spaced,
    spread,
    with_notes,
)
from tagbench.report.evidence import Comparison, pairings
from tagbench.report.marks import mark_notes, marks_by_pair
from tagbench.report.objections import refusal_note, verdict_notes
from tagbench.report.sections.caveats import caveats
from tagbench.store.results import Results
from tagbench.study.schema import POOLED

PHRASES = {
    "helps": "helps",
    "hurts": "hurts",
    "no meaningful effect": "has no meaningful effect",
    "inconclusive": "is inconclusive",
}


def effects_notes(results: Results, comparisons: Sequence[Comparison], own_best: bool = False) -> list[str]:
    """For the caption of a table of effects: its marks, its refused seeds, and why rows have no verdict."""
    refusals = [refusal_note(each.name, each.refused_seeds) for each in pairings(results, own_best) if each.refused]
    judgements = [each.judgement(domain) for each in comparisons for domain in (*results.study.domains, POOLED)]
    return [*mark_notes(marks_by_pair(results).values()), *refusals, *verdict_notes(judgements)]


def effects_table(
    results: Results, comparisons: Sequence[Comparison], name: str, caption: str, own_best: bool = False
) -> Table:
    marks = marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        for domain in (*results.study.domains, POOLED):
            effect = comparison.effect(domain)
            sides = (comparison.baselines, comparison.systems)
            scores = [spread([run.score("test", domain, results.study.metric) for run in side]) for side in sides]
            p = probability(comparison.adjusted_p(domain)) if len(comparison.seeds) > 1 else MISSING
            labels = comparison.pair, comparison.variant, marks[comparison.pair].domain(domain)
            numbers = *scores, signed(effect.mean), bracketed(effect.interval), p
            rows.append((*labels, *numbers, comparison.verdict(domain)))
    heading = ("Pair", "Variant", "Domain", "Baseline", "Score", "Effect", "95% interval", "p", "Verdict")
    notes = effects_notes(results, comparisons, own_best)
    return Table(name, with_notes(caption, *notes), heading, rows, numbers=range(3, 8))


def headline(results: Results, comparisons: Sequence[Comparison]) -> Table:
    caption = f"Test {TITLES[results.study.metric]} at the matched cell: mean ± standard deviation over seeds"
    return effects_table(results, comparisons, "headline", caption)


def _phrase(judgement: Judgement, place: str) -> str:
    if judgement.reason:
        return f"has no verdict {place}, because {judgement.reason}"
    return f"{PHRASES[judgement.verdict]} {place}"


def _finding(results: Results, comparison: Comparison) -> str:
    effect, overall = comparison.effect(POOLED), comparison.judgement(POOLED)
    start = f"On {comparison.pair}, {comparison.variant}"
    size = f"{signed(effect.mean)} {TITLES[results.study.metric]} against {comparison.baseline}"
    if overall.reason == ONE_SEED:
        return f"{start} scored {size}. With one seed, run-to-run noise is unmeasured, so there is no verdict."

    domains: dict[Judgement, list[str]] = {}
    for domain in results.study.domains:
        domains.setdefault(comparison.judgement(domain), []).append(domain)
    if set(domains) == {overall}:
        detail = "The same holds in each domain"
    else:
        phrases = [_phrase(judgement, f"in {series(names)}") for judgement, names in domains.items()]
        detail = f"By domain, it {'; it '.join(phrases)}"

    finding = f"{start} {_phrase(overall, 'over all domains')}"
    if overall.reason:
        return f"{finding}. {detail}. Over all domains it scored {size}."
    return (
        f"{finding}: {size}, 95% interval {bracketed(effect.interval)}, from {len(comparison.seeds)} seeds. {detail}."
    )


def summary(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Paragraph]:
    """The answer in a few sentences, and whatever should temper it."""
    study = results.study
    if study.note:
        yield Paragraph(study.note, "warning")
    if len(study.setups) > 1 and results.choices:
        best = series(f"{spaced(choice.matched.setup)} for {pair}" for pair, choice in results.choices.items())
        there = " The findings on tags here are for that one." if comparisons else ""
        yield Paragraph(f"Of the {len(study.setups)} setups, the best on validation data is {best}." + there, "lead")
    yield from (Paragraph(_finding(results, comparison), "lead") for comparison in comparisons)
    if any(len(comparison.systems) == 2 for comparison in comparisons):
        yield Paragraph("Two seeds say little about the noise between runs, so their intervals are very wide.")
    yield from (Paragraph(text, "warning") for text in caveats(results, comparisons))


def _needs(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    marks = marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        data = results.data.pairs[comparison.pair]
        for domain, lines in (data.lines("test") | {POOLED: range(data.size("test"))}).items():
            if comparison.verdict(domain) == "inconclusive":
                need = needs(comparison.effect(domain), 1 if domain == POOLED else len(data.domains))
                numbers = (
                    f"{need.size:.1f}",
                    f"{need.seeds:,}" if need.seeds else f"over {MAX_SEEDS}",
                    f"{need.test_factor * len(lines):,}",
                )
                rows.append((comparison.pair, comparison.variant, marks[comparison.pair].domain(domain), *numbers))
    if rows:
        caption = "About what each inconclusive case would need to detect an effect of this size four times in five"
        heading = ("Pair", "Variant", "Domain", "Effect", "Seeds (final_seeds)", "Test sentences")
        yield Table("needs", with_notes(caption, *mark_notes(marks.values())), heading, rows, numbers=range(3, 6))


def effects_figure(results: Results, comparisons: Sequence[Comparison]) -> Figures:
    study = results.study
    panels = {
        f"effects-{pair}": figures.effects(ours, (*study.domains, POOLED), study.variants, TITLES[study.metric])
        for pair in study.pairs
        if (ours := [comparison for comparison in comparisons if comparison.pair == pair])
    }
    return Figures("Each variant less its baseline: the mean with its 95% interval, and a dot for each seed.", panels)


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield from summary(results, comparisons)
    if not comparisons:
        return
    yield effects_figure(results, comparisons)
    yield headline(results, comparisons)
    noise = " and the noise between seeds" if results.study.all_seeds[1:] else " only"
    cells = series(f"{spaced(choice.matched.name)} for {pair}" for pair, choice in results.choices.items())
    yield Paragraph(
        f"The matched cell is the best on validation data, averaged over the variants: {cells}. Intervals cover "
        f"the choice of test sentences{noise}; p is Holm-corrected over the domains. "
        f"“No meaningful effect” means that the whole interval lies within ±{MEANINGFUL}."
    )
    yield from _needs(results, comparisons)
