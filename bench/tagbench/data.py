"""Preparing a study's data: slices, subwords and each variant's token ids, each made once."""

from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import TypeVar

from tagbench.corpus import slices
from tagbench.corpus.lines import as_bytes
from tagbench.corpus.slices import DomainSlice, Slices
from tagbench.corpus.sources import locate
from tagbench.files import write_file
from tagbench.jobs import Examples, fingerprint
from tagbench.progress import Progress
from tagbench.study.options import Frozen
from tagbench.study.schema import SPLITS, Split, Study, languages
from tagbench.text.subwords import Segmenter, learn_codes
from tagbench.text.variants import VARIANTS, tag
from tagbench.text.vocabulary import Sequences, Vocabulary
from tagpool.blobs import Blobs, Digest, digest_of, digests_in

VERSION = 1  # Raised whenever the same slices would give other token ids.

Made = TypeVar("Made", bound=Frozen)


class Codes(Frozen):
    digest: Digest


class Corpus(Frozen):
    """One split of one variant, with the domains one after another."""

    ids: Examples
    text: Examples  # The same as subwords, for other tools.


class Encoding(Frozen):
    """A pair's slices as its models read them."""

    codes: Digest
    vocabulary: Digest
    vocabulary_sizes: tuple[int, int]
    corpora: dict[str, dict[Split, Corpus]]  # By variant.
    references: dict[Split, Digest]
    longest_target: int  # Of training and validation, in tokens.


class PairData(Frozen):
    domains: dict[str, DomainSlice]
    encoding: Encoding

    def size(self, split: Split) -> int:
        return sum(domain.texts[split].size for domain in self.domains.values())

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


def prepare_data(study: Study, blobs: Blobs, cache_folder: Path, progress: Progress) -> Data:
    cache = _Cache(cache_folder, blobs)
    corpora = {
        ((pair, domain), split): locate(place, pair, progress)
        for pair in study.pairs
        for domain, corpus in study.domains.items()
        for split in SPLITS
        if (place := getattr(corpus, split))
    }
    progress("Hashing the corpora", None)
    paths = dict.fromkeys(file.path for corpus in corpora.values() for file in corpus.files)
    sources = {path: digest_of(path) for path in paths}
    # A file's name is part of its content: it can give a TSV's column order.
    contents = [(place, [(f.path.name, sources[f.path]) for f in c.files]) for place, c in corpora.items()]
    cut = cache.get(
        Slices,
        [slices.VERSION, study.slice.model_dump_json(), contents],
        lambda: slices.cut_slices(corpora, study.slice, blobs, progress),
    )

    def pair_data(pair: str, domains: dict[str, DomainSlice]) -> PairData:
        def learn() -> Codes:
            progress(f"Learning {study.subwords.size:,} merges for {pair}", None)
            sentences = (line for text in training for side in text.read(blobs) for line in side)
            return Codes(digest=blobs.write(learn_codes(sentences, study.subwords.size).encode()))

        def encode() -> Encoding:
            progress(f"Segmenting {pair}", None)
            return _encode(domains, codes.digest, study.variants, blobs)

        training = [domain.texts["train"] for domain in domains.values()]
        codes = cache.get(Codes, [VERSION, study.subwords, [(t.source, t.target) for t in training]], learn)
        encoding = cache.get(Encoding, [VERSION, codes, domains, study.variants], encode)
        return PairData(domains=domains, encoding=encoding)

    pairs = {pair: pair_data(pair, domains) for pair, domains in cut.pairs.items()}
    return Data(pairs=pairs, sources={str(path): digest for path, digest in sources.items()})


def _encode(domains: dict[str, DomainSlice], codes: Digest, variants: Iterable[str], blobs: Blobs) -> Encoding:
    segmenter = Segmenter(blobs.read(codes).decode())
    sources: dict[Split, list[tuple[list[str], str]]] = {split: [] for split in SPLITS}
    references: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for name, domain in domains.items():
        for split, text in domain.texts.items():
            source, target = text.read(blobs)
            sources[split] += [(segmenter.split(line), name) for line in source]
            references[split] += target
    targets = {split: [segmenter.split(line) for line in lines] for split, lines in references.items()}
    vocabulary = Vocabulary.count((s for s, _ in sources["train"]), targets["train"], [*map(tag, domains)])

    def store(sentences: list[list[str]], tokens: tuple[str, ...]) -> tuple[Digest, Digest]:
        ids = blobs.write(Sequences.encode(sentences, tokens).to_bytes())
        return ids, blobs.write(as_bytes(map(" ".join, sentences)))

    corpora: dict[str, dict[Split, Corpus]] = {variant: {} for variant in variants}
    for split in SPLITS:
        target_ids, target_text = store(targets[split], vocabulary.target)
        for variant, corpus in corpora.items():
            ids, words = store([VARIANTS[variant](*source) for source in sources[split]], vocabulary.source)
            corpus[split] = Corpus(
                ids=Examples(source=ids, target=target_ids), text=Examples(source=words, target=target_text)
            )
    return Encoding(
        codes=codes,
        vocabulary=blobs.write(vocabulary.model_dump_json().encode()),
        vocabulary_sizes=(len(vocabulary.source), len(vocabulary.target)),
        corpora=corpora,
        references={split: blobs.write(as_bytes(references[split])) for split in SPLITS[1:]},
        longest_target=max(map(len, targets["train"] + targets["valid"])),
    )


def data_files(data: Data) -> dict[str, Digest]:
    """What the `data` folder shows, by path."""
    files = {}
    for pair, prepared in data.pairs.items():
        source, target = languages(pair)
        files[f"{pair}/bpe.codes"] = prepared.encoding.codes
        for split in SPLITS:
            texts = {f"{split}.{name}": domain.texts[split] for name, domain in prepared.domains.items()}
            corpora = {f"{name}/{split}": corpus[split].text for name, corpus in prepared.encoding.corpora.items()}
            for name, text in (texts | corpora).items():
                files |= {f"{pair}/{name}.{source}": text.source, f"{pair}/{name}.{target}": text.target}
    return files
