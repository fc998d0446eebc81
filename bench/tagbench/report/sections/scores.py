"""Test scores in every metric, for every seed, and under other views."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.significance import Effect
from tagbench.evaluation.statistics.wording import bracketed, probability, signed
from tagbench.report.document import MISSING, Block, Paragraph, Table, spread, with_notes
from tagbench.report.evidence import Comparison, compare, runs_at
from tagbench.report.marks import mark_notes, marks_by_pair, marks_of, shared_heading
from tagbench.report.objections import objection_to
from tagbench.report.sections.answer import effects_table
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, languages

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
    marks = marks_by_pair(results)
    rows = []
    for first, second in combinations(comparisons, 2):
        seeds = [seed for seed in first.seeds if seed in second.seeds]
        if first.variant != second.variant or len(seeds) < 2:
            continue
        one, other = (comparison.of_seeds(seeds).effect(POOLED) for comparison in (first, second))
        by_seed = tuple(a - b for a, b in zip(one.by_seed, other.by_seed, strict=True))
        gap = Effect(by_seed, one.test_variance + other.test_variance)
        share = _shared_share(results, (first.pair, second.pair))
        reading = "comparable" if share >= SHARED else "confounded: the test texts differ"
        if objection := objection_to(first.runs) or objection_to(second.runs):
            reading = f"no verdict: {objection}"
        pairs = " less ".join(marks[pair].marked(pair) for pair in (first.pair, second.pair))
        numbers = signed(gap.mean), bracketed(gap.interval), probability(gap.p), f"{share:.0%}"
        rows.append((first.variant, pairs, *numbers, reading))
    if rows:
        heading = ("Variant", "Pairs", "Difference", "95% interval", "p", "Shared sentences", "Reading")
        caption = with_notes("How the effect differs between language pairs", *mark_notes(marks.values()))
        yield Table("pairs", caption, heading, rows, numbers=range(2, 6))


def _every_metric(results: Results, pair: str) -> Table:
    study, marks = results.study, marks_of(results, pair)
    rows = []
    for domain in (*study.domains, POOLED):
        for variant in study.variants:
            runs = runs_at(results, pair, variant, results.choices[pair].matched.name)
            scores = [spread([run.score("test", domain, metric) for run in runs]) for metric in results.metrics]
            novel = spread([_novel(run, domain, study.metric) for run in runs])
            rows.append((marks.domain(domain), variant, *scores, novel))
    titles = [TITLES[metric] for metric in results.metrics]
    heading = ("Domain", "Variant", *titles, f"{TITLES[study.metric]} without near-repeats")
    caption = with_notes(f"{pair} at the matched cell: mean ± standard deviation over seeds", *mark_notes([marks]))
    return Table(f"scores-{pair}", caption, heading, rows, numbers=range(2, len(heading)))


def _best_epochs(run: Run) -> str:
    if not run.evaluations:
        return run.status
    return ", ".join(
        str(model.checkpoint.best_epoch if model.checkpoint.best else model.status) for model in run.models
    )


def _every_seed(results: Results) -> Table:
    study = results.study
    marks = [marks_of(results, pair) for pair in results.choices]
    domains = (*study.domains, POOLED)
    rows = []
    for pair, choice in results.choices.items():
        runs = [run for variant in study.variants for run in runs_at(results, pair, variant, choice.matched.name)]
        for run in runs:
            scores = [spread([run.score("test", domain, study.metric)]) for domain in domains]
            capped = str(run.evaluations["test"].capped) if "test" in run.evaluations else MISSING
            rows.append((pair, run.variant, str(run.seed), *scores, _best_epochs(run), capped))
    titles = [shared_heading(marks, domain) for domain in domains]
    heading = ("Pair", "Variant", "Seed", *titles, "Best epoch", "Outputs at the length cap")
    caption = with_notes(f"Test {TITLES[study.metric]} of every seed at the matched cell", *mark_notes(marks))
    return Table("seeds", caption, heading, rows, numbers=range(2, len(heading)), folded=len(rows) > 12)


def _every_effect(results: Results, comparisons: Sequence[Comparison]) -> Table:
    study, marks = results.study, marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        for domain in (*study.domains, POOLED):
            effects = [comparison.effect(domain, metric) for metric in results.metrics]
            texts = [f"{signed(effect.mean)} {bracketed(effect.interval)}" for effect in effects]
            rows.append((comparison.pair, comparison.variant, marks[comparison.pair].domain(domain), *texts))
    heading = ("Pair", "Variant", "Domain", *(TITLES[metric] for metric in results.metrics))
    caption = "The effect in every metric, with its 95% interval. These describe, and carry no verdict"
    caption = with_notes(caption, *mark_notes(marks.values()))
    return Table("metrics", caption, heading, rows, range(3, len(heading)), folded=True)


def _own_best(results: Results) -> Iterator[Block]:
    own = [
        f"{pair} {variant}: {cell.name}"
        for pair, choice in results.choices.items()
        for variant, cell in choice.best.items()
        if cell.name != choice.matched.name
    ]
    if not own:
        yield Paragraph("Each variant's own best cell is the matched cell.")
        return
    yield Paragraph(f"Some variants did better on validation data at another cell ({'; '.join(own)}).")
    caption = f"Test {TITLES[results.study.metric]} with each variant at its own best cell, so settings differ too"
    yield effects_table(results, compare(results, own_best=True), "own-best", caption, own_best=True)


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for pair in results.choices:
        yield _every_metric(results, pair)
    if results.choices:
        yield _every_seed(results)
    if comparisons:
        yield _every_effect(results, comparisons)
        yield from _own_best(results)
        yield from _between_pairs(results, comparisons)
