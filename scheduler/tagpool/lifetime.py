"""Child processes and temporary folders that end with this process, even when it is killed with SIGKILL.

A killed process cannot clean up, but the system closes its files. So a small shell waits for the end of a
pipe from this process, and cleans up when that comes.
"""

import fcntl
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

LOCK_FILE = "tagpool.lock"


def _run_at_exit(command: str, *arguments: str) -> subprocess.Popen[bytes]:
    """A shell that runs `command` once its input is closed. It leads a new process group."""
    script = f"trap '' HUP INT TERM; read -r line; {command}"
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "sh", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


@contextmanager
def process_group() -> Iterator[int]:
    """The id of a new process group, whose processes are killed when the block ends or this process dies."""
    with _run_at_exit("kill -s KILL 0") as shell:
        yield shell.pid


class TemporaryFolder(NamedTuple):
    """A folder, and the open files that keep it. A child process that inherits those keeps the folder too."""

    path: Path
    descriptors: tuple[int, ...]


@contextmanager
def temporary_folder(prefix: str) -> Iterator[TemporaryFolder]:
    """A folder in TMPDIR that is removed when the block ends or this process dies.

    A power cut, or a kill of every process at once, still leaves the folder. The next call removes it.
    """
    _remove_abandoned_folders(prefix)
    path = Path(tempfile.mkdtemp(prefix=prefix))
    with _run_at_exit('rm -rf -- "$1"', str(path)) as shell, (path / "new.lock").open("w") as lock:
        assert shell.stdin
        with suppress(OSError):  # On a file system without locks, the folder is never taken for abandoned.
            # Another process removes a folder whose LOCK_FILE is not locked. So the file is locked first,
            # and only then gets that name.
            fcntl.flock(lock, fcntl.LOCK_EX)
            (path / "new.lock").rename(path / LOCK_FILE)
        yield TemporaryFolder(path, (shell.stdin.fileno(), lock.fileno()))


def _remove_abandoned_folders(prefix: str) -> None:
    """Remove the folders of `temporary_folder` whose lock no process holds."""
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        # This fails for a folder that is in use, is another user's, or was not made by `temporary_folder`.
        with suppress(OSError), (folder / LOCK_FILE).open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
