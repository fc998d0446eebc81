"""A study's slices: where its corpora are, and how much to cut from each."""

from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus import slices
from tagbench.data.corpus.formats import Format, Records, Table
from tagbench.data.corpus.slices import Slices
from tagbench.data.corpus.sources import locate
from tagbench.data.corpus.splits import Part
from tagbench.study.schema import SPLITS, Slice, Split, Study

Corpora = dict[tuple[Part, Split], Format]


def locate_corpora(study: Study, progress: Progress) -> Corpora:
    """The files of every pair and domain, and of the held-out sets that the user brings. None is read yet."""
    return {
        ((pair, domain), split): locate(place, pair, progress, corpus.columns)
        for pair in study.pairs
        for domain, corpus in (study.domains | study.unseen).items()
        for split in SPLITS
        if (place := getattr(corpus, split))
    }


def slice_sizes(study: Study) -> Slice:
    """The study's `slice`, with a size for each domain and split. An unseen domain has only a test set."""
    sizes = {
        str(split): {
            name: study.slice.size(split, name) if name in study.domains or split == "test" else 0
            for name in study.domains | study.unseen
        }
        for split in SPLITS
    }
    return study.slice.model_copy(update=sizes)


def corpus_contents(corpus: Format, cache: Cache) -> object:
    """The names and the bytes of a corpus's files, for a key of the cache."""
    return cache.contents(corpus.files, 2 if isinstance(corpus, Table) else 1)


def corpus_order(corpus: Format) -> object:
    """What else decides the rows of a corpus: the order that its name and the study give."""
    if isinstance(corpus, Table | Records):
        return corpus.order.columns, corpus.order.name_has_source_first
    return None


def slices_of(study: Study, corpora: Corpora, cache: Cache, progress: Progress) -> Slices:
    """The slices by today's rules: from the cache, or else cut now."""
    sizes = slice_sizes(study)
    contents = [(place, corpus_contents(corpus, cache), corpus_order(corpus)) for place, corpus in corpora.items()]
    return cache.get(
        Slices,
        [slices.VERSION, sizes.model_dump_json(exclude={"monolingual"}), contents],
        lambda: slices.cut_slices(corpora, sizes, cache.blobs, progress),
    )
