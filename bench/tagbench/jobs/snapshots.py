"""How a training job reports its progress and saves its snapshots."""

from contextlib import suppress

from tagbench.engine.checkpoint import Checkpoint
from tagpool.blobs import Blobs, Digest, digests_in
from tagpool.errors import BlobError
from tagpool.store import RemoteBlobs, Unreachable
from tagpool.worker import Attempt

KEPT_SNAPSHOTS = 2  # On the server. The coordinator may not have heard of the newest one yet.


class AttemptMonitor:
    """An attempt, in the engine's types."""

    def __init__(self, attempt: Attempt, blobs: Blobs) -> None:
        self._attempt, self._blobs = attempt, blobs
        self._cached: set[Digest] = set()  # The files of the last snapshot.
        self._sent: list[set[Digest]] = []  # The files of each snapshot that is on the server, oldest first.
        self._uploaded: set[Digest] = set()  # The files that this attempt added to the server.
        if isinstance(blobs, RemoteBlobs):
            # The attempt that made this snapshot may only be cut off, and so may still delete its files.
            for digest in digests_in(attempt.snapshot):
                with suppress(BlobError):
                    blobs.path(digest)

    @property
    def wants_snapshot(self) -> bool:
        return self._attempt.wants_snapshot

    def report(self, progress: Checkpoint) -> None:
        self._attempt.report(progress.model_dump(mode="json"))

    def save(self, snapshot: Checkpoint) -> None:
        if isinstance(self._blobs, RemoteBlobs):
            try:
                self._send(snapshot, self._blobs)
            except Unreachable:  # Training need not wait: the snapshot before this one stands.
                self._attempt.save(None)
                return
        self._attempt.save(snapshot.model_dump(mode="json"))

    def _send(self, snapshot: Checkpoint, blobs: RemoteBlobs) -> None:
        """Upload a snapshot, and delete the old ones, since no coordinator may be there to do that."""
        for digest in self._cached - snapshot.blobs:
            blobs.uncache(digest)
        self._cached = snapshot.blobs
        self._uploaded |= snapshot.blobs - blobs.on_server
        blobs.upload(snapshot.blobs, wait_for_server=False)
        self._sent = [*self._sent, snapshot.blobs][-KEPT_SNAPSHOTS:]
        # A file that was on the server already stays: it may be the weights of a finished run.
        for digest in self._uploaded.difference(*self._sent):
            blobs.remove(digest)
            self._uploaded.remove(digest)
