"""The messages between workers and coordinators.

A broker may drop, repeat or reorder any of them. So a worker keeps saying how things stand, a coordinator
answers what it hears, and every message about a job names the attempt that it means.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter

MAX_BYTES = 2**20
REPORTS = "tagpool/reports"  # Every coordinator hears every worker, so a worker can serve several.

Json = dict[str, Any]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}$")]  # Safe in a topic.
Label = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", max_length=1000)]


def orders(worker: Name) -> str:
    return f"tagpool/workers/{worker}"


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Job(Value):
    id: Name
    kind: Name
    payload: Json = {}
    store: Name = "blobs"  # Where, on a pool's server, its blobs are.
    label: Label = ""
    priority: float = 0  # Higher goes first.
    needs: tuple[Name, ...] = ()  # Features that its worker must have.


class Profile(Value):
    """What a worker is."""

    name: Name  # New for each process.
    machine: Label  # What is to blame if all jobs crash there: a host, or one of its GPUs.
    version: Label
    device: Label = ""
    memory: int = 0
    features: tuple[Name, ...] = ()


class Lease(Value):
    """One attempt at one coordinator's job."""

    owner: Name
    job: Name
    attempt: int = Field(ge=0, lt=2**62)


class _Message(Value):
    protocol: Literal[1] = 1


class Heartbeat(_Message):
    """From a worker. Without a lease, it asks for work."""

    type: Literal["heartbeat"] = "heartbeat"
    worker: Profile
    lease: Lease | None = None
    progress: Json | None = None
    snapshot: Json | None = None  # From which another attempt could go on.
    waiting: Label = ""  # What holds its job up.
    leaving: bool = False


class Outcome(_Message):
    """From a worker, again and again until the lease is released. With no result or error, it hands back."""

    type: Literal["outcome"] = "outcome"
    worker: Name
    lease: Lease
    result: Json | None = None
    error: str | None = None
    out_of_memory: bool = False
    snapshot: Json | None = None
    seconds: float = Field(0, ge=0, allow_inf_nan=False)


class Offer(_Message):
    """To a worker, which takes it if it is free."""

    type: Literal["offer"] = "offer"
    lease: Lease
    job: Job
    snapshot: Json | None = None


class Release(_Message):
    """To a worker: this lease is over. It acknowledges an outcome, or ends an attempt."""

    type: Literal["release"] = "release"
    lease: Lease


class Refusal(_Message):
    """To a worker: why a coordinator gives it no work."""

    type: Literal["refusal"] = "refusal"
    reason: Label


Message = Heartbeat | Outcome | Offer | Release | Refusal
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])
