"""Splitting running text into sentences."""

import sentencex

from tagbench.common.languages import base_language
from tagbench.common.lines import tidy


def split_sentences(paragraph: str, language: str) -> list[str]:
    """The sentences of a paragraph, by the abbreviations and rules of its language, or else by those of English."""
    sentences = sentencex.segment(base_language(language), tidy(paragraph))
    return [sentence for sentence in map(str.strip, sentences) if sentence]
