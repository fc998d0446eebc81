"""Test scores in every metric, for every seed, and under other views."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from tagbench.directory.results import Results
from tagbench.report.document import (
    MISSING,
    Block,
    Paragraph,
    Table,
    domain_name,
    spread,
)
from tagbench.report.evidence import Comparison, compare, runs_at
from tagbench.report.sections.answer import effects_table
from tagbench.scoring.names import TITLES
from tagbench.scoring.significance import Effect
from tagbench.scoring.words import bracketed, probability, signed
from tagbench.study.schema import POOLED, languages
from tagbench.sweep.runs import Run

SHARED = 0.5  # Test sets with fewer of their sentences in common are different texts.


def _novel(run: Run, domain: str, metric: str) -> float | None:
    if "test" not in run.evaluations:
        return run.score("test", domain, metric)
    return run.evaluations["test"].scored.novel.get(domain, {}).get(metric)


def _shared_share(results: Results, pairs: tuple[str, str]) -> float:
    """The share of test sentences that two pairs have in common, in the language that they share."""

    def sentences(pair: str, language: str) -> set[str]:
        texts = (domain.texts["test"].read(results.blobs) for domain in results.data.pairs[pair].domains.values())
        return {line for sides in texts for line in sides[languages(pair).index(language)]}

    shares = [0.0]
    for language in set(languages(pairs[0])) & set(languages(pairs[1])):
        first, second = (sentences(pair, language) for pair in pairs)
        shares.append(len(first & second) / max(len(first), len(second)))
    return max(shares)


def _between_pairs(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    rows = []
    for first, second in combinations(comparisons, 2):
        one, other = first.effect(POOLED), second.effect(POOLED)
        seeds = [[run.seed for run in comparison.systems] for comparison in (first, second)]
        if first.variant == second.variant and seeds[0] == seeds[1] and len(seeds[0]) > 1:
            by_seed = tuple(a - b for a, b in zip(one.by_seed, other.by_seed, strict=True))
            gap = Effect(by_seed, one.test_variance + other.test_variance)
            share = _shared_share(results, (first.pair, second.pair))
            reading = "comparable" if share >= SHARED else "confounded: the test texts differ"
            numbers = signed(gap.mean), bracketed(gap.interval), probability(gap.p), f"{share:.0%}"
            rows.append((first.variant, f"{first.pair} less {second.pair}", *numbers, reading))
    if rows:
        heading = ("Variant", "Pairs", "Difference", "95% interval", "p", "Shared sentences", "Reading")
        yield Table("pairs", "Does the effect differ between language pairs?", heading, rows, numbers=range(2, 6))


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    study, choices = results.study, results.plan.choices
    domains, titles = (*study.domains, POOLED), [TITLES[metric] for metric in study.test_metrics]
    matched = {
        (pair, variant): runs_at(results, pair, variant, choice.matched.name)
        for pair, choice in choices.items()
        for variant in study.variants
    }
    for pair in choices:
        rows = [
            (
                *(domain_name(domain), variant),
                *(
                    spread([run.score("test", domain, metric) for run in matched[pair, variant]])
                    for metric in study.test_metrics
                ),
                spread([_novel(run, domain, study.metric) for run in matched[pair, variant]]),
            )
            for domain in domains
            for variant in study.variants
        ]
        heading = ("Domain", "Variant", *titles, f"{TITLES[results.study.metric]} without near-repeats")
        caption = f"{pair} at the matched cell: mean ± standard deviation over seeds"
        yield Table(f"scores-{pair}", caption, heading, rows, numbers=range(2, len(heading)))
    if matched:
        rows = [
            (
                *(run.pair, run.variant, str(run.seed)),
                *(spread([run.score("test", domain, results.study.metric)]) for domain in domains),
                ", ".join(
                    str(model.checkpoint.best_epoch if model.checkpoint.best else model.status) for model in run.models
                )
                if run.evaluations
                else run.status,
                str(run.evaluations["test"].capped) if "test" in run.evaluations else MISSING,
            )
            for runs in matched.values()
            for run in runs
        ]
        heading = ("Pair", "Variant", "Seed", *map(domain_name, domains), "Best epoch", "Outputs at the length cap")
        caption = f"Test {TITLES[results.study.metric]} of every seed at the matched cell"
        yield Table("seeds", caption, heading, rows, numbers=range(2, len(heading)), folded=len(rows) > 12)
    if not comparisons:
        return

    rows = [
        (
            *(comparison.pair, comparison.variant, domain_name(domain)),
            *(
                f"{signed((e := comparison.effect(domain, metric)).mean)} {bracketed(e.interval)}"
                for metric in study.test_metrics
            ),
        )
        for comparison in comparisons
        for domain in domains
    ]
    caption = "The effect in every metric, with its 95% interval. These describe, and carry no verdict"
    yield Table(
        "metrics", caption, ("Pair", "Variant", "Domain", *titles), rows, range(3, 3 + len(titles)), folded=True
    )

    own = [
        f"{pair} {variant}: {cell.name}"
        for pair, choice in choices.items()
        for variant, cell in choice.best.items()
        if cell.name != choice.matched.name
    ]
    if own:
        yield Paragraph(f"Some variants did better on validation data at another cell ({'; '.join(own)}).")
        caption = f"Test {TITLES[results.study.metric]} with each variant at its own best cell, so settings differ too"
        yield effects_table(results, compare(results, own_best=True), "own-best", caption)
    else:
        yield Paragraph("Each variant's own best cell is the matched cell.")
    yield from _between_pairs(results, comparisons)
