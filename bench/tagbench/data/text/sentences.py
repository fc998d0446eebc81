"""Splitting running text into sentences."""

import sentencex

from tagbench.common.languages import base_language
from tagbench.common.lines import tidy


def split_sentences(paragraph: str, language: str) -> list[str]:
    """By the abbreviations and rules of that language, or else of English."""
    sentences = sentencex.segment(base_language(language), tidy(paragraph))
    return [sentence for sentence in map(str.strip, sentences) if sentence]
