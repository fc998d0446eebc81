"""Storing the chosen sets as files, and recording how far each held-out set overlaps with training."""

from collections.abc import Iterable, Mapping, Sequence

from tagbench.common.lines import as_bytes
from tagbench.data.corpus import overlap
from tagbench.data.corpus.index import Extent, Pairs, joined_keys, keys_of_lines, keys_of_pairs
from tagbench.data.corpus.reading import Selection
from tagbench.data.corpus.slices import Text
from tagbench.data.corpus.splits import Part, PartSplit
from tagbench.study.schema import SPLITS, Split
from tagpool.blobs import Blobs


def store_sets(selections: Mapping[PartSplit, Selection], blobs: Blobs) -> dict[Part, dict[Split, Text]]:
    """Store the three sets of each part. Held-out sets are measured against all training data of their pair."""
    parts = list(dict.fromkeys(part for part, _ in selections))
    texts: dict[Part, dict[Split, Text]] = {part: {"train": _store(selections[part, "train"], blobs)} for part in parts}
    for pair in dict.fromkeys(pair for pair, _ in parts):
        parts_of_pair = [part for part in parts if part[0] == pair]
        training = [sentences for part in parts_of_pair for sentences in selections[part, "train"].pairs]
        held_out = [(part, split) for part in parts_of_pair for split in SPLITS if split != "train"]
        stored = store_held_out([selections[each] for each in held_out], training, blobs)
        for (part, split), text in zip(held_out, stored, strict=True):
            texts[part][split] = text
    return texts


def store_held_out(
    selections: Sequence[Selection], training: Pairs, blobs: Blobs, further_training: Iterable[str] = ()
) -> list[Text]:
    """Store validation or test sets, each with its near-repeats of `training` and its leak.

    The sentences of `further_training`, in either language, count for the leak too.
    """
    sources = [[source for source, _ in selection.pairs] for selection in selections]
    near_repeats = overlap.near_repeats(sources, (source for source, _ in training))
    training_keys = joined_keys([keys_of_pairs(training), keys_of_lines(further_training)])
    texts = []
    for selection, lines in zip(selections, near_repeats, strict=True):
        leak = overlap.leak(selection.pairs, training_keys)
        measures = {"shards": selection.shards, "near_repeats": lines, "leak": leak}
        texts.append(_store(selection, blobs).model_copy(update=measures))
    return texts


def _store(selection: Selection, blobs: Blobs) -> Text:
    sources, targets = zip(*selection.pairs, strict=True)
    return Text(
        source=blobs.write(as_bytes(sources)),
        target=blobs.write(as_bytes(targets)),
        extent=Extent.of(sources, targets),
        own=selection.own,
    )
