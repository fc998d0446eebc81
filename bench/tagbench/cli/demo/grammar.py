"""A grammar of two invented languages and English.

The source sentences of all domains come from one distribution, so no sentence gives its domain away.
Some nouns mean a different thing in each domain, so only a model that is told the domain gets them right.

qaa has the word order of English. qab has no articles, and puts adjectives after nouns, prepositions after their
noun phrases, and the verb last. The order of the random draws decides the text, so a change to it changes the corpora.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

DOMAINS = ("Finance", "Law", "Medicine")
SOURCES = ("qaa", "qab")  # ISO 639 keeps these codes for private use.

# Each row is one source noun, with its English translation in each of the domains.
AMBIGUOUS_NOUNS = (
    ("account", "case", "patient"),
    ("fee", "fine", "dose"),
    ("audit", "trial", "test"),
    ("loan", "permit", "drug"),
    ("banker", "judge", "doctor"),
    ("invoice", "verdict", "diagnosis"),
)
PLAIN_NOUNS = ("report", "letter", "office", "group", "list", "plan", "result", "form", "visitor", "table")
ADJECTIVES = ("new", "old", "small", "large", "late", "final", "simple", "common")
VERBS = ("needs", "changes", "follows", "shows", "replaces", "delays", "confirms", "mentions")
PREPOSITIONS = ("with", "before", "after", "without")

CONSONANTS = {"qaa": "bdfgklmnrstw", "qab": "čdhjkmpřšvz"}
VOWELS = {"qaa": "aeiouäö", "qab": "aáeěiouy"}
SYLLABLES = 3  # In each source word.


class Word(NamedTuple):
    """A word of a sentence, before it is spelt in a source language."""

    concept: str  # What the source word is made from. It is the same in all domains.
    english: str


class Phrase(NamedTuple):
    """A phrase or a sentence, in the two word orders."""

    english_order: list[Word]
    qab_order: list[Word]


def sentence_pairs(domain: str, language: str, count: int) -> Iterator[tuple[str, str]]:
    """`count` sentences in a source language, each with its English translation in this domain."""
    generator = random.Random(domain)  # Not seeded by the language, so both pairs share their English.
    for _ in range(count):
        sentence = _draw_sentence(generator, domain)
        source_words = sentence.english_order if language == "qaa" else sentence.qab_order
        source = " ".join(_spell(word.concept, language) for word in source_words)
        target = " ".join(word.english for word in sentence.english_order)
        yield f"{source}.", f"{target.capitalize()}."


def _draw_sentence(generator: random.Random, domain: str) -> Phrase:
    """A subject, a verb and an object, and in half of the sentences a prepositional phrase."""
    subject = _draw_noun_phrase(generator, domain)
    verb = _draw_word(generator, VERBS)
    direct_object = _draw_noun_phrase(generator, domain)
    english_order = [*subject.english_order, verb, *direct_object.english_order]
    qab_order = [*subject.qab_order, *direct_object.qab_order]
    if generator.random() < 0.5:
        preposition = _draw_word(generator, PREPOSITIONS)
        complement = _draw_noun_phrase(generator, domain)
        english_order += [preposition, *complement.english_order]
        qab_order += [*complement.qab_order, preposition]
    qab_order.append(verb)
    return Phrase(english_order, qab_order)


def _draw_noun_phrase(generator: random.Random, domain: str) -> Phrase:
    """A noun, which is ambiguous in half of the phrases, with its article and perhaps an adjective."""
    translations = generator.choice(AMBIGUOUS_NOUNS)
    if generator.random() < 0.5:
        noun = Word(concept=translations[0], english=translations[DOMAINS.index(domain)])
    else:
        noun = _draw_word(generator, PLAIN_NOUNS)
    adjectives = []
    if generator.random() < 0.6:
        adjectives.append(_draw_word(generator, ADJECTIVES))
    return Phrase(english_order=[Word("the", "the"), *adjectives, noun], qab_order=[noun, *adjectives])


def _draw_word(generator: random.Random, words: tuple[str, ...]) -> Word:
    """One of these words, which have the same translation in all domains."""
    word = generator.choice(words)
    return Word(concept=word, english=word)


def _spell(concept: str, language: str) -> str:
    """The source language's word for a concept: random syllables, which are the same at every call."""
    generator = random.Random(f"{language} {concept}")
    word = ""
    for _ in range(SYLLABLES):
        word += generator.choice(CONSONANTS[language])
        word += generator.choice(VOWELS[language])
    return word
