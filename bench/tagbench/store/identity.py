"""Which directory may use a study's store and experiment on a pool: the original, and none of its copies.

The last word of the `format` file is the study's identity, which names both. A copy has the same word at first.
So the pool's server keeps a claim for each identity, which is filed under the inode numbers of the directory that
holds it. Renaming a directory keeps those numbers, and copying it does not. A copy takes a new identity, and keeps
the earlier ones in its `format` file, to fetch its checkpoints from their stores.
"""

import io
import secrets
import socket

from pydantic import ValidationError

from tagbench.common.files import write_file
from tagbench.common.values import fingerprint
from tagbench.engine.checkpoint import Checkpoint
from tagbench.store.layout import Layout
from tagpool.ledger import Ledger
from tagpool.protocol import Name, Value
from tagpool.store import RemoteFolder, Server

HEADER_WORDS = 3  # `tagbench study 2`, which the identities follow.


class Claim(Value):
    """What the server knows of the directory that holds an identity."""

    owner: Name  # The coordinator's name in leases. It outlasts a move, so that running jobs go on.
    last_serial: int  # Of its ledger. A directory that is behind this is a copy, even one with the same inodes.


class Identity:
    """A directory's identity on one pool. Nothing in the directory changes before `save` is called."""

    def __init__(self, layout: Layout, ledger: Ledger, server: Server) -> None:
        self._layout, self._ledger, self._server = layout, ledger, server
        *self.earlier, self.name = layout.marker.read_text().split()[HEADER_WORDS:]
        self._saved = self._find_or_make_claim()
        if self._saved is None:
            self.earlier.append(self.name)
            self.name = secrets.token_hex(12)
        self.owner = self._saved.owner if self._saved else self._new_owner()

    @property
    def is_copy(self) -> bool:
        """Whether the store and the experiment that the `format` file names are another directory's."""
        return self._layout.identity != self.name

    def save(self) -> None:
        """Give a copy its new identity, and bring the claim up to date."""
        if self.is_copy:
            words = [*self._layout.marker.read_text().split(), self.name]
            write_file(self._layout.marker, f"{' '.join(words)}\n".encode())
        claim = Claim(owner=self.owner, last_serial=self._ledger.last_serial)
        if claim != self._saved:
            self._upload(claim)
            self._saved = claim

    def _find_or_make_claim(self) -> Claim | None:
        """This directory's claim to the identity in its `format` file, or None if it is a copy."""
        claims = self._claims()
        if holders := claims.names():
            claim = self._download() if self._inodes() in holders else None
            return claim if claim and claim.last_serial <= self._ledger.last_serial else None
        # Release 0.1.0 filled stores without claiming them.
        if self._folder(self.name).names() and self._was_copied_after_training():
            return None
        claim = Claim(owner=self._new_owner(), last_serial=self._ledger.last_serial)
        self._upload(claim)
        # Two copies may be doing this at once. Each writes before it looks, so at most one finds itself alone.
        if claims.names() != {self._inodes()}:
            claims.delete(self._inodes())
            return None
        return claim

    def _was_copied_after_training(self) -> bool:
        """Whether even the oldest blob came to its place after the last epoch. In an original, the data came first."""
        results = [result for _, _, kind, result, _ in self._ledger.results() if kind == "train"]
        checkpoints = map(Checkpoint.model_validate, [*results, *self._ledger.snapshots().values()])
        times = [epoch.time for checkpoint in checkpoints for epoch in checkpoint.curve]
        arrivals = [path.stat().st_ctime for path in self._layout.blobs.glob("*")]
        return bool(times and arrivals) and min(arrivals) > max(times)

    def _inodes(self) -> str:
        """Both are needed: a copy made of hard links shares the file's, and the roots of volumes share theirs."""
        return f"{self._layout.root.stat().st_ino}-{self._layout.marker.stat().st_ino}"

    def _new_owner(self) -> Name:
        return fingerprint(self.name, socket.gethostname(), str(self._layout.root.resolve()))

    def _folder(self, name: str) -> RemoteFolder:
        return RemoteFolder(self._server, name, scratch=self._layout.blobs)

    def _claims(self) -> RemoteFolder:
        return self._folder(f"claims/{self.name}")

    def _upload(self, claim: Claim) -> None:
        self._claims().upload(self._inodes(), claim.model_dump_json().encode())

    def _download(self) -> Claim:
        content = io.BytesIO()
        self._claims().download(self._inodes(), content)
        try:
            return Claim.model_validate_json(content.getvalue())
        except ValidationError:  # It is damaged, but its name still shows whose it is.
            return Claim(owner=self._new_owner(), last_serial=0)
