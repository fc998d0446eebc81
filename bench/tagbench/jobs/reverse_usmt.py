"""Back-translating with an induced statistical translator."""

from tagbench.common.extras import require
from tagbench.common.lines import as_bytes
from tagbench.jobs.decode import Decoded
from tagbench.jobs.spans import Span, read_span
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagpool.blobs import Digest


class StatisticalReverse(Spec[Decoded]):
    """Translate raw text of the target language into the source language."""

    kind = "reverse-usmt"
    verb = "back-translating for"
    version = 1
    result = Decoded

    lines: Span
    system: Digest

    def run(self, context: Context) -> Decoded:
        require("usmt", "Unsupervised back-translation")
        from tagbench import usmt

        blobs = context.blobs
        translations = usmt.translate(blobs.read(self.system), read_span(self.lines, blobs), tick=context.tick)
        return Decoded(text=blobs.write(as_bytes(translations)), capped=0)

    def assumed_result(self, make_digest: MakeDigest) -> Decoded:
        return Decoded(text=make_digest("text"), capped=0)
