"""The file `record.sqlite`: what a study has found, as JSON. `results` reads it into typed values.

The record is written from the plan, and is all that reports, translations and mirrors read. So it stays as it is
when a later version would plan the study otherwise.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tagpool.databases import connect_to_read

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    name TEXT PRIMARY KEY,
    position TEXT NOT NULL,  -- It sorts the runs as they are listed.
    status TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    jobs TEXT NOT NULL,
    revision INTEGER NOT NULL,  -- The number of the write that last changed it.
    run TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS changes ON runs (revision);
"""


class RunRow(NamedTuple):
    """A run as JSON, and beside it the little that `status` shows."""

    name: str
    position: str
    status: str
    epoch: int
    jobs: str  # A JSON list.
    run: str


class RecordWriter(closing["RecordWriter"]):
    """Writes a record, which it creates if there is none. Only the holder of the study's lock may have one."""

    def __init__(self, path: Path) -> None:
        super().__init__(self)
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def write(self, facts: Mapping[str, str], runs: Iterable[RunRow], removed: Iterable[str] | None) -> None:
        """Change facts and runs together, or not at all. If `removed` is None, these are all the runs there are."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            revision = _revision(self._db) + 1
            if removed is None:
                self._db.execute("DELETE FROM runs")
            else:
                self._db.executemany("DELETE FROM runs WHERE name = ?", [(name,) for name in removed])
            rows = ((*row[:-1], revision, row.run) for row in runs)
            self._db.executemany("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", [*facts.items(), ("revision", str(revision))])


class RecordReader:
    """A record as it stood at one moment, whatever is written meanwhile."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database

    @property
    def revision(self) -> int:
        """How many times the record has been written."""
        return _revision(self._db)

    def fact(self, name: str) -> str:
        """A value that holds for the whole study. A missing one raises `KeyError`."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        if row is None:
            raise KeyError(name)
        return str(row[0])

    def runs(self, since: int = 0) -> Iterator[str]:
        """The runs that have changed after revision `since`, in their order."""
        rows = self._db.execute("SELECT run FROM runs WHERE revision > ? ORDER BY position, name", (since,))
        return (run for (run,) in rows)

    def statuses(self) -> Iterator[tuple[str, str, int, list[str]]]:
        """Each run's name, status, epochs so far, and running and failed jobs."""
        rows = self._db.execute("SELECT name, status, epoch, jobs FROM runs ORDER BY position, name")
        return ((name, status, epoch, json.loads(jobs)) for name, status, epoch, jobs in rows)


class UnreadableRecord(Exception):
    """The record is missing, empty or damaged."""


@contextmanager
def read_record(path: Path) -> Iterator[RecordReader]:
    """Open a record. Whatever cannot be parsed while it is open counts as damage to it."""
    if not path.exists():
        raise UnreadableRecord
    try:
        with closing(connect_to_read(path)) as database:
            database.execute("BEGIN")
            yield RecordReader(database)
    except (sqlite3.DatabaseError, ValueError, KeyError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
            raise sqlite3.OperationalError(f"{path} cannot be opened: {error}") from None
        raise UnreadableRecord from error


_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")


def _revision(database: sqlite3.Connection) -> int:
    row = database.execute("SELECT value FROM facts WHERE name = 'revision'").fetchone()
    return int(row[0]) if row else 0
