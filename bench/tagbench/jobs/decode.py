"""Translating token ids by beam search."""

from typing import Literal

from tagbench.common.lines import as_bytes
from tagbench.common.values import JobResult, unhashed_default
from tagbench.data.text.marks import join
from tagbench.data.text.vocabulary import Sequences
from tagbench.engine.recipe import Network
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagbench.study.options import DEFAULT_PENALTY, LengthPenalty
from tagpool.blobs import Digest


class Decoded(JobResult):
    """The translations of a text."""

    text: Digest  # Detokenised, with a line for each source.
    capped: int  # How many outputs reached the length cap.
    tags: Digest | None = None  # The tag that each output began with, if the model writes one.
    fell_back: bool = False  # It was decoded by the stock decoder in fp32, because the tuned one failed.

    @property
    def blobs(self) -> set[Digest]:
        return {self.text, self.tags} if self.tags else {self.text}


class Decode(Spec[Decoded]):
    """Translate a text that is stored as token ids."""

    kind = "decode"
    verb = "translating with"
    version = 1
    result = Decoded

    network: Network
    weights: Digest
    source: Digest
    beam_size: int
    max_length: int
    bans_tags: Literal[True] | None = None  # Set for a model that writes its tag. Release 0.1.0 let it write more.
    length_penalty: LengthPenalty = unhashed_default(DEFAULT_PENALTY)

    def run(self, context: Context) -> Decoded:
        source = Sequences.from_bytes(context.blobs.read(self.source))
        return decode(source, self.network, self.weights, self.beam_size, self.max_length, context, self.length_penalty)

    def assumed_result(self, make_digest: MakeDigest) -> Decoded:
        return Decoded(text=make_digest("text"), capped=0)


def decode(
    source: Sequences,
    network: Network,
    weights: Digest,
    beam_size: int,
    max_length: int,
    context: Context,
    penalty: LengthPenalty = DEFAULT_PENALTY,
) -> Decoded:
    """Translate sentences with a stored model, and store the translations."""
    from tagbench.engine.loading import load_architecture
    from tagbench.engine.search import Searcher

    blobs = context.blobs
    searcher = Searcher(load_architecture(network, weights, blobs, context.device), penalty)
    outputs = searcher.translate(source, beam_size, max_length, context.tick)
    tags = blobs.write(as_bytes(output.tag for output in outputs)) if network.channel == "target" else None
    return Decoded(
        text=blobs.write(as_bytes(join(output.tokens) for output in outputs)),
        capped=sum(output.is_capped for output in outputs),
        tags=tags,
        fell_back=searcher.fell_back,
    )
