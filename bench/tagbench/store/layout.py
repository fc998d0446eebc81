"""Where things are in a study directory, and who may write there."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tagbench.common.errors import UsageError
from tagbench.common.files import write_file

FORMAT = 2
SEGMENTATION = "segmentation.json"  # In an exported folder.


class Layout:
    """The paths in a study's directory. docs/using.md says what each holds."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.marker = self.root / "format"
        self.manifest = self.root / "study.json"
        self.record = self.root / "record.sqlite"
        self.ledger = self.root / "ledger.sqlite"
        self.status = self.root / "status.json"
        self.results = self.root / "results.csv"
        self.stop = self.root / "stop-requested"
        self.cancelled = self.root / "cancelled.txt"
        self.removed = self.root / "removed.json"
        self.lock = self.root / "lock"
        self.data = self.root / "data"
        self.outputs = self.root / "outputs"
        self.report = self.root / "report"
        self.mlflow = self.root / "mlflow"
        self.optuna = self.root / "optuna.sqlite"
        self.logs = self.root / "logs"
        self.blobs = self.root / "blobs"
        self.cache = self.root / "cache"

    def check_available(self) -> None:
        """Refuse a place that is no study, and where a study's files would replace someone else's."""
        if self.root.exists() and not self.root.is_dir():
            raise UsageError(f"{self.root} is a file: --out takes a directory")
        if self.marker.exists():
            self.check()
        elif taken := [path for path in self.own_paths if os.path.lexists(path)]:
            raise UsageError(f"{taken[0]} is in the way, and {self.root} is not a study: choose a new directory")

    def create(self) -> None:
        """Begin a study here, unless one is here already."""
        self.check_available()
        if not self.marker.exists():
            write_file(self.marker, f"tagbench study {FORMAT} {secrets.token_hex(12)}\n".encode())

    @property
    def own_paths(self) -> list[Path]:
        """The files and folders that tagbench writes here."""
        return [path for path in vars(self).values() if path != self.root]

    def check(self) -> None:
        """Refuse a directory that is no study, or one of a later version."""
        if self.format > FORMAT:
            raise UsageError(f"{self.root} has format {self.format}, and this tagbench reads {FORMAT}: upgrade it")

    @property
    def format(self) -> int:
        """The version of the directory's format."""
        marker = self.marker.read_bytes() if self.marker.is_file() else b""
        if match := re.match(rb"tagbench study (\d+)", marker):
            return int(match[1])
        if self.manifest.exists() and self.blobs.exists():
            raise UsageError(f"{self.marker} is missing or damaged: restore it from a copy of the study")
        raise UsageError(f"{self.root} is not a study directory: give the one that `run --out` made")

    def mark_as_current(self) -> None:
        """Put today's format in the `format` file. The file stays the same one, since a pool knows it by its inode."""
        with self.marker.open("r+b") as file:
            file.seek(len("tagbench study "))
            file.write(str(FORMAT).encode())

    @property
    def identity(self) -> str:
        """Tells this study from others on a pool, wherever its directory is moved."""
        return self.marker.read_text().split()[-1]

    def read_cancelled(self) -> set[str]:
        """The names of the runs that the user has given up."""
        try:
            return set(self.cancelled.read_text("utf-8").split())
        except FileNotFoundError:
            return set()
        except UnicodeDecodeError:
            raise UsageError(f"{self.cancelled} is damaged: delete it, and cancel those runs again") from None

    def write_cancelled(self, names: set[str]) -> None:
        write_file(self.cancelled, "".join(f"{name}\n" for name in sorted(names)).encode())

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the lock, without which nothing may change the record."""
        if self.is_read_only:
            raise UsageError(f"{self.root} is read-only: work on a copy of it")
        lock = FileLock(self.lock)
        try:
            lock.acquire(timeout=0.5)  # Long enough to outlast a look by `is_busy`.
        except Timeout:
            raise UsageError(f"another tagbench is working in {self.root}: see `tagbench status {self.root}`") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def is_read_only(self) -> bool:
        return not os.access(self.root, os.W_OK)

    @property
    def is_busy(self) -> bool:
        """Whether some process holds the lock. Looking needs no right to write."""
        try:
            with self.lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False
