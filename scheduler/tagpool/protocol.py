"""The messages between workers and coordinators.

A coordinator hands out the jobs of one study, and a worker runs one job at a time, for any coordinator:

    worker       Heartbeat without a lease    "I am free."
    coordinator  Offer                        "Run this job, under this lease."
    worker       Heartbeat with the lease     "I am still running it."
    worker       Outcome                      "This is its result, or its error."
    coordinator  Release                      "That lease is over."

A broker may drop, repeat or reorder any of them. So a worker keeps repeating its state, a coordinator
answers what it hears, and every message about a job names the attempt that it means.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter

MAX_BYTES = 2**20  # Of one message.
# The topic on which workers send. Every coordinator hears every worker, so a worker can serve several.
REPORTS_TOPIC = "tagpool/reports"

Json = dict[str, Any]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}$")]  # Safe in a topic.
Label = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", max_length=1000)]  # Safe to print.


def worker_topic(worker: Name) -> str:
    """The topic on which coordinators send to this worker."""
    return f"tagpool/workers/{worker}"


class Value(BaseModel):
    """The base of validated, immutable data. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Job(Value):
    """A piece of work. The pool passes on its `kind` and `payload`, and only the worker's handler reads them."""

    id: Name
    kind: Name
    payload: Json = {}
    store: Name = "blobs"  # Where, on a pool's server, its blobs are.
    label: Label = ""  # What people see in logs.
    priority: float = 0  # Higher goes first.
    needs: tuple[Name, ...] = ()  # Features that its worker must have.


class Profile(Value):
    """How a worker describes itself to coordinators."""

    name: Name  # New for each process.
    machine: Label  # What is to blame if all jobs crash there: a host, or one of its GPUs.
    version: Label  # A coordinator gives work only to workers of its own version.
    device: Label = ""
    memory: int = 0  # Of the device.
    features: tuple[Name, ...] = ()  # What a job may need, such as "bf16".


class Lease(Value):
    """The name of one attempt at a job. The worker that holds it has the right to run that job."""

    owner: Name  # The coordinator.
    job: Name  # The job's id.
    attempt: int = Field(ge=0, lt=2**62)


class _Message(Value):
    protocol: Literal[1] = 1


class Heartbeat(_Message):
    """From a worker, at intervals: what it is running. Without a lease, it asks for work."""

    type: Literal["heartbeat"] = "heartbeat"
    worker: Profile
    lease: Lease | None = None
    progress: Json | None = None
    snapshot: Json | None = None  # From which another attempt could go on.
    waiting: Label = ""  # What holds its job up.
    leaving: bool = False  # It takes no further job.


class Outcome(_Message):
    """From a worker: how an attempt ended. It is repeated until the lease is released.

    With neither a result nor an error, the worker hands the job back unfinished.
    """

    type: Literal["outcome"] = "outcome"
    worker: Name
    lease: Lease
    result: Json | None = None
    error: str | None = None
    out_of_memory: bool = False
    snapshot: Json | None = None
    seconds: float = Field(0, ge=0, allow_inf_nan=False)


class Offer(_Message):
    """To a worker: a job to run, from the snapshot if there is one. A worker that is busy ignores it."""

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
