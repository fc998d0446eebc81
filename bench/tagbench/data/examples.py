"""Parallel text as two files in the store of blobs."""

from tagbench.common.values import Frozen
from tagpool.blobs import Digest


class Examples(Frozen):
    """A source and a target that are aligned sentence by sentence: as token ids, or as lines of text."""

    source: Digest
    target: Digest

    @property
    def reversed(self) -> "Examples":
        """The same pairs for the other direction."""
        return Examples(source=self.target, target=self.source)
