"""The warnings that follow the answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.languages import tokenization
from tagbench.report.document import counted, series
from tagbench.report.evidence import FEW_DOCUMENTS, Comparison, pairings, stalled
from tagbench.report.objections import LEAKY_PLACEBO, are_comparable, has_diverged, seed_list
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages
from tagbench.study.variants import BASELINE

WEAK = 5
GAPS = {"failed", "cancelled"}


def _fallback(run: Run) -> str:
    """What a run computed in fp32 by OpenNMT's own code, as in `tagged seed 2 (40% of its training)`."""
    shares, in_decoding = run.fallback
    parts = []
    if any(shares):
        percentages = " to ".join(dict.fromkeys(f"{100 * share:.3g}%" for share in (min(shares), max(shares))))
        parts.append(f"{percentages} of its training")
    if in_decoding:
        parts.append("decoding")
    return f"{run.variant} seed {run.seed} ({series(parts)})" if parts else ""


def _refused_at_matched_cell(results: Results) -> Iterator[str]:
    for pairing in pairings(results):
        if not pairing.refused:
            continue
        causes = filter(None, (_fallback(run) for runs in pairing.refused for run in runs))
        left = f"That leaves {counted(len(pairing.kept), 'seed')}" if pairing.kept else "No seed is left to compare"
        yield (
            f"Refused for {pairing.name}: {seed_list(pairing.refused_seeds)}. The two sides were not computed alike, "
            f"since a worker fell back to OpenNMT's stock pass in fp32 for {series(causes)}. {left}."
        )


def _refused_elsewhere(results: Results) -> Iterator[str]:
    """In the comparisons of setups and of each variant's own best cell."""
    for pair in results.study.pairs:
        tested = [run for run in results.runs if run.pair == pair and "test" in run.evaluations]
        by_seed: defaultdict[int, list[Run]] = defaultdict(list)
        for run in tested:
            if not has_diverged(run):
                by_seed[run.seed].append(run)
        seeds = [
            seed
            for seed, runs in sorted(by_seed.items())
            if len({run.cell.name for run in runs}) > 1 and not are_comparable(runs)
        ]
        if seeds:
            yield (
                f"On {pair}, only some tested runs of {seed_list(seeds)} fell back to OpenNMT's stock pass in fp32. "
                "A seed is refused wherever setups or cells were not computed alike for it, as the captions say."
            )


def _refusals(results: Results) -> Iterator[str]:
    if refusals := [*_refused_at_matched_cell(results), *_refused_elsewhere(results)]:
        yield from refusals
        yield "To compute every run alike, run the study again with --set train.step=stock --replace."


def _leaky_placebo(results: Results) -> Iterator[str]:
    if pairs := dict.fromkeys(run.pair for run in results.runs if run.has_leaky_placebo):
        yield (
            f"On {series(pairs)}, shuffled is no placebo under back-translation, because {LEAKY_PLACEBO} in tagbench "
            "0.1.0. Comparisons with those runs have no verdict. To get one, run the study in a new directory."
        )


def _outdated_scores(results: Results) -> Iterator[str]:
    tested = [run for run in results.runs if "test" in run.evaluations]
    outdated = dict.fromkeys(
        run.pair
        for run in tested
        if run.evaluations["test"].scored.tokenization != tokenization(languages(run.pair)[1])
    )
    if outdated:
        yield (
            f"The scores of {series(outdated)} were stored by an earlier version, which may have cut the language "
            "wrongly: see their signatures. Run the study again to score it anew."
        )


def _weak_models(comparisons: Sequence[Comparison]) -> Iterator[str]:
    weak = [each.pair for each in comparisons if all((run.score("test") or 0) < WEAK for run in each.runs)]
    if weak:
        yield f"Models of {series(dict.fromkeys(weak))} score under {WEAK} BLEU: too weak to say much about tags."


def _missing_runs(results: Results) -> Iterator[str]:
    study = results.study
    counts = Counter(run.status for run in results.runs)
    if unfinished := counts["waiting"] + counts["running"]:
        yield f"The study is unfinished: {unfinished} of {len(results.runs)} runs have work left."
    elif (BASELINE not in study.variants or len(study.variants) == 1) and len(study.setups) == 1:
        yield f"There is nothing to compare: variants needs {BASELINE} and at least one other."
    elif lost := [pair for pair in study.pairs if pair not in results.choices]:
        yield f"No cell of {series(lost)} has a full set of trained models to compare."
    if gaps := [f"{counted(n, 'run')} {status}" for status, n in counts.items() if status in GAPS]:
        yield f"There are gaps: {series(gaps)}. A cell with a gap cannot be chosen."


def _few_documents(results: Results) -> Iterator[str]:
    narrow = [
        f"{name} {pair}"
        for pair, data in results.data.pairs.items()
        for name, part in data.domains.items()
        if 0 < part.test_documents < FEW_DOCUMENTS
    ]
    if narrow:
        yield (
            f"The test sets of {series(narrow)} come from under {FEW_DOCUMENTS} documents, so their sentences are "
            "resampled, and the intervals speak for those documents only."
        )


def _odd_runs(comparisons: Sequence[Comparison]) -> Iterator[str]:
    sides = [side for comparison in comparisons for side in (comparison.baselines, comparison.systems)]
    models = [model for side in sides for run in side for model in run.models]
    odd = {
        "Stalled far below the other seeds": [run for side in sides for run in stalled(side)],
        "Diverged, and so scored as an empty output": [model for model in models if model.status == "diverged"],
    }
    for what, runs in odd.items():
        names = dict.fromkeys(f"{run.pair} {run.variant} seed {run.seed} {run.domain or ''}".strip() for run in runs)
        if names:
            yield f"{what}: {series(names)}. Such runs count like any other."


def caveats(results: Results, comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield from _refusals(results)
    yield from _leaky_placebo(results)
    yield from _outdated_scores(results)
    yield from _weak_models(comparisons)
    yield from _missing_runs(results)
    yield from _few_documents(results)
    yield from _odd_runs(comparisons)
