"""The one record of jobs, attempts and results, in SQLite. Other processes may read and steer it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tagpool.databases import connect_to_read
from tagpool.protocol import Job, Json

State = Literal["queued", "running", "done", "failed", "unwanted"]

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY,  -- A row is never deleted, so an attempt number is never used twice.
    job TEXT NOT NULL,
    priority REAL NOT NULL,
    state TEXT NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,
    worker TEXT,
    machine TEXT,
    progress TEXT,
    snapshot TEXT
);
CREATE INDEX IF NOT EXISTS queue ON jobs (state, priority DESC);
CREATE TABLE IF NOT EXISTS results (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE NOT NULL,
    kind TEXT NOT NULL,
    result TEXT NOT NULL,
    seconds REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS failures (
    id TEXT NOT NULL,
    machine TEXT NOT NULL,
    error TEXT NOT NULL,
    too_little_memory INTEGER NOT NULL,
    counts INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX IF NOT EXISTS failures_of_job ON failures (id);
"""


class Entry(NamedTuple):
    job: Job
    state: State
    attempt: int
    worker: str
    machine: str
    progress: Json | None
    snapshot: Json | None


class Failure(NamedTuple):
    id: str
    machine: str
    error: str
    too_little_memory: int  # The memory of the device that ran out of it, or 0.


class Ledger:
    def __init__(self, path: Path | str, *, only_to_read: bool = False) -> None:
        if only_to_read:
            self._db = connect_to_read(Path(path))
            return
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    @property
    def has_tables(self) -> bool:
        """False for an empty file, or another program's database."""
        names = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}
        return names >= {"jobs", "results", "failures"}

    @property
    def edition(self) -> int:
        """Changes whenever another process has written."""
        return int(self._db.execute("PRAGMA data_version").fetchone()[0])

    def _entries(self, condition: str, *values: Any) -> Iterator[Entry]:
        query = f"SELECT job, state, attempt, worker, machine, progress, snapshot FROM jobs WHERE {condition}"
        for job, state, attempt, worker, machine, *notes in self._db.execute(query, values):
            progress, snapshot = (note and json.loads(note) for note in notes)
            yield Entry(Job.model_validate_json(job), state, attempt, worker, machine, progress, snapshot)

    def entry(self, id: str) -> Entry | None:
        return next(self._entries("id = ?", id), None)

    def entries(self, state: State) -> Iterator[Entry]:
        """Highest priority first, and read only as far as they are used."""
        return self._entries("state = ? ORDER BY priority DESC, rowid", state)

    def ids(self, *states: State) -> dict[str, State]:
        return dict(self._db.execute(f"SELECT id, state FROM jobs WHERE state IN ({_marks(states)})", states))

    def results(self, after: int = 0) -> Iterator[tuple[int, str, str, Json, float]]:
        """The serial number, job id, kind, result and seconds of each result, in order of arrival."""
        rows = self._db.execute("SELECT * FROM results WHERE serial > ?", (after,))
        for serial, id, kind, result, seconds in rows:
            yield serial, id, kind, json.loads(result), seconds

    @property
    def last_serial(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(serial), 0) FROM results").fetchone()[0])

    def snapshots(self) -> dict[str, Json]:
        rows = self._db.execute("SELECT id, snapshot FROM jobs WHERE snapshot IS NOT NULL")
        return {id: json.loads(snapshot) for id, snapshot in rows}

    def drop_snapshots(self) -> None:
        """Those of jobs that are not wanted."""
        self._db.execute("UPDATE jobs SET snapshot = NULL WHERE state = 'unwanted'")

    def want(self, jobs: Iterable[Job]) -> None:
        """Make these the only open jobs. One that is done is run again, a failed one only if it has changed."""
        with self.transaction():
            before = self.ids("queued", "running", "failed")
            for job in jobs:
                state, old = before.pop(job.id, None), self.entry(job.id)
                if not (state and old) or old.job.payload != job.payload:
                    self.forgive(id=job.id)
                    state = "running" if state == "running" else "queued"
                if not old or (old.job, old.state) != (job, state):
                    self._db.execute(
                        """INSERT INTO jobs (id, job, priority, state) VALUES (?1, ?2, ?3, ?4)
                        ON CONFLICT (id) DO UPDATE SET job = ?2, priority = ?3, state = ?4""",
                        (job.id, job.model_dump_json(), job.priority, state),
                    )
            self.move(before, "unwanted")

    def move(self, ids: Iterable[str], state: State) -> None:
        self._db.executemany("UPDATE jobs SET state = ?, progress = NULL WHERE id = ?", [(state, i) for i in ids])

    def lease(self, id: str, worker: str, machine: str) -> None:
        self._db.execute(
            "UPDATE jobs SET state = 'running', attempt = attempt + 1, worker = ?, machine = ? WHERE id = ?",
            (worker, machine, id),
        )

    def note(self, id: str, progress: Json | None, snapshot: Json | None) -> None:
        self._db.execute(
            "UPDATE jobs SET progress = coalesce(?, progress), snapshot = coalesce(?, snapshot) WHERE id = ?",
            (progress and json.dumps(progress), snapshot and json.dumps(snapshot), id),
        )

    def finish(self, job: Job, result: Json, seconds: float) -> None:
        self._db.execute(
            "REPLACE INTO results VALUES (NULL, ?, ?, ?, ?)", (job.id, job.kind, json.dumps(result), seconds)
        )
        self._db.execute("UPDATE jobs SET state = 'done', progress = NULL, snapshot = NULL WHERE id = ?", (job.id,))

    def add_failure(self, failure: Failure) -> None:
        self._db.execute("INSERT INTO failures VALUES (?, ?, ?, ?, 1)", failure)

    def tries(self, id: str) -> list[Failure]:
        """The failures that count against a job."""
        rows = self._db.execute("SELECT * FROM failures WHERE id = ? AND counts", (id,))
        return [Failure(*row[:-1]) for row in rows]

    def failures(self) -> list[Failure]:
        """Every failure there has been, oldest first."""
        return [Failure(*row[:-1]) for row in self._db.execute("SELECT * FROM failures")]

    def forgive(self, *, id: str | None = None, machine: str | None = None) -> None:
        """Stop counting a job's failures, or those on a machine."""
        column, value = ("id", id) if id else ("machine", machine)
        self._db.execute(f"UPDATE failures SET counts = 0 WHERE {column} = ?", (value,))

    def retry(self, ids: Iterable[str]) -> None:
        with self.transaction():
            for id in ids:
                self.forgive(id=id)
                self.move([id], "queued")


def _marks(values: tuple[object, ...]) -> str:
    return ", ".join("?" * len(values))
