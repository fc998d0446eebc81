"""How long and how many a study's training sentences are likely to be, before its data is prepared."""

import itertools
from collections.abc import Iterator

from tagbench.common.progress import silent
from tagbench.data.corpus.directions import check_directions
from tagbench.data.corpus.formats import Format
from tagbench.data.corpus.slices import HELD_OUT
from tagbench.data.corpus.sources import locate
from tagbench.study.schema import SPLITS, Study

TOKENS_PER_WORD = 1.5
ASSUMED_WORDS = 22  # In a sentence of a corpus that is not downloaded yet.
ASSUMED_PAIRS = 100_000  # In such a corpus.


def _local_corpora(study: Study) -> Iterator[tuple[Format, bool]]:
    """The parallel corpora that need no download, each with whether it is trained on."""
    for pair in study.pairs:
        for name, corpus in (study.domains | study.unseen).items():
            for key in (*SPLITS, "synthetic"):
                place = getattr(corpus, key)
                if place and not place.startswith("opus:"):
                    yield locate(place, pair, silent, corpus.columns), key == "train" and name in study.domains


def sentence_tokens(study: Study) -> float:
    """A sentence's likely length, from the first lines of the corpora that are on this machine."""
    corpora = list(_local_corpora(study))
    check_directions(corpus for corpus, _ in corpora)
    words = [
        min(len(target.split()), study.slice.max_words)
        for corpus, is_trained_on in corpora
        if is_trained_on
        for _, target, _ in itertools.islice(corpus.rows(), 500)
    ]
    return TOKENS_PER_WORD * (sum(words) / len(words) if words else ASSUMED_WORDS)


def likely_train_sizes(study: Study, pair: str) -> dict[str, int]:
    """Each domain's training pairs. With `train: all` it is an upper bound, since cleaning has yet to drop some."""
    if not study.slice.takes_all:
        return {name: study.slice.size("train", name) for name in study.domains}
    sizes = {}
    for name, corpus in study.domains.items():
        if corpus.train.startswith("opus:"):
            rows = ASSUMED_PAIRS
        else:
            rows = sum(1 for _ in locate(corpus.train, pair, silent, corpus.columns).rows())
        held_out = sum(study.slice.size(split, name) for split in HELD_OUT if not getattr(corpus, split))
        sizes[name] = max(1, rows - held_out - study.slice.reserve_of(name))
    return sizes
