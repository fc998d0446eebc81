"""A user's word vectors, in the text format of word2vec and fastText, in place of the learned ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, tidy
from tagbench.usmt.arrays import Floats, Tick
from tagbench.usmt.embeddings import Embeddings
from tagbench.usmt.language import Language
from tagbench.usmt.tokens import GLUE

MIN_WORDS = 10
RIDGE = 0.01
_FORMAT = "give word2vec or fastText vectors as text, a word and its numbers on each line"


def _read(path: Path, wanted: set[str], tick: Tick) -> dict[str, Floats]:
    """Only the wanted words are parsed and kept. Files put frequent words first, so the first casing counts."""
    vectors: dict[str, Floats] = {}
    width = 0
    for number, line in enumerate(File(path).lines(), 1):
        if not number % 10_000:
            tick()
        word, _, numbers = line.removeprefix("\ufeff").rstrip().partition(" ")
        if number == 1 and word.isdecimal() and numbers.isdecimal():
            width = int(numbers)
        elif word or numbers:
            found = numbers.count(" ") + bool(numbers)
            width = width or found
            if found != width or found < 2:
                raise UsageError(f"{path}, line {number:,}: {found} numbers where {max(width, 2)} are due: {_FORMAT}")
            if (word := tidy(word).lower()) in wanted and word not in vectors:
                vectors[word] = _parse(numbers, f"{path}, line {number:,}")
    if len(vectors) < MIN_WORDS:
        raise UsageError(f"{path} has vectors for only {len(vectors)} words of its text: check its language")
    return vectors


def _parse(numbers: str, place: str) -> Floats:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(numbers.split(" "), dtype=np.float32)
    except ValueError as error:
        raise UsageError(f"{place}: {error}: {_FORMAT}") from None
    if not np.isfinite(vector).all():
        raise UsageError(f"{place}: a number is not finite: {_FORMAT}")
    return vector


def adopt(path: Path, learned: Embeddings, language: Language, tick: Tick) -> Embeddings:
    """Phrases, and words that the file lacks, are carried over by regression (à la carte: Khodak et al. 2018)."""
    words = [language.words[key].strip(GLUE) for key in learned.keys[: learned.words]]
    vectors = _read(path, set(words), tick)
    rows = [row for row, word in enumerate(words) if word in vectors]
    given = normalize(np.stack([vectors[words[row]] for row in rows]))
    weights = np.exp(learned.shares[rows, None] / 4)  # Frequent words have the surest contexts.
    axes = np.linalg.svd(weights * (given - given.mean(0)), full_matrices=False)[2]
    given = given @ axes.T
    own = normalize(learned.vectors)
    known = weights * own[rows]
    gram = known.T @ known
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean()
    fitted = own @ np.linalg.solve(gram, known.T @ (weights * given))
    fitted[rows] = given
    return replace(learned, vectors=fitted.astype(np.float32))
