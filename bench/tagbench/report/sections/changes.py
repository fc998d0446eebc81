"""What a variant changed: the sentences and the domain terms that moved most. This quotes the corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from tagbench.evaluation.metrics.scripts import tokenization_of
from tagbench.evaluation.statistics.resampling import score_of
from tagbench.evaluation.statistics.wording import signed
from tagbench.report.document import Block, Example, Examples, Table
from tagbench.report.evidence import Comparison, statistics_of
from tagbench.report.words import highlighted, terms_of
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages

SENTENCES, TERMS = 3, 5  # Shown for gains, and again for losses.
TERM_SHARE = 0.9  # Of a word's training occurrences, that lie in its domain.
TERM_COUNT = 4  # Occurrences in the test references.


def _sentences(results: Results, comparison: Comparison, pairs: Sequence[tuple[Run, Run]]) -> Iterator[Example]:
    data = results.data.pairs[comparison.pair]
    is_unspaced = tokenization_of(languages(comparison.pair)[1]).is_unspaced
    rows = [
        (name, *row)
        for name, part in data.domains.items()
        for row in zip(*part.texts["test"].read(results.blobs), strict=True)
    ]
    chrf = np.array([[score_of("chrf", statistics_of(results, run)["chrf"]) for run in pair] for pair in pairs])
    gains = chrf[:, 1] - chrf[:, 0]  # [seeds, sentences]
    # The median seed's change; of two middle seeds the more modest, so that one odd output picks no sentence.
    low, high = (np.quantile(gains, 0.5, axis=0, method="lower"), np.quantile(gains, 0.5, axis=0, method="higher"))
    median = np.clip(0, low, high)
    order = np.argsort(-median, kind="stable")
    best, worst = order[:SENTENCES], order[::-1][:SENTENCES]
    for line in [*best[median[best] > 0], *worst[median[worst] < 0]]:
        typical = pairs[np.abs(gains[:, line] - median[line]).argmin()]
        before, after = (run.evaluations["test"].lines(results.blobs)[line] for run in typical)
        domain, source, reference = rows[line]
        texts = {
            "source": highlighted(source, source, is_unspaced),
            "reference": highlighted(reference, reference, is_unspaced),
            typical[0].variant: highlighted(before, after, is_unspaced),
            typical[1].variant: highlighted(after, before, is_unspaced),
        }
        title = f"{domain}: {signed(median[line])} chrF with seed {typical[0].seed}, the median"
        yield Example(title, texts, separator="" if is_unspaced else " ")


def _terms(results: Results, comparison: Comparison, pairs: Sequence[tuple[Run, Run]]) -> Sequence[Sequence[str]]:
    data, blobs = results.data.pairs[comparison.pair], results.blobs
    cut = terms_of(languages(comparison.pair)[1], as_lemmas=bool(data.stopwords))

    def words(lines: Sequence[str]) -> list[Counter[str]]:
        return [Counter(cut(line)) for line in lines]

    training = {
        name: Counter(word for line in part.texts["train"].read(blobs)[1] for word in cut(line))
        for name, part in data.domains.items()
    }
    outputs = [[words(run.evaluations["test"].lines(blobs)) for run in side] for side in zip(*pairs, strict=True)]
    scored = []
    for domain, lines in data.lines("test").items():
        wanted: Counter[str] = Counter()
        found: list[Counter[str]] = [Counter(), Counter()]
        for line, reference in zip(lines, words(data.domains[domain].texts["test"].read(blobs)[1]), strict=True):
            wanted.update(reference)
            for hits, side in zip(found, outputs, strict=True):
                for output in side:
                    hits.update(reference & output[line])
        for term, count in wanted.items():
            is_term = training[domain][term] > TERM_SHARE * sum(counts[term] for counts in training.values())
            if is_term and count >= TERM_COUNT and regex.fullmatch(r"[\p{L}\p{M}]+", term):
                before, after = (hits[term] / count / len(pairs) for hits in found)
                scored.append(((after - before) * count, (domain, term, str(count), f"{before:.0%}", f"{after:.0%}")))
    scored.sort(key=lambda entry: -entry[0])
    return [row for gain, row in scored[:TERMS] if gain > 0] + [row for gain, row in scored[-TERMS:] if gain < 0]


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for comparison in comparisons:
        both = zip(comparison.baselines, comparison.systems, strict=True)
        pairs = [pair for pair in both if all("test" in run.evaluations for run in pair)]
        if not pairs:
            continue
        name, folded = f"{comparison.pair} {comparison.variant}", comparison is not comparisons[0]
        if rows := _terms(results, comparison, pairs):
            heading = ("Domain", "Term", "In the references", comparison.baseline, comparison.variant)
            caption = f"{name}: the domain terms that gained and lost most, with how often each was produced"
            if size := tokenization_of(languages(comparison.pair)[1]).term_characters:
                caption += f". The script marks no words, so a term is any {size} characters in a row"
            yield Table(f"terms-{comparison.pair}-{comparison.variant}", caption, heading, rows, range(2, 5), folded)
        if examples := list(_sentences(results, comparison, pairs)):
            yield Examples(f"{name}: the sentences that gained and lost most", examples, folded)
