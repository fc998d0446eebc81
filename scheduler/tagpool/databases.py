"""Looking into SQLite files that may be damaged or read-only."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Open a database for reading. This never creates one, and needs no right to write."""
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        options = "mode=rw"  # A read-only connection would leave the files of its write-ahead log behind.
    elif Path(f"{path}-wal").exists():
        options = "mode=ro"
    else:
        options = "immutable=1"  # Otherwise SQLite would have to create that log.
    uri = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None)


def is_damaged(path: Path) -> bool:
    """Whether the file is there, and SQLite finds its structure broken."""
    if not path.exists():
        return False
    try:
        with closing(connect_to_read(path)) as database:
            verdict = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:  # A lock or a permission, which says nothing about the content.
        raise
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return True
    return bool(verdict != ("ok",))
