"""Parts of stored texts, as the jobs of back-translation read them."""

from tagbench.common.lines import as_lines
from tagpool.blobs import Blobs, Digest

Span = tuple[Digest, int, int]  # A text, from one line up to another.


def read_span(span: Span, blobs: Blobs) -> list[str]:
    text, start, stop = span
    return as_lines(blobs.read(text))[start:stop]
