"""Scoring translations against their references."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from tagbench.common.lines import as_lines
from tagbench.common.values import JobResult
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagbench.study.schema import POOLED
from tagpool.blobs import Digest

if TYPE_CHECKING:
    from tagbench.evaluation.scorer import Scorer


class Scored(JobResult):
    """The scores of a text, in each domain and in all together."""

    scores: dict[str, dict[str, float]]  # By domain, then metric. The domain `all` is the pooled set.
    novel: dict[str, dict[str, float]]  # The same without near-repeats of training sentences.
    signatures: dict[str, str]  # By metric.
    statistics: Digest  # Each sentence's, from which any subset can be scored again.
    tokenization: str | None = None  # As the job had it.

    @property
    def blobs(self) -> set[Digest]:
        return {self.statistics}


class Score(Spec[Scored]):
    """Score a text that holds the domains one after another."""

    kind = "score"
    verb = "scoring"
    version = 2
    result = Scored

    hypotheses: tuple[Digest, ...]  # Read as one text.
    references: Digest
    language: str
    metrics: tuple[str, ...]
    domains: tuple[tuple[str, int], ...]  # Each with its number of lines.
    near_repeats: tuple[int, ...]  # Line numbers, from 0.
    stopwords: Digest | None = None
    tokenization: str | None = None  # How the language is cut, unless that is the default way.

    def run(self, context: Context) -> Scored:
        blobs = context.blobs
        stopwords = blobs.read(self.stopwords) if self.stopwords else b""
        scorer = _scorer(blobs.read(self.references), self.language, self.metrics, stopwords)
        hypotheses = as_lines(b"".join(map(blobs.read, self.hypotheses)))
        statistics = scorer.statistics(hypotheses)

        names, sizes = zip(*self.domains, strict=True)
        domain_of_line = np.repeat(names, sizes)
        subsets = {name: domain_of_line == name for name in names}
        subsets[POOLED] = np.ones(len(domain_of_line), bool)
        is_novel = ~np.isin(np.arange(len(domain_of_line)), self.near_repeats)
        novel = {name: rows & is_novel for name, rows in subsets.items()}
        return Scored(
            scores={name: scorer.scores(statistics, rows) for name, rows in subsets.items()},
            novel={name: scorer.scores(statistics, rows) for name, rows in novel.items() if rows.any()},
            signatures=scorer.signatures,
            statistics=blobs.write(safetensors.numpy.save(statistics)),
            tokenization=self.tokenization,
        )

    def assumed_result(self, make_digest: MakeDigest) -> Scored:
        """The same score for every run, so that the first cell wins."""
        scores = {POOLED: dict.fromkeys(self.metrics, 1.0)}
        return Scored(scores=scores, novel={}, signatures={}, statistics=make_digest("statistics"))


@lru_cache(maxsize=4)
def _scorer(references: bytes, language: str, metrics: tuple[str, ...], stopwords: bytes) -> "Scorer":
    """A scorer for these references. Making one tokenises them, and most jobs of a study share theirs."""
    from tagbench.evaluation.scorer import Scorer

    return Scorer(as_lines(references), language, metrics, as_lines(stopwords))
