"""From two unrelated texts to a translator."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tagbench.backtranslation.usmt.arrays import Ids, Tick
from tagbench.backtranslation.usmt.embeddings import MIN_WORD_COUNT, Embeddings, embed
from tagbench.backtranslation.usmt.extraction import extract
from tagbench.backtranslation.usmt.induction import induce
from tagbench.backtranslation.usmt.language import BITS, EDGE, RESERVED, UNKNOWN, Language, read_language
from tagbench.backtranslation.usmt.mapping import find_dictionary, shared_space
from tagbench.backtranslation.usmt.ngrams import LanguageModel, estimate
from tagbench.backtranslation.usmt.phrases import Pairs, phrase_table, pooled, scored
from tagbench.backtranslation.usmt.pretrained import adopt, read_vectors
from tagbench.backtranslation.usmt.search import decode
from tagbench.backtranslation.usmt.system import System
from tagbench.errors import UsageError

MIN_SENTENCES = 50
MIN_WORDS = 10
SAMPLE = 1_000_000  # Tokens of each language that a round translates.
PRIOR = 1.0
DAMP = 1.0


def learn(
    source: Sequence[str],
    target: Sequence[str],
    *,
    seed: int,
    rounds: int = 2,
    embeddings: tuple[Path, Path] | None = None,
    tick: Tick = lambda: None,
) -> bytes:
    """A system for `translate`, from sentences that need not translate each other. `tick` may raise to cancel."""
    random = np.random.default_rng(seed)
    languages = _read(source, "source", random, tick), _read(target, "target", random, tick)
    with threadpool_limits(1):
        pairs = induced = _induce(*languages, embeddings, random, tick)
    models = [estimate(language.text, len(language.words), tick) for language in languages]
    for number in range(rounds):
        scores = scored(pairs, tick)
        forward = _back_translate(languages[0], languages[1], scores, models[1], number, tick)
        backward = _back_translate(languages[1], languages[0], pooled([scores.flipped()]), models[0], number, tick)
        pairs = _refined(induced, forward, backward.flipped())
    table = phrase_table(scored(pairs, tick))
    return System(languages[0].words, languages[1].forms, languages[1].capitalises, table, models[1]).to_bytes()


def _refined(induced, forward, backward):
    seen = pooled([forward, backward])
    seen = seen.where((seen.weights > 1) | ((seen.source | seen.target) >> BITS == 0))
    return pooled([induced, seen._replace(weights=seen.weights**DAMP / PRIOR)])


def _read(sentences: Sequence[str], side: str, random: np.random.Generator, tick: Tick) -> Language:
    language = read_language(sentences, random, tick)
    distinct, words = language.counts[EDGE] - 1, (language.counts[len(RESERVED) :] >= MIN_WORD_COUNT).sum()
    if distinct < MIN_SENTENCES or words < MIN_WORDS:
        raise UsageError(
            f"the {side} text has {distinct:,} distinct sentences and {words:,} repeated words, but unsupervised "
            f"translation cannot start with fewer than {MIN_SENTENCES} and {MIN_WORDS}: give it more monolingual text"
        )
    return language


def _same_spelling(source: Language, target: Language) -> Ids:
    """The target's number for each source word."""
    numbers = {word: number for number, word in enumerate(target.words)}
    return np.array([numbers.get(word, UNKNOWN) for word in source.words], dtype=np.int32)


def _induce(
    source: Language, target: Language, files: tuple[Path, Path] | None, random: np.random.Generator, tick: Tick
) -> Pairs:
    seed = int(random.integers(2**32))
    left, right = embed(source, seed, tick), embed(target, seed, tick)
    if files:
        left = adopt(left, source, read_vectors(files[0], source, tick))
        right = adopt(right, target, read_vectors(files[1], target, tick))
    same = _same_spelling(source, target).astype(np.int64)
    words = np.flatnonzero(same > UNKNOWN)
    alike = np.column_stack([words, same[words]]) - len(RESERVED)
    dictionary = find_dictionary(left, right, alike[(alike < (left.words, right.words)).all(1)], random, tick)
    spelled = Pairs(words, same[words], np.ones(len(words), np.float32))
    return induce(left, right, *shared_space(left, right, dictionary, tick), spelled, tick)


def _back_translate(
    source: Language, target: Language, scores: Pairs, model: LanguageModel, number: int, tick: Tick
) -> Pairs:
    text = source.text[: np.flatnonzero(source.text[:SAMPLE] == EDGE)[-1] + 1]
    segments = decode(text, _same_spelling(source, target)[text], phrase_table(scores), model, tick, reorder=number > 0)
    return extract(text, segments, scores._replace(weights=np.exp(scores.weights)), tick)
