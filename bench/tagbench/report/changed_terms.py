"""Finding the domain terms that a variant produces more often than its baseline, and less often.

A domain's term is a word that occurs almost only in that domain's training data.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import regex

from tagbench.evaluation.metrics.words import WordSplitter
from tagbench.report.words import terms_of
from tagbench.store.pairing import PairedRuns
from tagbench.store.results import Results
from tagbench.study.schema import languages

SHOWN = 5  # Terms that gained, and as many that lost.
DOMAIN_SHARE = 0.9  # More than this share of a term's occurrences in training lie in its domain.
MIN_COUNT = 4  # Of a term's occurrences in its domain's test references.
_LETTERS_ONLY = regex.compile(r"[\p{L}\p{M}]+")

WordCounts = list[Counter[str]]  # For each line of a text.


@dataclass(frozen=True)
class TermChange:
    """How often the baseline and the variant produced a term where the reference has it."""

    domain: str
    term: str
    count: int  # In the domain's test references.
    baseline_recall: float  # The share of those that the output of the same sentence has too, averaged over the seeds.
    system_recall: float

    @property
    def gain(self) -> float:
        """How many more of the term's occurrences the variant produced."""
        return (self.system_recall - self.baseline_recall) * self.count


def changed_terms(results: Results, pair: str, seeds: Sequence[PairedRuns]) -> list[TermChange]:
    """The terms that gained most and those that lost most, from the largest gain to the largest loss."""
    changes = sorted(_every_term(results, pair, seeds), key=lambda change: -change.gain)
    gained = [change for change in changes[:SHOWN] if change.gain > 0]
    lost = [change for change in changes[-SHOWN:] if change.gain < 0]
    return gained + lost


def _every_term(results: Results, pair: str, seeds: Sequence[PairedRuns]) -> list[TermChange]:
    """The change in each domain term that is frequent enough in the test references."""
    data, blobs = results.data.pairs[pair], results.blobs
    _, target_language = languages(pair)
    split = terms_of(target_language, as_lemmas=bool(data.stopwords))

    in_training = {}
    for domain, domain_slice in data.domains.items():
        _, targets = domain_slice.texts["train"].read(blobs)
        in_training[domain] = Counter(word for line in targets for word in split(line))
    baseline_outputs = [_count_words(runs.baseline.evaluations["test"].lines(blobs), split) for runs in seeds]
    system_outputs = [_count_words(runs.system.evaluations["test"].lines(blobs), split) for runs in seeds]

    changes = []
    for domain, lines in data.lines("test").items():
        _, targets = data.domains[domain].texts["test"].read(blobs)
        references = _count_words(targets, split)
        baseline_matches = _matches(references, baseline_outputs, lines)
        system_matches = _matches(references, system_outputs, lines)
        for word, count in _total(references).items():
            if count >= MIN_COUNT and _is_term(word, domain, in_training):
                baseline_recall = baseline_matches[word] / count / len(seeds)
                system_recall = system_matches[word] / count / len(seeds)
                changes.append(TermChange(domain, word, count, baseline_recall, system_recall))
    return changes


def _count_words(lines: Sequence[str], split: WordSplitter) -> WordCounts:
    return [Counter(split(line)) for line in lines]


def _total(counts: WordCounts) -> Counter[str]:
    """How often each word occurs in the whole text."""
    total: Counter[str] = Counter()
    for of_line in counts:
        total.update(of_line)
    return total


def _matches(references: WordCounts, outputs: Sequence[WordCounts], lines: range) -> Counter[str]:
    """How often each word of a domain's references is in the output of the same sentence, summed over the seeds.

    `outputs` has each seed's translation of the pooled test set, in which the domain has these `lines`.
    """
    matches: Counter[str] = Counter()
    for line, reference in zip(lines, references, strict=True):
        for output in outputs:
            matches.update(reference & output[line])
    return matches


def _is_term(word: str, domain: str, in_training: Mapping[str, Counter[str]]) -> bool:
    """Whether a word is made of letters, and occurs almost only in this domain's training data."""
    if not _LETTERS_ONLY.fullmatch(word):
        return False
    in_all_domains = sum(counts[word] for counts in in_training.values())
    return in_training[domain][word] > DOMAIN_SHARE * in_all_domains
