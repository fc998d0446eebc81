"""One language's text as numbers, and its frequent phrases."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagbench.usmt import tokens
from tagbench.usmt.arrays import Ids, Indices, Tick

EDGE, UNKNOWN = 0, 1  # Words follow, the most frequent first.
RESERVED = ("<edge>", "<unknown>")
MAX_WORDS = 200_000
MAX_TOKENS = 20_000_000
MAX_LENGTH = 3  # Of a phrase.
BITS = 20  # For each word of a phrase's key.


@dataclass(frozen=True)
class Language:
    words: list[str]  # In lower case.
    forms: list[str]  # How each word is most often written inside a sentence.
    text: Ids  # With an EDGE before and after each sentence, one between two.
    capitalises: bool  # Whether most sentences start with a capital.

    @property
    def counts(self) -> Indices:
        return np.bincount(self.text, minlength=len(self.words))


def read_language(sentences: Sequence[str], random: np.random.Generator, tick: Tick) -> Language:
    """Sentences are shuffled, so any stretch of the text is a sample. Repeats would pass for evidence, and go."""
    distinct = list(dict.fromkeys(sentences))
    numbers = {RESERVED[EDGE]: EDGE}
    text = array("i", [EDGE])
    capitals = read = 0
    for read, index in enumerate(random.permutation(len(distinct)), 1):
        text.extend([numbers.setdefault(token, len(numbers)) for token in tokens.split(distinct[index])])
        text.append(EDGE)
        capitals += tokens.is_capitalised(distinct[index])
        if not read % 10_000:
            tick()
        if len(text) >= MAX_TOKENS:
            break
    written = np.array(text, dtype=np.int32)
    anywhere = np.bincount(written).tolist()
    inside = np.bincount(written[1:][written[:-1] != EDGE], minlength=len(numbers)).tolist()
    counts: Counter[str] = Counter()
    forms: dict[str, str] = {}
    for form in sorted(list(numbers)[1:], key=lambda form: -inside[numbers[form]]):
        counts[form.lower()] += anywhere[numbers[form]]
        forms.setdefault(form.lower(), form if inside[numbers[form]] or not form.istitle() else form.lower())
    words = [*RESERVED, *(word for word, _ in counts.most_common(MAX_WORDS))]
    ranks = {word: rank for rank, word in enumerate(words)}
    renumbered = np.array([ranks.get(form.lower(), UNKNOWN) for form in numbers], dtype=np.int32)
    return Language(words, [forms.get(word, word) for word in words], renumbered[written], 2 * capitals > read)


def same_spelling(source: Language, target: Language) -> Ids:
    """The target's number for each source word."""
    numbers = {word: number for number, word in enumerate(target.words)}
    return np.array([numbers.get(word, UNKNOWN) for word in source.words], dtype=np.int32)


def phrase_keys(text: Ids, length: int) -> Indices:
    """The phrase that starts at each place as one number, or 0 if it has an edge or an unknown word.

    The first word is in the lowest bits, so a word's key is its own number.
    """
    padded = np.pad(text, (0, length))
    keys, whole = np.zeros(len(text), dtype=np.int64), np.ones(len(text), dtype=bool)
    for place in range(length):
        words = padded[place : place + len(text)]
        keys |= words.astype(np.int64) << BITS * place
        whole &= words > UNKNOWN
    return np.where(whole, keys, 0)


def phrase_words(keys: Indices) -> Ids:
    """[phrases, MAX_LENGTH], filled up with EDGE."""
    return np.array((keys[:, None] >> BITS * np.arange(MAX_LENGTH)) & (2**BITS - 1), dtype=np.int32)
