"""Learning a translator from two monolingual texts: all the stages, in order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tagbench.common.errors import UsageError
from tagbench.usmt.arrays import Tick
from tagbench.usmt.embeddings import Embeddings, count_repeated_words, embed
from tagbench.usmt.induction import induce_pairs
from tagbench.usmt.language import EDGE, Language, read_language, same_spelling
from tagbench.usmt.ngrams import estimate_language_model
from tagbench.usmt.phrases import merge_pairs, phrase_table, score_pairs
from tagbench.usmt.pretrained import with_pretrained_vectors
from tagbench.usmt.refinement import back_translate, combine_directions
from tagbench.usmt.system import System

MIN_SENTENCES = 50
MIN_REPEATED_WORDS = 10


def learn(
    source: Sequence[str],
    target: Sequence[str],
    *,
    seed: int,
    rounds: int = 2,
    embeddings: tuple[Path, Path] | None = None,
    tick: Tick = lambda: None,
) -> bytes:
    """A system for `translate`, as bytes, from sentences that need not translate each other.

    `rounds` is the number of rounds of back-translation. `embeddings` are files of pretrained word vectors for the
    source and the target. `tick` is called every few seconds at least, and may raise to cancel.
    A seed gives the same bytes on the same kind of processor.
    """
    random = np.random.default_rng(seed)
    source_language = _read(source, "source", random, tick)
    target_language = _read(target, "target", random, tick)

    source_file, target_file = (None, None) if embeddings is None else embeddings
    with threadpool_limits(1):  # Sums would otherwise depend on the number of threads.
        source_embeddings = _embed(source_language, source_file, random, tick)
        target_embeddings = _embed(target_language, target_file, random, tick)
        identical_words = same_spelling(source_language, target_language)
        induced = induce_pairs(source_embeddings, target_embeddings, identical_words, random, tick)

    source_model = estimate_language_model(source_language.text, len(source_language.words), tick)
    target_model = estimate_language_model(target_language.text, len(target_language.words), tick)

    scored = score_pairs(induced, tick)
    for number in range(rounds):
        reorder = number > 0  # The first table is too noisy to reorder with (Lample et al. 2018).
        forward = back_translate(source_language, target_language, scored, target_model, tick, reorder=reorder)
        flipped = scored.flipped()
        backward = back_translate(target_language, source_language, flipped, source_model, tick, reorder=reorder)
        counted = combine_directions(forward, backward.flipped())
        tick()
        scored = score_pairs(merge_pairs([induced, counted]), tick)

    system = System(
        source_words=source_language.words,
        target_forms=target_language.forms,
        capitalises=target_language.capitalises,
        table=phrase_table(scored),
        model=target_model,
    )
    return system.to_bytes()


def _read(sentences: Sequence[str], side: str, random: np.random.Generator, tick: Tick) -> Language:
    """One side's text as word numbers. Too little text is refused."""
    language = read_language(sentences, random, tick)
    counts = language.counts
    sentence_count = counts[EDGE] - 1
    repeated_words = count_repeated_words(counts)
    if sentence_count < MIN_SENTENCES or repeated_words < MIN_REPEATED_WORDS:
        raise UsageError(
            f"the {side} text has {sentence_count:,} distinct sentences and {repeated_words:,} repeated words, but "
            f"unsupervised translation cannot start with fewer than {MIN_SENTENCES} and {MIN_REPEATED_WORDS}: "
            "give it more monolingual text"
        )
    return language


def _embed(language: Language, pretrained: Path | None, random: np.random.Generator, tick: Tick) -> Embeddings:
    """One side's vectors: learned from its text, and then replaced by the pretrained ones if there is a file."""
    seed = int(random.integers(2**32))
    learned = embed(language, seed, tick)
    if pretrained is None:
        return learned
    return with_pretrained_vectors(pretrained, learned, language, tick)
