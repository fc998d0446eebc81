"""The base of the values that are stored and sent, and the hash that names them."""

import hashlib

from pydantic import BaseModel, ConfigDict

from tagpool.blobs import Digest, digests_in


class Frozen(BaseModel):
    """A validated value that cannot be changed, and that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class JobResult(Frozen):
    """What a job gives. Anything large is in the store of blobs, and is named here by its digest."""

    @property
    def blobs(self) -> set[Digest]:
        """The files without which the result is of no use."""
        return digests_in(self.model_dump(mode="json"))


def fingerprint(*parts: str) -> str:
    """A hash of some texts, as 32 hexadecimal digits."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
