"""Back-translating with a neural model of the other direction."""

from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.engine.recipe import Network
from tagbench.jobs.decode import Decoded, decode
from tagbench.jobs.spans import Span, read_span
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagpool.blobs import Digest


class NeuralReverse(Spec[Decoded]):
    """Translate raw text of the target language into the source language."""

    kind = "reverse-nmt"
    verb = "back-translating for"
    version = 1
    result = Decoded

    lines: Span
    network: Network
    weights: Digest
    segmentation: Digest  # The pair's own, whose target side cuts these lines.
    beam_size: int
    max_length: int

    def run(self, context: Context) -> Decoded:
        blobs = context.blobs
        segmenter = Segmenter(Segmentation.model_validate_json(blobs.read(self.segmentation)).target)
        vocabulary = Vocabulary.model_validate_json(blobs.read(self.network.vocabulary))
        sentences = [segmenter.split(line) for line in read_span(self.lines, blobs)]
        source = Sequences.encode(sentences, vocabulary.source)
        return decode(source, self.network, self.weights, self.beam_size, self.max_length, context)

    def assumed_result(self, make_digest: MakeDigest) -> Decoded:
        return Decoded(text=make_digest("text"), capped=0)
