"""From two unrelated texts to a translator."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tagbench.common.errors import UsageError
from tagbench.usmt.arrays import Tick
from tagbench.usmt.embeddings import MIN_WORD_COUNT, embed
from tagbench.usmt.induction import induce
from tagbench.usmt.language import EDGE, RESERVED, Language, read_language, same_spelling
from tagbench.usmt.ngrams import estimate
from tagbench.usmt.phrases import phrase_table, pooled, scored
from tagbench.usmt.pretrained import adopt
from tagbench.usmt.refinement import agreed, back_translate
from tagbench.usmt.system import System

MIN_SENTENCES = 50
MIN_WORDS = 10


def learn(
    source: Sequence[str],
    target: Sequence[str],
    *,
    seed: int,
    rounds: int = 2,
    embeddings: tuple[Path, Path] | None = None,
    tick: Tick = lambda: None,
) -> bytes:
    """A system for `translate`, from sentences that need not translate each other.

    `embeddings` are pretrained word vectors for the source and the target. `tick` is called every few seconds at
    least, and may raise to cancel. A seed gives the same bytes on the same kind of processor.
    """
    random = np.random.default_rng(seed)
    left, right = _read(source, "source", random, tick), _read(target, "target", random, tick)
    with threadpool_limits(1):  # Sums would otherwise depend on the number of threads.
        spaces = []
        for language, path in zip((left, right), embeddings or (None, None), strict=True):
            learned = embed(language, int(random.integers(2**32)), tick)
            spaces.append(adopt(path, learned, language, tick) if path else learned)
        induced = induce(spaces[0], spaces[1], same_spelling(left, right), random, tick)
    left_model, right_model = (estimate(language.text, len(language.words), tick) for language in (left, right))
    scores = scored(induced, tick)
    for number in range(rounds):
        # The first table is too noisy to reorder with (Lample et al. 2018).
        forward = back_translate(left, right, scores, right_model, tick, reorder=number > 0)
        backward = back_translate(right, left, scores.flipped(), left_model, tick, reorder=number > 0)
        counted = agreed(forward, backward.flipped())
        tick()
        scores = scored(pooled([induced, counted]), tick)
    return System(left.words, right.forms, right.capitalises, phrase_table(scores), right_model).to_bytes()


def _read(sentences: Sequence[str], side: str, random: np.random.Generator, tick: Tick) -> Language:
    language = read_language(sentences, random, tick)
    distinct, words = language.counts[EDGE] - 1, (language.counts[len(RESERVED) :] >= MIN_WORD_COUNT).sum()
    if distinct < MIN_SENTENCES or words < MIN_WORDS:
        raise UsageError(
            f"the {side} text has {distinct:,} distinct sentences and {words:,} repeated words, but unsupervised "
            f"translation cannot start with fewer than {MIN_SENTENCES} and {MIN_WORDS}: give it more monolingual text"
        )
    return language
