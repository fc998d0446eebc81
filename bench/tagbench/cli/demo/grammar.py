"""A grammar of two invented languages and English.

The source sentences of all domains come from one distribution, so no sentence gives its domain away.
Some nouns mean a different thing in each domain, so only a model that is told the domain gets them right.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

DOMAINS = ("Finance", "Law", "Medicine")
SOURCES = ("qaa", "qab")  # ISO 639 keeps these codes for private use.

AMBIGUOUS = (
    ("account", "case", "patient"),
    ("fee", "fine", "dose"),
    ("audit", "trial", "test"),
    ("loan", "permit", "drug"),
    ("banker", "judge", "doctor"),
    ("invoice", "verdict", "diagnosis"),
)
PLAIN = ("report", "letter", "office", "group", "list", "plan", "result", "form", "visitor", "table")
ADJECTIVES = ("new", "old", "small", "large", "late", "final", "simple", "common")
VERBS = ("needs", "changes", "follows", "shows", "replaces", "delays", "confirms", "mentions")
PREPOSITIONS = ("with", "before", "after", "without")


class Word(NamedTuple):
    concept: str  # What the source word is made from.
    english: str


def _spell(concept: str, language: str) -> str:
    letters = random.Random(f"{language} {concept}")
    consonants, vowels = ("bdfgklmnrstw", "aeiouäö") if language == "qaa" else ("čdhjkmpřšvz", "aáeěiouy")
    return "".join(letters.choice(consonants) + letters.choice(vowels) for _ in range(3))


def sentence_pairs(domain: str, language: str, count: int) -> Iterator[tuple[str, str]]:
    """qaa keeps English order. qab has no articles, and puts adjectives after nouns and verbs last."""
    draw = random.Random(domain)  # Not by language, so both pairs share their English.

    def pick(words: tuple[str, ...]) -> list[Word]:
        word = draw.choice(words)
        return [Word(word, word)]

    def noun_phrase() -> tuple[list[Word], list[Word]]:
        senses = draw.choice(AMBIGUOUS)
        noun = [Word(senses[0], senses[DOMAINS.index(domain)])] if draw.random() < 0.5 else pick(PLAIN)
        adjective = pick(ADJECTIVES) if draw.random() < 0.6 else []
        return [Word("the", "the"), *adjective, *noun], noun + adjective

    for _ in range(count):
        (subject, qab_subject), verb, (thing, qab_thing) = noun_phrase(), pick(VERBS), noun_phrase()
        english, qab = subject + verb + thing, qab_subject + qab_thing
        if draw.random() < 0.5:
            preposition, (extra, qab_extra) = pick(PREPOSITIONS), noun_phrase()
            english, qab = english + preposition + extra, qab + qab_extra + preposition
        source = " ".join(_spell(word.concept, language) for word in (english if language == "qaa" else qab + verb))
        yield f"{source}.", f"{' '.join(word.english for word in english).capitalize()}."
