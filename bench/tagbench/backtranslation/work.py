"""What a worker does for the jobs that make synthetic pairs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tagbench.backtranslation.jobs import Heads, Induce, Induced, Mix, Mixed, NeuralReverse, Span, StatisticalReverse
from tagbench.engine.search import Searcher
from tagbench.errors import UsageError
from tagbench.extras import require
from tagbench.jobs import Decoded, Examples, Spec
from tagbench.lines import as_bytes, as_lines, tidy
from tagbench.study.options import Frozen
from tagbench.text.segmenter import Segmentation, Segmenter
from tagbench.text.variants import SYNTHETIC, VARIANTS, Variant
from tagbench.text.vocabulary import SPECIALS, UNK, Sequences, Vocabulary
from tagpool.blobs import Blobs, Digest

if TYPE_CHECKING:
    import torch

Tick = Callable[[], None]


def work(job: Spec[Any], blobs: Blobs, device: "torch.device", tick: Tick) -> Frozen:
    match job:
        case NeuralReverse():
            return _translate(job, blobs, device, tick)
        case Mix():
            return _mix(job, blobs)
    require("usmt", "Unsupervised back-translation")
    from tagbench.backtranslation import usmt

    if isinstance(job, StatisticalReverse):
        lines = usmt.translate(blobs.read(job.system), _span(job.lines, blobs), tick=tick)
        return Decoded(text=blobs.write(as_bytes(lines)), capped=0)
    assert isinstance(job, Induce)
    source, target = (
        [line for text in side for line in as_lines(blobs.read(text))] for side in (job.sources, job.targets)
    )
    embeddings = (blobs.path(job.embeddings.source), blobs.path(job.embeddings.target)) if job.embeddings else None
    try:
        system = usmt.learn(source, target, seed=job.seed, rounds=job.rounds, embeddings=embeddings, tick=tick)
    except UsageError as error:  # A blob's path would mean nothing to the user.
        message = str(error)
        for path, side in zip(embeddings or (), ("target", "source"), strict=False):
            message = message.replace(str(path), f"backtranslation.embeddings of the pair's {side}")
        raise UsageError(message) from None
    return Induced(system=blobs.write(system))


def _read(texts: Heads, blobs: Blobs) -> list[str]:
    return [line for digest, size in texts for line in as_lines(blobs.read(digest))[:size]]


def _span(span: Span, blobs: Blobs) -> list[str]:
    return as_lines(blobs.read(span[0]))[span[1] : span[2]]


def _translate(job: NeuralReverse, blobs: Blobs, device: "torch.device", tick: Tick) -> Decoded:
    segmenter = Segmenter(Segmentation.model_validate_json(blobs.read(job.segmentation)).target)
    vocabulary = Vocabulary.model_validate_json(blobs.read(job.network.vocabulary))
    source = Sequences.encode([*map(segmenter.split, _span(job.lines, blobs))], vocabulary.source)
    searcher = Searcher(job.network, vocabulary, blobs.path(job.weights), device)
    return searcher.decode(source, job.beam_size, job.max_length, blobs, tick)


def _in_proportion(shares: tuple[tuple[str, int], ...], size: int) -> list[str]:
    """A list of `size` names, in which each takes its share."""
    names = [name for name, share in shares for _ in range(share)]
    return [names[place * len(names) // size] for place in range(size)]


def _mix(job: Mix, blobs: Blobs) -> Mixed:
    segmentation = Segmentation.model_validate_json(blobs.read(job.segmentation))
    vocabulary, variant = Vocabulary.model_validate_json(blobs.read(job.vocabulary)), VARIANTS[job.variant]
    left, right = Segmenter(segmentation.source), Segmenter(segmentation.target)
    # An empty output keeps its place, so that every system has as many pairs.
    mark = [SYNTHETIC] if job.is_marked else []
    sources = [mark + (left.split(tidy(line)) or [SPECIALS[UNK]]) for line in _read(job.sources, blobs)]
    domains = [name for name, (_, size) in zip(job.domains, job.targets, strict=True) for _ in range(size)]
    if job.tag_shares:
        domains = _in_proportion(job.tag_shares, len(domains))
    tags = variant.tags(domains, SYNTHETIC)
    targets = variant.target_words([*map(right.split, _read(job.targets, blobs))], tags)

    def after(real: Digest, synthetic: Sequences) -> Digest:
        return blobs.write((Sequences.from_bytes(blobs.read(real)) + synthetic).to_bytes())

    untagged = Variant(channel=variant.channel).encode(sources, [None] * len(sources), vocabulary.source)
    return Mixed(
        ids=Examples(
            source=after(job.real.ids.source, variant.encode(sources, tags, vocabulary.source)),
            target=after(job.real.ids.target, Sequences.encode(targets, vocabulary.target)),
        ),
        untagged=job.real.untagged and after(job.real.untagged, untagged),
    )
