"""Finding the test sentences whose chrF a variant raised and lowered most."""

from collections.abc import Sequence

import numpy as np

from tagbench.data.prepared import PairData
from tagbench.evaluation.metrics.scripts import tokenization_of
from tagbench.evaluation.statistics.resampling import Floats, score_of
from tagbench.evaluation.statistics.wording import signed
from tagbench.report.bootstrap import sentence_statistics
from tagbench.report.document import Example
from tagbench.report.words import highlighted
from tagbench.store.pairing import PairedRuns
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages
from tagpool.blobs import Blobs

SHOWN = 3  # Sentences that gained, and as many that lost.


def changed_sentences(results: Results, pair: str, seeds: Sequence[PairedRuns]) -> list[Example]:
    """The sentences that gained most and then those that lost most, each as its median seed translated it."""
    blobs = results.blobs
    _, target_language = languages(pair)
    is_unspaced = tokenization_of(target_language).is_unspaced
    sentences = _test_sentences(results.data.pairs[pair], blobs)
    gains = np.array([_chrf(results, system) - _chrf(results, baseline) for baseline, system in seeds])
    median_gains = _median_over_seeds(gains)  # From [seeds, sentences] to [sentences].

    examples = []
    for line in _most_changed(median_gains):
        distance_from_median = np.abs(gains[:, line] - median_gains[line])
        baseline, system = seeds[distance_from_median.argmin()]
        before = baseline.evaluations["test"].lines(blobs)[line]
        after = system.evaluations["test"].lines(blobs)[line]
        domain, source, reference = sentences[line]
        texts = {
            "source": highlighted(source, source, is_unspaced),  # Against itself, nothing is highlighted.
            "reference": highlighted(reference, reference, is_unspaced),
            baseline.variant: highlighted(before, after, is_unspaced),
            system.variant: highlighted(after, before, is_unspaced),
        }
        title = f"{domain}: {signed(median_gains[line])} chrF with seed {baseline.seed}, the median"
        examples.append(Example(title, texts, separator="" if is_unspaced else " "))
    return examples


def _test_sentences(data: PairData, blobs: Blobs) -> list[tuple[str, str, str]]:
    """The domain, the source and the reference of each line of the pooled test set."""
    sentences = []
    for domain, domain_slice in data.domains.items():
        for source, reference in domain_slice.texts["test"].read_pairs(blobs):
            sentences.append((domain, source, reference))
    return sentences


def _chrf(results: Results, run: Run) -> Floats:
    """The run's chrF on each test sentence."""
    return score_of("chrf", sentence_statistics(results, run)["chrf"])


def _median_over_seeds(gains: Floats) -> Floats:
    """Each sentence's median gain. Between two middle seeds it is the value nearest to 0.

    Their mean would let one seed's odd output pick a sentence.
    """
    lower = np.quantile(gains, 0.5, axis=0, method="lower")
    higher = np.quantile(gains, 0.5, axis=0, method="higher")
    nearest_to_zero: Floats = np.clip(0, lower, higher)
    return nearest_to_zero


def _most_changed(gains: Floats) -> list[int]:
    """The lines with the largest gains, and then those with the largest losses."""
    best_first = np.argsort(-gains, kind="stable").tolist()
    worst_first = best_first[::-1]
    gained = [line for line in best_first[:SHOWN] if gains[line] > 0]
    lost = [line for line in worst_first[:SHOWN] if gains[line] < 0]
    return gained + lost
