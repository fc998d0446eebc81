"""Preparing a study's data: slices, subwords and each variant's token ids, each made once."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import TypeVar

from tagbench.corpus import slices
from tagbench.corpus.formats import Tsv
from tagbench.corpus.slices import DomainSlice, Slices
from tagbench.corpus.sources import locate
from tagbench.encoding import Encoding, encode_pair
from tagbench.files import write_file
from tagbench.jobs import Recipe, fingerprint
from tagbench.progress import Progress
from tagbench.study.options import Frozen
from tagbench.study.schema import SPLITS, Split, Study, languages
from tagbench.text.subwords import learn_codes
from tagpool.blobs import Blobs, Digest, digest_of, digests_in

VERSION = 1  # Raised whenever the same slices would give other token ids.

Made = TypeVar("Made", bound=Frozen)


class Codes(Frozen):
    digest: Digest


class PairData(Frozen):
    domains: dict[str, DomainSlice]
    unseen: dict[str, DomainSlice]  # With a test set only.
    encoding: Encoding

    def size(self, split: Split) -> int:
        return sum(domain.texts[split].size for domain in self.domains.values())

    def epoch_size(self, recipe: Recipe, domain: str | None) -> int:
        return recipe.epoch_size or (self.domains[domain].texts["train"].size if domain else self.size("train"))

    def lines(self, split: Split) -> dict[str, range]:
        """Where each domain lies in the pooled set."""
        ends = accumulate(domain.texts[split].size for domain in self.domains.values())
        return dict(zip(self.domains, starmap(range, pairwise([0, *ends])), strict=True))

    def near_repeats(self, split: Split) -> tuple[int, ...]:
        lines = self.lines(split)
        return tuple(lines[name][n] for name, domain in self.domains.items() for n in domain.texts[split].near_repeats)


class Data(Frozen):
    pairs: dict[str, PairData]
    sources: dict[str, Digest]  # The SHA-256 of each file read.


class _Cache:
    """Descriptions of what has been made, by a hash of what it was made from."""

    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self.folder, self.blobs = folder, blobs

    def get(self, kind: type[Made], inputs: Iterable[object], make: Callable[[], Made]) -> Made:
        path = self.folder / f"{fingerprint(kind.__name__, *map(str, inputs))}.json"
        if path.exists():
            made = kind.model_validate_json(path.read_bytes())
            if all(digest in self.blobs for digest in digests_in(made.model_dump())):
                return made
        made = make()
        write_file(path, made.model_dump_json().encode())
        return made


@contextmanager
def _without_collections() -> Iterator[None]:
    """The millions of token lists hold no cycles, but looking for some would take a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collections()
def prepare_data(study: Study, blobs: Blobs, cache_folder: Path, progress: Progress) -> Data:
    cache, named = _Cache(cache_folder, blobs), study.domains | study.unseen
    corpora = {
        ((pair, domain), split): locate(place, pair, progress)
        for pair in study.pairs
        for domain, corpus in named.items()
        for split in SPLITS
        if (place := getattr(corpus, split))
    }
    wanted = {
        split: {
            name: study.slice.size(split, name) if name in study.domains or split == "test" else 0 for name in named
        }
        for split in SPLITS
    }
    sizes = study.slice.model_copy(update={str(split): size for split, size in wanted.items()})
    progress("Hashing the corpora", None)
    paths = dict.fromkeys(file.path for corpus in corpora.values() for file in corpus.files)
    sources = {path: digest_of(path) for path in paths}
    # A file's name is part of its content: it can give a TSV's column order.
    contents = [
        (place, [(f.path.parts[-2 if isinstance(c, Tsv) else -1 :], sources[f.path]) for f in c.files])
        for place, c in corpora.items()
    ]
    cut = cache.get(
        Slices,
        [slices.VERSION, sizes.model_dump_json(), contents],
        lambda: slices.cut_slices(corpora, sizes, blobs, progress),
    )

    def pair_data(pair: str, parts: dict[str, DomainSlice]) -> PairData:
        def learn() -> Codes:
            progress(f"Learning {study.subwords.size:,} merges for {pair}", None)
            sentences = (line for text in training for side in text.read(blobs) for line in side)
            return Codes(digest=blobs.write(learn_codes(sentences, study.subwords.size).encode()))

        def encode() -> Encoding:
            progress(f"Segmenting {pair}", None)
            return encode_pair(domains, unseen, codes.digest, study.variants, blobs)

        domains, unseen = ({name: parts[name] for name in names} for names in (study.domains, study.unseen))
        training = [domain.texts["train"] for domain in domains.values()]
        codes = cache.get(Codes, [VERSION, study.subwords, [(t.source, t.target) for t in training]], learn)
        encoding = cache.get(Encoding, [VERSION, codes, domains, unseen, study.variants], encode)
        return PairData(domains=domains, unseen=unseen, encoding=encoding)

    pairs = {pair: pair_data(pair, domains) for pair, domains in cut.pairs.items()}
    return Data(pairs=pairs, sources={str(path): digest for path, digest in sources.items()})


def data_files(data: Data) -> dict[str, Digest]:
    """What the `data` folder shows, by path."""
    files = {}
    for pair, prepared in data.pairs.items():
        source, target = languages(pair)
        files[f"{pair}/bpe.codes"] = prepared.encoding.codes
        for split in SPLITS:
            parts = prepared.domains | prepared.unseen
            texts = {f"{split}.{name}": part.texts[split] for name, part in parts.items() if split in part.texts}
            corpora = {f"{name}/{split}": corpus[split].text for name, corpus in prepared.encoding.corpora.items()}
            for name, text in (texts | corpora).items():
                files |= {f"{pair}/{name}.{source}": text.source, f"{pair}/{name}.{target}": text.target}
    return files
