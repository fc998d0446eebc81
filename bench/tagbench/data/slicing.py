"""From a study to its slices by today's rules: where its corpora are, how much to cut from each, and the cache."""

from collections.abc import Collection, Mapping

from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus import cutting
from tagbench.data.corpus.formats import Format, Records, Table
from tagbench.data.corpus.reading import Corpora
from tagbench.data.corpus.slices import HELD_OUT, VERSION, Slices
from tagbench.data.corpus.sources import locate
from tagbench.data.corpus.unseen import TrainingText, cut_unseen
from tagbench.study.schema import SPLITS, Slice, Study


def locate_corpora(study: Study, progress: Progress) -> Corpora:
    """The files of every pair and domain, trained or unseen, and of the user's own held-out sets. None is read yet."""
    corpora: Corpora = {}
    for pair in study.pairs:
        for domain, corpus in (study.domains | study.unseen).items():
            for split in SPLITS:
                if place := getattr(corpus, split):
                    corpora[(pair, domain), split] = locate(place, pair, progress, corpus.columns)
    return corpora


def corpora_of(domains: Collection[str], corpora: Corpora) -> Corpora:
    """Those of the corpora that belong to these domains."""
    return {((pair, name), split): corpus for ((pair, name), split), corpus in corpora.items() if name in domains}


def slice_sizes(study: Study, domains: Collection[str]) -> Slice:
    """The study's `slice`, with a size for each split of each of these domains. An unseen one has only a test set.

    `train: all` stays as it is for trained domains, since only cutting tells those sizes.
    """
    takes_all = study.slice.takes_all and all(name in study.domains for name in domains)
    splits = HELD_OUT if takes_all else SPLITS
    sizes: dict[str, dict[str, int]] = {split: {} for split in splits}
    for split in splits:
        for name in domains:
            has_split = name in study.domains or split == "test"
            sizes[split][name] = study.slice.size(split, name) if has_split else 0
    return study.slice.model_copy(update=sizes)


def sizes_key(sizes: Slice) -> str:
    """The settings that decide the slices, for a key of the cache."""
    return sizes.model_dump_json(exclude={"monolingual"})


def corpus_contents(corpus: Format, cache: Cache) -> object:
    """The names and the bytes of a corpus's files, for a key of the cache."""
    return cache.contents(corpus.files, 2 if isinstance(corpus, Table) else 1)


def corpus_order(corpus: Format) -> object:
    """The order of columns that a corpus's name and the study give, for a key of the cache."""
    if isinstance(corpus, Table | Records):
        return corpus.order.columns, corpus.order.name_has_source_first
    return None


def trained_slices(corpora: Corpora, sizes: Slice, cache: Cache, progress: Progress) -> Slices:
    """The slices of the trained domains, whose corpora these are: from the cache, or else cut now."""
    return cache.get(
        Slices, _inputs(corpora, sizes, cache), lambda: cutting.cut_slices(corpora, sizes, cache.blobs, progress)
    )


def unseen_slices(
    name: str, corpora: Corpora, sizes: Slice, training: Mapping[str, TrainingText], cache: Cache, progress: Progress
) -> Slices:
    """The test sets of one unseen corpus, whose files these are: from the cache, or else made now."""
    inputs = [*_inputs(corpora, sizes, cache), training]
    return cache.get(Slices, inputs, lambda: cut_unseen(name, corpora, sizes, training, cache.blobs, progress))


def _inputs(corpora: Corpora, sizes: Slice, cache: Cache) -> list[object]:
    contents = [(place, corpus_contents(corpus, cache), corpus_order(corpus)) for place, corpus in corpora.items()]
    return [VERSION, sizes_key(sizes), contents]
