"""The base of the values that are stored and sent, and the hash that names them."""

import hashlib
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

from tagpool.blobs import Digest, digests_in

Default = TypeVar("Default")


class Frozen(BaseModel):
    """A validated value that cannot be changed, and that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def unhashed_default(default: Default) -> Default:
    """The default of a field that is left out of the JSON, and so out of a job's id, for as long as it has that value.

    A field that is declared so can be added to a job without changing the id of any job that has been done.
    """
    return Field(default, exclude_if=lambda value: value == default)


class JobResult(Frozen):
    """What a job gives. Anything large is in the store of blobs, and is named here by its digest."""

    @property
    def blobs(self) -> set[Digest]:
        """The files without which the result is of no use."""
        return digests_in(self.model_dump(mode="json"))


def fingerprint(*parts: str) -> str:
    """A hash of some texts, as 32 hexadecimal digits."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
