"""Cutting the corpora of a study's trained domains into training, validation and test sets."""

from tagbench.common.errors import UsageError
from tagbench.common.progress import Progress
from tagbench.data.corpus import overlap
from tagbench.data.corpus.directions import assumed_first_pair, check_directions
from tagbench.data.corpus.index import key, keys_of_pairs
from tagbench.data.corpus.reading import Corpora, IndexedCorpus, Selection, own_selection, read_whole
from tagbench.data.corpus.slices import VERSION, DomainSlice, Slices
from tagbench.data.corpus.splits import PartSplit, Splitter, draw_splits
from tagbench.data.corpus.storing import store_sets
from tagbench.study.schema import SPLITS, Slice
from tagpool.blobs import Blobs


def cut_slices(corpora: Corpora, sizes: Slice, blobs: Blobs, progress: Progress) -> Slices:
    """Clean and index each corpus, draw the sets that the user does not bring, and store all sets."""
    check_directions(corpora.values())
    selections = _read_own_sets(corpora)
    indexed = {
        part: IndexedCorpus(part, corpus, sizes, progress)
        for (part, split), corpus in corpora.items()
        if split == "train"
    }
    splitter = Splitter({part: corpus.index for part, corpus in indexed.items()}, sizes)
    own_keys = {place: keys_of_pairs(selection.pairs) for place, selection in selections.items()}
    chosen = draw_splits(splitter, own_keys, sizes)
    for part, corpus in indexed.items():
        rows = {split: chosen[part, split] for split in SPLITS if (part, split) in chosen}
        for split, selection in corpus.select(rows, splitter.shards[part]).items():
            selections[part, split] = selection

    progress("Measuring overlap", None)
    texts = store_sets(selections, blobs)
    pairs: dict[str, dict[str, DomainSlice]] = {}
    for part, index in splitter.indexes.items():
        pair, domain = part
        pairs.setdefault(pair, {})[domain] = DomainSlice(
            texts=texts[part],
            cleaning=index.cleaning,
            original=index.original,
            by_document=splitter.shards[part].are_documents,
            random_leak=overlap.leak_of_random_split(index, texts[part]["train"].size, texts[part]["test"].size),
            first_pair=assumed_first_pair(corpus for (owner, _), corpus in corpora.items() if owner == part),
            version=VERSION,
        )
    return Slices(pairs=pairs)


def _read_own_sets(corpora: Corpora) -> dict[PartSplit, Selection]:
    """The user's own validation and test sets.

    Validation loses the pairs that have a side in a test set, or models would be chosen on test sentences.
    """
    own = {(part, split): read_whole(corpus) for (part, split), corpus in corpora.items() if split != "train"}
    test_keys = set()
    for (_, split), pairs in own.items():
        if split == "test":
            test_keys.update(keys_of_pairs(pairs).ravel().tolist())

    selections: dict[PartSplit, Selection] = {}
    for (part, split), pairs in own.items():
        if split == "valid":
            pairs = [pair for pair in pairs if test_keys.isdisjoint(map(key, pair))]
        if not pairs:
            file = corpora[part, split].files[0]
            raise UsageError(f"every pair of {file} is also in a test set: validate on other text")
        selections[part, split] = own_selection(pairs)
    return selections
