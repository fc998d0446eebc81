"""A stand-in for a pair's prepared data, so that a study can be planned before any corpus is read."""

import hashlib
from typing import Any, TypeVar, cast

from tagbench.common.values import Frozen
from tagbench.data.corpus.index import Extent
from tagbench.data.corpus.monolingual import Sample, Supplement
from tagbench.data.corpus.slices import DomainSlice, Text
from tagbench.data.encoding import NO_TAG, PREDICTED, Corpus, Encoding, Probes
from tagbench.data.examples import Examples
from tagbench.data.prepared import PairData
from tagbench.study.schema import SPLITS, Split, Study
from tagbench.study.variants import BASELINE, VARIANTS, tag
from tagbench.sweep.sizes import likely_vocabulary
from tagpool.blobs import Digest

Part = TypeVar("Part", bound=Frozen)


def assumed_digest(*names: str) -> Digest:
    """A digest with no file behind it, which differs wherever the names do."""
    return hashlib.sha256("\0".join(names).encode()).hexdigest()


def assumed_data(study: Study) -> PairData:
    """Data of the study's sizes, with a digest of its own for each file that would differ from the others."""
    return _partly(
        PairData,
        domains={name: _slice(study, name, SPLITS) for name in study.domains},
        unseen={name: _slice(study, name, ("test",)) for name in study.unseen},
        pooled={split: _examples("text", split) for split in SPLITS[1:]},
        encodings={name: _encoding(study, name) for name in {cell.encoding for cell in study.cells}},
        supplements={name: _supplement(name) for name in study.domains},
        embeddings=None,
        stopwords=None,
    )


def _partly(kind: type[Part], **fields: Any) -> Part:
    """A value with only the fields that the planner reads."""
    return cast("Part", kind.model_construct(**fields))


def _examples(*names: str) -> Examples:
    return Examples(source=assumed_digest(*names, "source"), target=assumed_digest(*names, "target"))


def _slice(study: Study, domain: str, splits: tuple[Split, ...]) -> DomainSlice:
    sizes = {split: study.slice.size(split, domain) for split in splits}
    texts = {split: _partly(Text, extent=_partly(Extent, sentences=size)) for split, size in sizes.items()}
    return _partly(DomainSlice, texts=texts)


def _supplement(domain: str) -> Supplement:
    def sample(*kinds: str) -> Sample:
        return _partly(Sample, sides=tuple(assumed_digest(domain, kind) for kind in kinds))

    return Supplement(source=sample("source"), target=sample("target"), synthetic=sample("left", "right"))


def _encoding(study: Study, name: str) -> Encoding:
    def corpus(variant: str, split: Split) -> Corpus:
        untagged = (
            assumed_digest(name, variant, "untagged")
            if VARIANTS[variant].has_tags and VARIANTS[variant].channel != "target"
            else None
        )
        return _partly(Corpus, ids=_examples(name, variant, split), untagged=untagged)

    vocabulary = likely_vocabulary(next(cell for cell in study.cells if cell.encoding == name))
    probes = [*map(tag, study.domains), PREDICTED, NO_TAG]
    sources = {
        variant: {probe: assumed_digest(name, variant, probe) for probe in probes}
        for variant in study.variants
        if VARIANTS[variant].knows_domain
    }
    if study.unseen:
        sources[BASELINE] = {NO_TAG: assumed_digest(name, BASELINE, NO_TAG)}
    return _partly(
        Encoding,
        segmentation=assumed_digest(name, "segmentation"),
        vocabulary=assumed_digest(name, "vocabulary"),
        reverse_vocabulary=assumed_digest(name, "reverse vocabulary"),
        vocabulary_sizes=(vocabulary.source, vocabulary.target),
        corpora={
            variant: {split: corpus(variant, split) for split in SPLITS} for variant in (BASELINE, *study.searched)
        },
        by_domain={
            domain: {split: _examples(name, "domain", domain, split) for split in SPLITS} for domain in study.domains
        },
        draws=None,
        probes=_partly(Probes, sources=sources, references=assumed_digest("references")),
        longest=(1, 1),
    )
