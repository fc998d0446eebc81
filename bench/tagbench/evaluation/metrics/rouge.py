"""ROUGE-1, ROUGE-2 and ROUGE-L (Lin 2004), from rouge-score, on words in lower case.

A sentence's statistics are its F-measure against its best reference, and 1 if it counts towards the mean. The score
is that mean. rouge-score's own aggregate is not used, because it is the median of a random bootstrap.
"""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from types import SimpleNamespace

from tagbench.evaluation.metrics.metric import BoundMetric, Floats, Metric, References
from tagbench.evaluation.metrics.scripts import CHARACTERS, KOREAN, tokenization_of
from tagbench.evaluation.metrics.words import WordSplitter, word_splitter


def bind_rouge(
    kind: str, references: References, split: WordSplitter, split_signature: str, counted: Sequence[bool]
) -> BoundMetric:
    """One `kind` of ROUGE, such as `rouge2`, on the words that `split` gives and the sentences that are `counted`."""
    from rouge_score.rouge_scorer import RougeScorer  # It loads NLTK, which takes a second.

    scorer = RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=split))
    by_sentence = references.by_sentence

    def statistics(hypotheses: Sequence[str]) -> list[tuple[float, float]]:
        rows = []
        for own_references, hypothesis, counts in zip(by_sentence, hypotheses, counted, strict=True):
            best = scorer.score_multi(own_references, hypothesis)[kind]
            rows.append((best.fmeasure, float(counts)))
        return rows

    signature = f"f1|case:lc|{split_signature}|rouge-score:{version('rouge-score')}"
    if len(references.texts) > 1:
        signature = f"nrefs:{len(references.texts)}|{signature}"
    return BoundMetric(signature, statistics, _mean_f_measure)


def _mean_f_measure(sums: Floats) -> float:
    total, sentences = sums
    return float(100 * total / max(sentences, 1))


def bind(kind: str, references: References) -> BoundMetric:
    tokenization = tokenization_of(references.language)
    tokenizer = tokenization.name if tokenization in (KOREAN, CHARACTERS) else "unicode"
    every_sentence = [True] * len(references.texts[0])
    return bind_rouge(kind, references, word_splitter(references.language), f"tok:{tokenizer}|stem:no", every_sentence)


ROUGE_1 = Metric(title="ROUGE-1", computed="every split", bind=partial(bind, "rouge1"))
ROUGE_2 = Metric(title="ROUGE-2", computed="every split", bind=partial(bind, "rouge2"))
ROUGE_L = Metric(title="ROUGE-L", computed="every split", bind=partial(bind, "rougeL"))
