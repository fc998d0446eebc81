"""Telling a study's directory from its copies, so that only the original uses its blobs and experiment on a pool.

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
    last_serial: int  # Of its ledger. A directory with a lower one is a copy, even if it has the same inodes.


class Identity:
    """A directory's identity on one pool. Nothing in the directory changes before `save` is called."""

    def __init__(self, layout: Layout, ledger: Ledger, server: Server) -> None:
        self._layout = layout
        self._ledger = ledger
        self._server = server
        identities = layout.marker.read_text().split()[HEADER_WORDS:]
        self.earlier = identities[:-1]  # Those of the directories that this one was copied from.
        self.name = identities[-1]
        self._claim_on_server = self._find_or_make_claim()
        if self._claim_on_server is None:  # This is a copy.
            self.earlier.append(self.name)
            self.name = secrets.token_hex(12)
            self.owner = self._new_owner()
        else:
            self.owner = self._claim_on_server.owner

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
        if claim != self._claim_on_server:
            self._upload(claim)
            self._claim_on_server = claim

    def _find_or_make_claim(self) -> Claim | None:
        """This directory's claim to the identity in its `format` file, or None if it is a copy."""
        holders = self._claims().names()
        if not holders:
            return self._make_first_claim()
        if self._inodes() not in holders:
            return None
        claim = self._download()
        is_older_image = self._ledger.last_serial < claim.last_serial  # A restored disk image has the same inodes.
        return None if is_older_image else claim

    def _make_first_claim(self) -> Claim | None:
        """Claim an identity that no directory holds yet. Gives None if this directory is a copy after all."""
        # Release 0.1.0 filled stores without claiming them.
        if self._folder(self.name).names() and self._was_copied_after_training():
            return None
        claim = Claim(owner=self._new_owner(), last_serial=self._ledger.last_serial)
        self._upload(claim)
        # Two copies may be doing this at once. Each uploads before it lists, so at most one sees only its own claim.
        claims = self._claims()
        if claims.names() != {self._inodes()}:
            claims.delete(self._inodes())
            return None
        return claim

    def _was_copied_after_training(self) -> bool:
        """Whether every blob's file was created after the last epoch. In an original, the data is older than that."""
        results = [result for _, _, kind, result, _ in self._ledger.results() if kind == "train"]
        epoch_times = []
        for stored in (*results, *self._ledger.snapshots().values()):
            checkpoint = Checkpoint.model_validate(stored)
            epoch_times += [epoch.time for epoch in checkpoint.curve]
        file_times = [path.stat().st_ctime for path in self._layout.blobs.glob("*")]
        if not epoch_times or not file_times:
            return False
        return min(file_times) > max(epoch_times)

    def _inodes(self) -> str:
        """The inode numbers of the directory and of its `format` file, which name this directory's claim.

        Both are needed: a copy made of hard links has the same file, and the roots of all volumes have one number.
        """
        return f"{self._layout.root.stat().st_ino}-{self._layout.marker.stat().st_ino}"

    def _new_owner(self) -> Name:
        """A name for the coordinator, which no other directory or machine has."""
        return fingerprint(self.name, socket.gethostname(), str(self._layout.root.resolve()))

    def _folder(self, name: str) -> RemoteFolder:
        return RemoteFolder(self._server, name, scratch=self._layout.blobs)

    def _claims(self) -> RemoteFolder:
        """The server's folder of the claims to this identity."""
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
