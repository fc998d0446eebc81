"""Where things are in a study directory, and who may write there."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tagbench.errors import UsageError
from tagbench.files import write_file

FORMAT = 1
SEGMENTATION = "segmentation.json"  # In an exported folder.


class Layout:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.marker = self.root / "format"
        self.manifest = self.root / "study.json"
        self.ledger = self.root / "ledger.sqlite"
        self.status = self.root / "status.json"
        self.results = self.root / "results.csv"
        self.stop = self.root / "stop-requested"
        self.cancelled = self.root / "cancelled.txt"
        self.lock = self.root / "lock"
        self.data = self.root / "data"
        self.outputs = self.root / "outputs"
        self.report = self.root / "report"
        self.mlflow = self.root / "mlflow"
        self.optuna = self.root / "optuna.sqlite"
        self.logs = self.root / "logs"
        self.blobs = self.root / "blobs"
        self.cache = self.root / "cache"

    def create(self) -> None:
        """Begin a study here, unless one is here already or its files would replace someone else's."""
        if self.root.exists() and not self.root.is_dir():
            raise UsageError(f"{self.root} is a file: --out takes a directory")
        if not self.marker.exists():
            if taken := [path for path in vars(self).values() if path != self.root and path.exists()]:
                raise UsageError(f"{taken[0]} is in the way, and {self.root} is not a study: choose a new directory")
            self.root.mkdir(parents=True, exist_ok=True)
            write_file(self.marker, f"tagbench study {FORMAT} {secrets.token_hex(12)}\n".encode())
        self.check()

    def check(self) -> None:
        marker = self.marker.read_bytes() if self.marker.is_file() else b""
        if not (match := re.match(rb"tagbench study (\d+)", marker)):
            raise UsageError(f"{self.root} is not a study directory: give the one that `run --out` made")
        if int(match[1]) > FORMAT:
            raise UsageError(f"{self.root} has format {int(match[1])}, and this tagbench reads {FORMAT}: upgrade it")

    @property
    def identity(self) -> str:
        """Tells this study from others on a pool, wherever its directory is moved."""
        return self.marker.read_text().split()[-1]

    def read_cancelled(self) -> set[str]:
        """The names of the runs that the user has given up."""
        return set(self.cancelled.read_text("utf-8").split()) if self.cancelled.exists() else set()

    def write_cancelled(self, names: set[str]) -> None:
        write_file(self.cancelled, "".join(f"{name}\n" for name in sorted(names)).encode())

    @contextmanager
    def exclusive(self) -> Iterator[None]:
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
    def is_busy(self) -> bool:
        try:
            with FileLock(self.lock, blocking=False):
                return False
        except Timeout:
            return True
