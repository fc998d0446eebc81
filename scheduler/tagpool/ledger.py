"""A coordinator's jobs, their attempts and their results, in SQLite. Other processes may read and steer it."""

import heapq
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tagpool.databases import connect_to_read
from tagpool.protocol import Job, Json

State = Literal["queued", "running", "done", "failed", "unwanted"]
OPEN: tuple[State, ...] = ("queued", "running", "failed")  # The states of a job whose result is still wanted.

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
CREATE INDEX IF NOT EXISTS begun ON jobs (id) WHERE snapshot IS NOT NULL;
CREATE INDEX IF NOT EXISTS queue_by_needs ON jobs (json_extract(job, '$.needs'), priority DESC) WHERE state = 'queued';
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
_NEEDS = "json_extract(job, '$.needs')"
_QUEUED_BY_NEEDS = f"jobs INDEXED BY queue_by_needs WHERE state = 'queued' AND {_NEEDS}"


class Entry(NamedTuple):
    """A job, and how its latest attempt stands."""

    job: Job
    state: State
    attempt: int
    worker: str
    machine: str
    progress: Json | None
    snapshot: Json | None


class Failure(NamedTuple):
    """An attempt that ended in an error."""

    id: str
    machine: str
    error: str
    too_little_memory: int  # The memory of the device that ran out of it, or 0.


