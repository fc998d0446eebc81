"""Source sentences as the token ids that a variant's models read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagbench.data.text.vocabulary import UNK, Sequences
from tagbench.study.variants import Tags, Variant


def encode_sources(variant: Variant, sentences: Sequence[list[str]], tags: Tags, tokens: Sequence[str]) -> Sequences:
    """The ids of the sentences, each with its tag: among its tokens, or beside them if the variant has a channel."""
    sequences = Sequences.encode(variant.source_words(sentences, tags), tokens)
    if not variant.channel:
        return sequences
    tag_ids = [tokens.index(tag) if tag else UNK for tag in tags]
    return replace(sequences, tags=np.array(tag_ids, np.int64))
