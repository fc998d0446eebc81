"""One language's text as an array of word numbers, and phrases packed into single numbers."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagbench.usmt import tokens
from tagbench.usmt.arrays import Ids, Indices, Tick

# The first two numbers of a vocabulary are reserved. Real words follow, the most frequent first.
EDGE = 0  # The boundary of a sentence. It also pads a phrase to MAX_LENGTH.
UNKNOWN = 1
RESERVED = ("<edge>", "<unknown>")
MAX_WORDS = 200_000  # In a vocabulary.
MAX_TOKENS = 20_000_000  # In a text. A longer one is sampled.
MAX_LENGTH = 3  # Of a phrase, in words.
BITS = 20  # For each word of a phrase's key.
SENTENCES_PER_TICK = 10_000


@dataclass(frozen=True)
class Language:
    """A monolingual text and its vocabulary."""

    words: list[str]  # The vocabulary, in lower case.
    forms: list[str]  # How each word is most often written inside a sentence, such as "EU" for "eu".
    text: Ids  # [tokens]: word numbers, with an EDGE at both ends and one between two sentences.
    capitalises: bool  # Whether most sentences start with a capital.

    @property
    def counts(self) -> Indices:
        """[words]: how often each word occurs."""
        return np.bincount(self.text, minlength=len(self.words))


def read_language(sentences: Sequence[str], random: np.random.Generator, tick: Tick) -> Language:
    """Tokenise sentences, and number their words.

    Repeated sentences are dropped, since they would pass for evidence. The rest are shuffled, so that any stretch of
    the text is a fair sample.
    """
    distinct = list(dict.fromkeys(sentences))
    forms, cased_text, capitalises = _number_forms(distinct, random, tick)
    word_counts, usual_forms = _merge_cases(forms, cased_text)
    words = list(RESERVED)
    words += [word for word, _ in word_counts.most_common(MAX_WORDS)]
    word_numbers = {word: number for number, word in enumerate(words)}
    word_of_form = np.array([word_numbers.get(form.lower(), UNKNOWN) for form in forms], dtype=np.int32)
    return Language(
        words=words,
        forms=[usual_forms.get(word, word) for word in words],
        text=word_of_form[cased_text],
        capitalises=capitalises,
    )


def _number_forms(sentences: Sequence[str], random: np.random.Generator, tick: Tick) -> tuple[list[str], Ids, bool]:
    """Read sentences in random order, up to MAX_TOKENS. A form is a token as it is written, with its case.

    Gives the forms, the text as their numbers, and whether most sentences start with a capital.
    """
    numbers = {RESERVED[EDGE]: EDGE}
    text = array("i", [EDGE])
    sentence_count = 0
    capitalised_count = 0
    for index in random.permutation(len(sentences)):
        sentence = sentences[index]
        for form in tokens.split(sentence):
            number = numbers.setdefault(form, len(numbers))
            text.append(number)
        text.append(EDGE)
        sentence_count += 1
        if tokens.is_capitalised(sentence):
            capitalised_count += 1
        if sentence_count % SENTENCES_PER_TICK == 0:
            tick()
        if len(text) >= MAX_TOKENS:
            break
    return list(numbers), np.array(text, dtype=np.int32), 2 * capitalised_count > sentence_count


def _merge_cases(forms: list[str], cased_text: Ids) -> tuple[Counter[str], dict[str, str]]:
    """For each word in lower case: its count in all forms, and its most frequent form inside a sentence."""
    counts = np.bincount(cased_text).tolist()
    follows_a_word = cased_text[:-1] != EDGE
    counts_inside = np.bincount(cased_text[1:][follows_a_word], minlength=len(forms)).tolist()
    most_frequent_first = sorted(range(EDGE + 1, len(forms)), key=lambda number: -counts_inside[number])
    word_counts: Counter[str] = Counter()
    usual_forms: dict[str, str] = {}
    for number in most_frequent_first:
        form = forms[number]
        word = form.lower()
        word_counts[word] += counts[number]
        if counts_inside[number] == 0 and form.istitle():
            form = word  # It was seen only at the start of a sentence, which explains the capital.
        usual_forms.setdefault(word, form)
    return word_counts, usual_forms


def same_spelling(source: Language, target: Language) -> Ids:
    """[source words]: the number of the target word that is spelled the same, or UNKNOWN."""
    numbers = {word: number for number, word in enumerate(target.words)}
    return np.array([numbers.get(word, UNKNOWN) for word in source.words], dtype=np.int32)


def phrase_keys(text: Ids, length: int) -> Indices:
    """[tokens]: the key of the phrase of `length` words at each position, or 0 if it has an edge or an unknown word.

    A key holds the words' numbers in BITS bits each. The first word is lowest, so a word's key is its own number.
    """
    padded = np.pad(text, (0, length))
    keys = np.zeros(len(text), dtype=np.int64)
    is_phrase = np.ones(len(text), dtype=bool)
    for offset in range(length):
        words = padded[offset : offset + len(text)]
        keys |= words.astype(np.int64) << (BITS * offset)
        is_phrase &= words > UNKNOWN
    return np.where(is_phrase, keys, 0)


def phrase_words(keys: Indices) -> Ids:
    """[keys, MAX_LENGTH]: the words of each phrase, padded with EDGE."""
    shifts = BITS * np.arange(MAX_LENGTH)
    lowest_word = 2**BITS - 1
    return np.array((keys[:, None] >> shifts) & lowest_word, dtype=np.int32)