class Ledger:
    """The database. It is created if it is not there, unless it is opened `only_to_read`."""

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
            progress, snapshot = (json.loads(note) if note else None for note in notes)
            yield Entry(Job.model_validate_json(job), state, attempt, worker, machine, progress, snapshot)

    def entry(self, id: str) -> Entry | None:
        return next(self._entries("id = ?", id), None)

    def entries(self, state: State) -> Iterator[Entry]:
        """Highest priority first, and read only as far as they are used."""
        return self._entries("state = ? ORDER BY priority DESC, rowid", state)

    @property
    def is_idle(self) -> bool:
        """Whether no job is queued or running."""
        return not self._db.execute("SELECT 1 FROM jobs WHERE state IN ('queued', 'running') LIMIT 1").fetchone()

    def queued_for(self, features: Iterable[str]) -> Iterator[Entry]:
        """The queued jobs that need no other features than these, highest priority first.

        The jobs with the same needs are a queue of their own in an index, so those of other needs are never read.
        """
        available = set(features)
        query = f"SELECT -priority, rowid, id FROM {_QUEUED_BY_NEEDS} = ? ORDER BY priority DESC, rowid"
        queues = []
        for needs in self._queued_needs():
            if set(json.loads(needs)) <= available:
                queues.append(self._db.execute(query, (needs,)))
        for _, _, id in heapq.merge(*queues):
            yield from self._entries("id = ?", id)

    def _queued_needs(self) -> Iterator[str]:
        """Each distinct list of needs in the queue, as JSON. DISTINCT would read every job to find them."""
        query = f"SELECT {_NEEDS} FROM {_QUEUED_BY_NEEDS} > ? ORDER BY {_NEEDS} LIMIT 1"
        row = self._db.execute(query, ("",)).fetchone()
        while row is not None:
            yield row[0]
            row = self._db.execute(query, row).fetchone()

    def ids(self, *states: State) -> dict[str, State]:
        """The jobs in these states, each with its own."""
        return dict(self._db.execute(f"SELECT id, state FROM jobs WHERE state IN ({_marks(states)})", states))

    def results(self, after: int = 0) -> Iterator[tuple[int, str, str, Json, float]]:
        """The serial number, job id, kind, result and seconds of each result, in order of arrival."""
        rows = self._db.execute("SELECT * FROM results WHERE serial > ?", (after,))
        for serial, id, kind, result, seconds in rows:
            yield serial, id, kind, json.loads(result), seconds

    def result_ids(self) -> set[str]:
        """The jobs that have a result, whatever their state is now."""
        return {id for (id,) in self._db.execute("SELECT id FROM results")}

    @property
    def last_serial(self) -> int:
        """The serial number of the latest result, or 0."""
        return int(self._db.execute("SELECT coalesce(max(serial), 0) FROM results").fetchone()[0])

    def progress(self) -> dict[str, Json]:
        """By id, what each running job has last reported."""
        rows = self._db.execute("SELECT id, progress FROM jobs WHERE state = 'running' AND progress IS NOT NULL")
        return {id: json.loads(progress) for id, progress in rows}

    def snapshots(self) -> dict[str, Json]:
        """By id, the point from which each unfinished job can go on."""
        rows = self._db.execute("SELECT id, snapshot FROM jobs WHERE snapshot IS NOT NULL")
        return {id: json.loads(snapshot) for id, snapshot in rows}

    def drop_snapshots(self) -> None:
        """Forget the snapshots of the jobs that are no longer wanted."""
        self._db.execute("UPDATE jobs SET snapshot = NULL WHERE state = 'unwanted'")

    def want(self, jobs: Iterable[Job]) -> None:
        """Make these the only open jobs."""
        wanted = list(jobs)
        self.change(wanted, self.ids(*OPEN).keys() - {job.id for job in wanted})

    def change(self, wanted: Iterable[Job], unwanted: Iterable[str]) -> None:
        """Open some jobs, and close others. One that is done is run again, and a failed one only if it has changed."""
        with self.transaction():
            for job in wanted:
                self._open(job)
            closing = f"UPDATE jobs SET state = 'unwanted', progress = NULL WHERE id = ? AND state IN ({_marks(OPEN)})"
            self._db.executemany(closing, [(id, *OPEN) for id in unwanted])

    def _open(self, job: Job) -> None:
        old = self.entry(job.id)
        state: State = old.state if old else "queued"
        if not old or old.state not in OPEN or old.job.payload != job.payload:
            self.clear_failures(id=job.id)
            state = "running" if state == "running" else "queued"
        if not old or (old.job, old.state) != (job, state):
            self._db.execute(
                """INSERT INTO jobs (id, job, priority, state) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (id) DO UPDATE SET job = ?2, priority = ?3, state = ?4""",
                (job.id, job.model_dump_json(), job.priority, state),
            )

    def move(self, ids: Iterable[str], state: State) -> None:
        """Put jobs into a state. Their snapshots stay."""
        self._db.executemany("UPDATE jobs SET state = ?, progress = NULL WHERE id = ?", [(state, id) for id in ids])

    def lease(self, id: str, worker: str, machine: str) -> None:
        """Begin a job's next attempt on a worker."""
        self._db.execute(
            "UPDATE jobs SET state = 'running', attempt = attempt + 1, worker = ?, machine = ? WHERE id = ?",
            (worker, machine, id),
        )

    def record_progress(self, id: str, progress: Json | None, snapshot: Json | None) -> None:
        """Keep what an attempt has reported. With None, the last report stands."""
        self._db.execute(
            "UPDATE jobs SET progress = coalesce(?, progress), snapshot = coalesce(?, snapshot) WHERE id = ?",
            (json.dumps(progress) if progress else None, json.dumps(snapshot) if snapshot else None, id),
        )

    def finish(self, job: Job, result: Json, seconds: float) -> None:
        self._db.execute(
            "REPLACE INTO results VALUES (NULL, ?, ?, ?, ?)", (job.id, job.kind, json.dumps(result), seconds)
        )
        self._db.execute("UPDATE jobs SET state = 'done', progress = NULL, snapshot = NULL WHERE id = ?", (job.id,))

    def add_failure(self, failure: Failure) -> None:
        self._db.execute("INSERT INTO failures VALUES (?, ?, ?, ?, 1)", failure)

    def counted_failures(self, id: str) -> list[Failure]:
        """The failures that count against a job."""
        rows = self._db.execute("SELECT * FROM failures WHERE id = ? AND counts", (id,))
        return [Failure(*row[:-1]) for row in rows]

    def failures(self, after: int = 0) -> list[Failure]:
        """Every failure there has been, oldest first, but for the first `after` of them."""
        return [Failure(*row[:-1]) for row in self._db.execute("SELECT * FROM failures WHERE rowid > ?", (after,))]

    def clear_failures(self, *, id: str | None = None, machine: str | None = None) -> None:
        """Stop counting a job's failures, or those on a machine."""
        column, value = ("id", id) if id else ("machine", machine)
        self._db.execute(f"UPDATE failures SET counts = 0 WHERE {column} = ?", (value,))

    def retry(self, ids: Iterable[str]) -> None:
        """Queue jobs again, with all their tries ahead of them."""
        with self.transaction():
            for id in ids:
                self.clear_failures(id=id)
                self.move([id], "queued")


def _marks(values: tuple[object, ...]) -> str:
    return ", ".join("?" * len(values))
