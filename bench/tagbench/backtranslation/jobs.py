"""The jobs that make synthetic pairs."""

from typing import Any

from tagbench.jobs import Decoded, Examples, Network, Spec
from tagbench.study.options import Frozen
from tagpool.blobs import Digest

Heads = tuple[tuple[Digest, int], ...]  # So many first lines of each text, read as one.
Span = tuple[Digest, int, int]  # A text, from one line up to another.


class Induced(Frozen):
    system: Digest

    @property
    def blobs(self) -> set[Digest]:
        return {self.system}


class Induce(Spec[Induced]):
    """Learn a statistical translator from monolingual text alone."""

    kind, verb = "induce", "inducing a translator for"
    version = 1
    result = Induced

    sources: tuple[Digest, ...]
    targets: tuple[Digest, ...]
    embeddings: Examples | None
    rounds: int
    seed: int


class NeuralReverse(Spec[Decoded]):
    """Translate raw target text with a reverse model."""

    kind, verb = "reverse-nmt", "back-translating for"
    version = 1
    result = Decoded

    lines: Span
    network: Network
    weights: Digest
    segmentation: Digest
    beam_size: int
    max_length: int


class StatisticalReverse(Spec[Decoded]):
    """Translate raw target text with an induced system."""

    kind, verb = "reverse-usmt", "back-translating for"
    version = 1
    result = Decoded

    lines: Span
    system: Digest


class Mixed(Frozen):
    ids: Examples
    untagged: Digest | None

    @property
    def blobs(self) -> set[Digest]:
        return {self.ids.source, self.ids.target, self.untagged or self.ids.source}


class Mix(Spec[Mixed]):
    """Put synthetic pairs after a variant's real ones."""

    kind, verb = "mix", "mixing pairs for"
    version = 1
    result = Mixed

    real: Mixed
    sources: Heads
    targets: Heads  # One for each domain.
    domains: tuple[str, ...]
    variant: str
    is_marked: bool  # Synthetic sources have a tag of their own.
    segmentation: Digest
    vocabulary: Digest
    tag_shares: tuple[tuple[str, int], ...] | None = None  # Deal out these domains' tags, in these proportions.


KINDS: tuple[type[Spec[Any]], ...] = (Induce, NeuralReverse, StatisticalReverse, Mix)
