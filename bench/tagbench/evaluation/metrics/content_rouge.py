"""ROUGE on content words: on lemmas, and without stopwords.

A sentence whose references have no content word is left out of the mean.
"""

import zlib
from functools import partial
from importlib.metadata import version

from tagbench.common.lines import as_bytes
from tagbench.evaluation.metrics.metric import BoundMetric, Metric, References
from tagbench.evaluation.metrics.rouge import bind_rouge
from tagbench.evaluation.metrics.words import content_word_splitter


def bind(kind: str, references: References) -> BoundMetric:
    split = content_word_splitter(references.language, set(references.stopwords))
    has_content = [any(split(text) for text in texts) for texts in references.by_sentence]

    checksum = zlib.crc32(as_bytes(references.stopwords))
    signature = f"tok:unicode|lemma:simplemma-{version('simplemma')}|stop:{len(references.stopwords)}-{checksum:08x}"
    return bind_rouge(kind, references, split, signature, has_content)


def _define(title: str, kind: str) -> Metric:
    return Metric(title=title, computed="on request", bind=partial(bind, kind), reads_content_words=True)


CONTENT_ROUGE_1 = _define("Content ROUGE-1", "rouge1")
CONTENT_ROUGE_2 = _define("Content ROUGE-2", "rouge2")
CONTENT_ROUGE_L = _define("Content ROUGE-L", "rougeL")
