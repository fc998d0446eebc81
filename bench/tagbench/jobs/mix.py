"""Adding synthetic pairs to a variant's training data."""

from tagbench.common.lines import tidy
from tagbench.common.values import JobResult
from tagbench.data.examples import Examples
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.tagging import encode_sources
from tagbench.data.text.vocabulary import SPECIALS, UNK, Sequences, Vocabulary
from tagbench.jobs.spans import read_span
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagbench.study.variants import SYNTHETIC, VARIANTS, Variant
from tagpool.blobs import Blobs, Digest

Heads = tuple[tuple[Digest, int], ...]  # So many first lines of each text, read as one.


class Mixed(JobResult):
    """Training data as token ids."""

    ids: Examples
    untagged: Digest | None  # The source without its tags, for tag dropout.


class Mix(Spec[Mixed]):
    """Cut and tag synthetic pairs as a variant has its real ones, and put them after those."""

    kind = "mix"
    verb = "mixing pairs for"
    version = 1
    result = Mixed

    real: Mixed
    sources: Heads
    targets: Heads  # One for each of `domains`.
    domains: tuple[str, ...]
    variant: str
    is_marked: bool  # Synthetic sources have a tag of their own.
    segmentation: Digest
    vocabulary: Digest
    tag_shares: tuple[tuple[str, int], ...] | None = None  # Deal out these domains' tags, in these proportions.

    def run(self, context: Context) -> Mixed:
        blobs, variant = context.blobs, VARIANTS[self.variant]
        segmentation = Segmentation.model_validate_json(blobs.read(self.segmentation))
        vocabulary = Vocabulary.model_validate_json(blobs.read(self.vocabulary))
        tags = variant.tags(self._domains_to_tag(), SYNTHETIC)

        sources = self._source_words(Segmenter(segmentation.source), blobs)
        source = _append(self.real.ids.source, encode_sources(variant, sources, tags, vocabulary.source), blobs)

        segmenter = Segmenter(segmentation.target)
        targets = variant.target_words([segmenter.split(line) for line in _read(self.targets, blobs)], tags)
        target = _append(self.real.ids.target, Sequences.encode(targets, vocabulary.target), blobs)

        untagged = None
        if self.real.untagged:
            no_tags = [None] * len(sources)
            ids = encode_sources(Variant(channel=variant.channel), sources, no_tags, vocabulary.source)
            untagged = _append(self.real.untagged, ids, blobs)
        return Mixed(ids=Examples(source=source, target=target), untagged=untagged)

    def _source_words(self, segmenter: Segmenter, blobs: Blobs) -> list[list[str]]:
        mark = [SYNTHETIC] if self.is_marked else []
        sentences = [segmenter.split(tidy(line)) for line in _read(self.sources, blobs)]
        # An empty translation keeps its place, so that every system has as many pairs.
        return [mark + (words or [SPECIALS[UNK]]) for words in sentences]

    def _domains_to_tag(self) -> list[str]:
        """A domain for each synthetic pair: its own, or any in the proportions of `tag_shares`."""
        domains = [name for name, (_, size) in zip(self.domains, self.targets, strict=True) for _ in range(size)]
        if not self.tag_shares:
            return domains
        names = [name for name, share in self.tag_shares for _ in range(share)]
        return [names[place * len(names) // len(domains)] for place in range(len(domains))]

    def assumed_result(self, make_digest: MakeDigest) -> Mixed:
        ids = Examples(source=make_digest("source"), target=make_digest("target"))
        return Mixed(ids=ids, untagged=make_digest("untagged") if self.real.untagged else None)


def _read(texts: Heads, blobs: Blobs) -> list[str]:
    return [line for text, size in texts for line in read_span((text, 0, size), blobs)]


def _append(real: Digest, synthetic: Sequences, blobs: Blobs) -> Digest:
    """Store the real sentences with the synthetic ones after them."""
    return blobs.write((Sequences.from_bytes(blobs.read(real)) + synthetic).to_bytes())
