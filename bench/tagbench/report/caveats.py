"""The warnings that follow the report's answer: what a reader should know before trusting it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from tagbench.data.corpus.slices import MIN_RESAMPLED_DOCUMENTS
from tagbench.evaluation.metrics.languages import tokenization
from tagbench.report.evidence import Comparison
from tagbench.report.lookup import distinct, has_several_setups, is_tested
from tagbench.report.objections import LEAKY_PLACEBO
from tagbench.report.refusals import refusal_warnings
from tagbench.report.wording import counted, series
from tagbench.store.pairing import stalled
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages
from tagbench.study.variants import BASELINE, VARIANTS

WEAK_BLEU = 5  # Models that all score less are too weak to say much about tags.
STILL_IMPROVING = 0.01  # A run has not converged if its last epoch lowered the validation perplexity by this share.


def caveats(results: Results, comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Every warning that applies to the study, as a paragraph of text."""
    yield from refusal_warnings(results)
    yield from _leaky_placebo(results)
    yield from _outdated_scores(results)
    yield from _weak_models(comparisons)
    yield from _missing_comparisons(results)
    yield from _failed_runs(results)
    yield from _few_documents(results)
    yield from _stalled_and_diverged_runs(comparisons)
    yield from _still_improving(comparisons)


def _leaky_placebo(results: Results) -> Iterator[str]:
    """A warning if the tags of `shuffled` runs, which should be random, gave some sentences' domain away."""
    pairs = distinct(run.pair for run in results.runs if run.has_leaky_placebo)
    if pairs:
        yield (
            f"On {series(pairs)}, shuffled is no placebo under back-translation, because {LEAKY_PLACEBO} in tagbench "
            "0.1.0. Comparisons with those runs have no verdict. To get one, run the study in a new directory."
        )


def _outdated_scores(results: Results) -> Iterator[str]:
    """A warning if stored scores tokenised the target language otherwise than this version does."""
    pairs = distinct(run.pair for run in results.runs if is_tested(run) and _is_outdated(run))
    if pairs:
        yield (
            f"The scores of {series(pairs)} were stored by an earlier version, which may have cut the language "
            "wrongly: see their signatures. Run the study again to score it anew."
        )


def _is_outdated(run: Run) -> bool:
    _, target_language = languages(run.pair)
    return run.evaluations["test"].scored.tokenization != tokenization(target_language)


def _weak_models(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """A warning if every model of a comparison translates badly."""
    pairs = []
    for comparison in comparisons:
        bleu_scores = [run.score("test") or 0 for run in comparison.runs]
        if all(bleu < WEAK_BLEU for bleu in bleu_scores):
            pairs.append(comparison.pair)
    if pairs:
        yield f"Models of {series(distinct(pairs))} score under {WEAK_BLEU} BLEU: too weak to say much about tags."


def _missing_comparisons(results: Results) -> Iterator[str]:
    """The first reason that applies, if any, why the report may lack comparisons."""
    study = results.study
    unfinished = [run for run in results.runs if not run.is_settled]
    compares_variants = BASELINE in study.variants and len(study.variants) > 1
    pairs_without_choice = [pair for pair in study.pairs if pair not in results.choices]
    if results.lacking_weights:
        yield (
            f"The study is unfinished: it needs the removed weights of {len(results.lacking_weights)} of its "
            f"{len(results.runs)} runs. Its run command trains them again if it is given --retrain."
        )
    elif unfinished:
        yield f"The study is unfinished: {len(unfinished)} of {len(results.runs)} runs have work left."
    elif not compares_variants and not has_several_setups(study):
        yield f"There is nothing to compare: variants needs {BASELINE} and at least one other."
    elif pairs_without_choice:
        yield f"No cell of {series(pairs_without_choice)} has a full set of trained models to compare."


def _failed_runs(results: Results) -> Iterator[str]:
    """A warning if runs have failed or were cancelled."""
    counts = Counter(run.status for run in results.runs if run.status in ("failed", "cancelled"))
    gaps = [f"{counted(count, 'run')} {status}" for status, count in counts.items()]
    if gaps:
        yield f"There are gaps: {series(gaps)}. A cell with a gap cannot be chosen."


def _few_documents(results: Results) -> Iterator[str]:
    """A warning if a test set comes from too few documents for the bootstrap to draw whole ones."""
    test_sets = []
    for pair, data in results.data.pairs.items():
        for domain, domain_slice in data.domains.items():
            if 0 < domain_slice.test_documents < MIN_RESAMPLED_DOCUMENTS:
                test_sets.append(f"{domain} {pair}")
    if test_sets:
        yield (
            f"The test sets of {series(test_sets)} come from under {MIN_RESAMPLED_DOCUMENTS} documents, so their "
            "sentences are resampled, and the intervals speak for those documents only."
        )


def _stalled_and_diverged_runs(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Warnings that name the compared runs whose training went wrong."""
    stalled_runs, diverged_models = [], []
    for comparison in comparisons:
        stalled_runs += stalled(comparison.baselines)
        stalled_runs += stalled(comparison.systems)
        for run in comparison.runs:
            diverged_models += [model for model in run.models if model.status == "diverged"]

    if stalled_runs:
        yield f"Stalled far below the other seeds: {_run_list(stalled_runs)}. Such runs count like any other."
    if diverged_models:
        yield (
            f"Diverged, and so scored as an empty output: {_run_list(diverged_models)}. Such runs count like any other."
        )


def _still_improving(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """A warning for the pairs whose compared runs had mostly not converged when their training ended."""
    gains_by_pair: dict[str, dict[str, float]] = {}
    for comparison in comparisons:
        for run in comparison.runs:
            if VARIANTS[run.variant].is_searched and run.status == "finished":
                gains_by_pair.setdefault(run.pair, {})[run.name] = _gain_of_last_epoch(run)
    typical_gains = {pair: median(gains.values()) for pair, gains in gains_by_pair.items()}
    gains = [f"{gain:.0%} on {pair}" for pair, gain in typical_gains.items() if gain >= STILL_IMPROVING]
    if gains:
        yield (
            f"The models were still improving when training ended: the last epoch lowered the validation perplexity "
            f"by {series(gains)}. A tag may then only speed up learning, and its effect may differ after more epochs."
        )


def _gain_of_last_epoch(run: Run) -> float:
    """The share by which the last epoch's validation perplexity lies below the lowest one before it.

    A run of one epoch has none before it, so its mean perplexity in training stands in.
    """
    *earlier, last = run.checkpoint.curve
    before = min((epoch.valid.perplexity for epoch in earlier), default=last.train.perplexity)
    return 1 - last.valid.perplexity / before


def _run_list(runs: Sequence[Run]) -> str:
    """Runs in a sentence, such as `de-en clean seed 1 and de-en single seed 2 EMEA`."""
    names = []
    for run in runs:
        name = f"{run.pair} {run.variant} seed {run.seed}"
        names.append(f"{name} {run.domain}" if run.domain else name)
    return series(distinct(names))
