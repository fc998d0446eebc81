"""The answer: in words, as a figure and as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tagbench.directory.results import Results
from tagbench.report import figures
from tagbench.report.document import (
    MISSING,
    Block,
    Figures,
    Paragraph,
    Table,
    counted,
    domain_name,
    series,
    spaced,
    spread,
)
from tagbench.report.evidence import FEW_DOCUMENTS, Comparison, stalled
from tagbench.scoring.names import TITLES
from tagbench.scoring.significance import MAX_SEEDS, MEANINGFUL, needs
from tagbench.scoring.words import bracketed, probability, signed
from tagbench.study.schema import POOLED
from tagbench.text.variants import BASELINE

WEAK = 5
GAPS = {"failed", "cancelled"}
PHRASES = {
    "helps": "helps",
    "hurts": "hurts",
    "no meaningful effect": "has no meaningful effect",
    "inconclusive": "is inconclusive",
}


def effects_table(results: Results, comparisons: Sequence[Comparison], name: str, caption: str) -> Table:
    rows = []
    for comparison in comparisons:
        for domain in (*results.study.domains, POOLED):
            effect = comparison.effect(domain)
            sides = (comparison.baselines, comparison.systems)
            rows.append(
                (
                    *(comparison.pair, comparison.variant, domain_name(domain)),
                    *(spread([run.score("test", domain, results.study.metric) for run in side]) for side in sides),
                    *(
                        signed(effect.mean),
                        bracketed(effect.interval),
                        probability(comparison.adjusted_p(domain)) if effect.by_seed[1:] else MISSING,
                    ),
                    comparison.verdict(domain),
                )
            )
    heading = ("Pair", "Variant", "Domain", "Baseline", "Score", "Effect", "95% interval", "p", "Verdict")
    return Table(name, caption, heading, rows, numbers=range(3, 8))


def headline(results: Results, comparisons: Sequence[Comparison]) -> Table:
    caption = f"Test {TITLES[results.study.metric]} at the matched cell: mean ± standard deviation over seeds"
    return effects_table(results, comparisons, "headline", caption)


def _finding(results: Results, comparison: Comparison) -> str:
    effect, seeds = comparison.effect(POOLED), len(comparison.systems)
    start = f"On {comparison.pair}, {comparison.variant}"
    size = f"{signed(effect.mean)} {TITLES[results.study.metric]} against {comparison.baseline}"
    if seeds == 1:
        return f"{start} scored {size}. With one seed, run-to-run noise is unmeasured, so there is no verdict."
    by_verdict: dict[str, list[str]] = {}
    for domain in results.study.domains:
        by_verdict.setdefault(comparison.verdict(domain), []).append(domain)
    domains = "; it ".join(f"{PHRASES[verdict]} in {series(names)}" for verdict, names in by_verdict.items())
    is_uniform = set(by_verdict) == {comparison.verdict(POOLED)}
    detail = "The same holds in each domain" if is_uniform else f"By domain, it {domains}"
    return (
        f"{start} {PHRASES[comparison.verdict(POOLED)]} over all domains: {size}, 95% interval "
        f"{bracketed(effect.interval)}, from {seeds} seeds. {detail}."
    )


def summary(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Paragraph]:
    """The answer in a few sentences, and whatever should temper it."""
    study, plan = results.study, results.plan
    if study.note:
        yield Paragraph(study.note, "warning")
    if len(study.setups) > 1 and plan.choices:
        best = series(f"{spaced(choice.matched.setup)} for {pair}" for pair, choice in plan.choices.items())
        there = " The findings on tags here are for that one." if comparisons else ""
        yield Paragraph(f"Of the {len(study.setups)} setups, the best on validation data is {best}." + there, "lead")
    yield from (Paragraph(_finding(results, comparison), "lead") for comparison in comparisons)
    if any(len(comparison.systems) == 2 for comparison in comparisons):
        yield Paragraph("Two seeds say little about the noise between runs, so their intervals are very wide.")
    if weak := dict.fromkeys(
        c.pair for c in comparisons if all((run.score("test") or 0) < WEAK for run in (*c.baselines, *c.systems))
    ):
        yield Paragraph(
            f"Models of {series(weak)} score under {WEAK} BLEU: too weak to say much about tags.", "warning"
        )
    counts = Counter(run.status for run in plan.runs)
    if unfinished := counts["waiting"] + counts["running"]:
        yield Paragraph(f"The study is unfinished: {unfinished} of {len(plan.runs)} runs have work left.", "warning")
    elif (BASELINE not in study.variants or len(study.variants) == 1) and len(study.setups) == 1:
        yield Paragraph(f"There is nothing to compare: variants needs {BASELINE} and at least one other.", "warning")
    elif lost := [pair for pair in study.pairs if pair not in plan.choices]:
        yield Paragraph(f"No cell of {series(lost)} has a full set of trained models to compare.", "warning")
    if gaps := [f"{counted(n, 'run')} {status}" for status, n in counts.items() if status in GAPS]:
        yield Paragraph(f"There are gaps: {series(gaps)}. A cell with a gap cannot be chosen.", "warning")
    parts = [
        (f"{name} {pair}", part) for pair, data in results.data.pairs.items() for name, part in data.domains.items()
    ]
    if narrow := [name for name, part in parts if 0 < part.test_documents < FEW_DOCUMENTS]:
        text = f"The test sets of {series(narrow)} come from under {FEW_DOCUMENTS} documents, so their sentences are"
        yield Paragraph(f"{text} resampled, and the intervals speak for those documents only.", "warning")
    sides = [side for comparison in comparisons for side in (comparison.baselines, comparison.systems)]
    odd = {
        "Stalled far below the other seeds": [run for side in sides for run in stalled(side)],
        "Diverged, and so scored as an empty output": [
            run for side in sides for whole in side for run in whole.models if run.status == "diverged"
        ],
    }
    for what, runs in odd.items():
        if names := dict.fromkeys(
            f"{run.pair} {run.variant} seed {run.seed} {run.domain or ''}".strip() for run in runs
        ):
            yield Paragraph(f"{what}: {series(names)}. Such runs count like any other.", "warning")


def _needs(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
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
                rows.append((comparison.pair, comparison.variant, domain_name(domain), *numbers))
    if rows:
        caption = "About what each inconclusive case would need to detect an effect of this size four times in five"
        heading = ("Pair", "Variant", "Domain", "Effect", "Seeds (final_seeds)", "Test sentences")
        yield Table("needs", caption, heading, rows, numbers=range(3, 6))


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
    cells = series(f"{spaced(choice.matched.name)} for {pair}" for pair, choice in results.plan.choices.items())
    yield Paragraph(
        f"The matched cell is the best on validation data, averaged over the variants: {cells}. Intervals cover "
        f"the choice of test sentences{noise}; p is Holm-corrected over the domains. "
        f"“No meaningful effect” means that the whole interval lies within ±{MEANINGFUL}."
    )
    yield from _needs(results, comparisons)
