"""Using pretrained word vectors, in the text format of word2vec and fastText, in place of the learned ones."""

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

MIN_WORDS = 10  # That both the file and the text have.
MIN_DIMENSIONS = 2
RIDGE = 0.01  # Of the regression, as a share of the mean of its diagonal.
LINES_PER_TICK = 10_000
_FORMAT = "give word2vec or fastText vectors as text, a word and its numbers on each line"


def with_pretrained_vectors(path: Path, learned: Embeddings, language: Language, tick: Tick) -> Embeddings:
    """The `learned` embeddings, with the vectors of the file at `path` in place of their own.

    Phrases, and words that the file lacks, get the vector that a linear regression predicts from their learned one
    (à la carte embedding: Khodak et al. 2018).
    """
    word_keys = learned.keys[: learned.word_count]
    words = [language.words[key].strip(GLUE) for key in word_keys]
    file_vectors = _read_vectors(path, set(words), tick)
    rows = [row for row, word in enumerate(words) if word in file_vectors]
    pretrained = normalize(np.stack([file_vectors[words[row]] for row in rows]))  # [rows, the file's dimensions]
    weights = np.exp(learned.log_frequencies[rows, None] / 4)  # [rows, 1]: frequent words have the surest contexts.
    pretrained = _on_principal_axes(pretrained, weights)

    learned_vectors = normalize(learned.vectors)
    projection = _ridge_regression(weights * learned_vectors[rows], weights * pretrained)
    vectors = learned_vectors @ projection  # [words and phrases, pretrained dimensions]
    vectors[rows] = pretrained
    return replace(learned, vectors=vectors.astype(np.float32))


def _on_principal_axes(vectors: Floats, weights: Floats) -> Floats:
    """The vectors, rotated so that the axis of most variance is first, as it is in learned embeddings."""
    centred = vectors - vectors.mean(axis=0)
    _, _, axes = np.linalg.svd(weights * centred, full_matrices=False)
    return np.asarray(vectors @ axes.T)


def _ridge_regression(inputs: Floats, outputs: Floats) -> Floats:
    """[input dimensions, output dimensions]: the matrix that best turns each row of inputs into that of outputs."""
    gram = inputs.T @ inputs
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean()
    return np.asarray(np.linalg.solve(gram, inputs.T @ outputs))


def _read_vectors(path: Path, wanted: set[str], tick: Tick) -> dict[str, Floats]:
    """The file's vectors for the wanted words, which are in lower case. Of other words, only the length is checked.

    Files put frequent words first, so of "the" and "The", the one that comes first counts.
    """
    vectors: dict[str, Floats] = {}
    dimensions = 0  # Not known yet.
    for line_number, line in enumerate(File(path).lines(), start=1):
        if line_number % LINES_PER_TICK == 0:
            tick()
        text = line.removeprefix("\ufeff").rstrip()
        if not text:
            continue
        word, _, numbers = text.partition(" ")
        is_header = line_number == 1 and word.isdecimal() and numbers.isdecimal()  # The words and the dimensions.
        if is_header:
            dimensions = int(numbers)
            continue
        found = numbers.count(" ") + 1 if numbers else 0
        if dimensions == 0:
            dimensions = found
        if found != dimensions or found < MIN_DIMENSIONS:
            due = max(dimensions, MIN_DIMENSIONS)
            raise UsageError(f"{path}, line {line_number:,}: {found} numbers where {due} are due: {_FORMAT}")
        word = tidy(word).lower()
        if word in wanted and word not in vectors:
            vectors[word] = _parse_vector(numbers, f"{path}, line {line_number:,}")
    if len(vectors) < MIN_WORDS:
        raise UsageError(f"{path} has vectors for only {len(vectors)} words of its text: check its language")
    return vectors


def _parse_vector(numbers: str, place: str) -> Floats:
    """The numbers of one line. `place` names the line in an error."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(numbers.split(" "), dtype=np.float32)
    except ValueError as error:
        raise UsageError(f"{place}: {error}: {_FORMAT}") from None
    if not np.isfinite(vector).all():
        raise UsageError(f"{place}: a number is not finite: {_FORMAT}")
    return vector
