"""How a command fails: its exit statuses, and the message for a failure of SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FAILED = 1  # Jobs have failed, or the machine or the pool is at fault.
MISUSED = 2  # There is a mistake in the command, the study or a corpus.
INTERRUPTED = 130  # By Ctrl-C.


@contextmanager
def explaining_sqlite_errors(directory: Path | None) -> Iterator[None]:
    """Turn a failure of SQLite into an `OSError` that names the study's directory, if there is one.

    SQLite's own messages, such as "disk I/O error", name no file.
    """
    try:
        yield
    except Exception as error:
        failure = _sqlite_failure(error)
        if failure is None:
            raise
        database = f"a database of the study in {directory}" if directory else "a database"
        raise OSError(
            f"SQLite cannot use {database}: {failure}. Check its disk's free space and the files' permissions"
        ) from None


def _sqlite_failure(error: BaseException | None) -> sqlite3.Error | None:
    """The failure of SQLite that this error is, or is caused by: MLflow and Optuna wrap it in errors of their own."""
    while error is not None:
        if isinstance(error, sqlite3.OperationalError):
            return error
        error = error.__cause__
    return None
