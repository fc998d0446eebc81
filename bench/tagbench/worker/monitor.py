"""How a training job reports its progress and saves its snapshots."""

from tagbench.jobs import Checkpoint
from tagpool.blobs import Blobs, Digest, digests_in
from tagpool.store import RemoteBlobs, Unreachable
from tagpool.worker import Attempt


class AttemptMonitor:
    """An attempt, in the engine's types."""

    def __init__(self, attempt: Attempt, blobs: Blobs) -> None:
        self._attempt, self._blobs = attempt, blobs
        self._given = digests_in(attempt.job.payload)
        self._cached: set[Digest] = set()
        self._sent: list[set[Digest]] = []

    @property
    def wants_snapshot(self) -> bool:
        return self._attempt.wants_snapshot

    def report(self, progress: Checkpoint) -> None:
        self._attempt.report(progress.model_dump(mode="json"))

    def save(self, snapshot: Checkpoint) -> None:
        if isinstance(self._blobs, RemoteBlobs):
            for digest in self._cached - snapshot.blobs:
                self._blobs.uncache(digest)
            self._cached = snapshot.blobs
            try:
                self._blobs.send(snapshot.blobs, patiently=False)
                # A coordinator deletes old snapshots, but none may be there. It may still know the last but one.
                self._sent.append(snapshot.blobs - self._given)
                while len(self._sent) > 2:
                    for digest in self._sent.pop(0) - self._sent[0] - self._sent[-1]:
                        self._blobs.remove(digest)
            except Unreachable:  # Training need not wait: the snapshot before this one stands.
                return self._attempt.save(None)
        return self._attempt.save(snapshot.model_dump(mode="json"))
