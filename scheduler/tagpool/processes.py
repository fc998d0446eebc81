"""Starting, replacing and stopping the worker processes of one machine."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from tagpool.devices import Slot
from tagpool.errors import PoolError
from tagpool.gpus import installed_gpus
from tagpool.link import BrokerAccess
from tagpool.protocol import Json, Value
from tagpool.worker import Pace

MIN_FREE = 0.5  # A GPU with less of its memory free belongs to someone else for now.
STOP_SECONDS = 30  # How long a worker that is told to stop has for saving a snapshot.
CANNOT_START = 3  # The exit status of a worker that never got as far as serving.


class WorkerConfig(Value):
    """The settings of one worker process.

    They hold passwords, so they go through its standard input: other users can see arguments and environments.
    """

    number: int  # Of its slot, from 0. A process that replaces it gets the same.
    name: str
    machine: str
    slot: Slot
    access: BrokerAccess
    pace: Pace
    settings: Json  # For the code that runs the jobs. The pool does not read them.


def read_config(leave: Callable[[], None]) -> WorkerConfig:
    """In a worker process: read its config, and arrange that `leave` is called on SIGTERM or when the parent ends."""
    config = WorkerConfig.model_validate_json(sys.stdin.readline())

    def leave_with_parent() -> None:
        # The parent writes nothing more, so this returns when the pipe closes. That happens however the parent ends.
        os.read(sys.stdin.fileno(), 1)
        leave()
        time.sleep(STOP_SECONDS)
        os._exit(1)  # No parent is left to kill a worker that does not stop.

    threading.Thread(target=leave_with_parent, name="parent", daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: leave())
    return config


@dataclass
class _WorkerProcess:
    name: str
    process: subprocess.Popen[bytes]


class WorkerProcesses(closing["WorkerProcesses"]):
    """Keeps a process of `python -m module` running in each slot, for as long as `replace_ended` is called.

    Each process gets a `WorkerConfig`, and inherits the open file `descriptors`. Its output goes to a file in the
    folder `logs`, or to this process's output if that is None. Leaving a `with` block kills the processes.
    """

    def __init__(
        self,
        module: str,
        slots: Sequence[Slot],
        access: BrokerAccess,
        pace: Pace,
        settings: Json,
        logs: Path | None,
        descriptors: Sequence[int] = (),
    ) -> None:
        super().__init__(self)
        self.slots = slots
        self._module = module
        self._access = access
        self._pace = pace
        self._settings = settings
        self._logs = logs
        self._descriptors = descriptors
        self._workers: dict[int, _WorkerProcess] = {}  # By the number of the slot.

    @property
    def names(self) -> list[str]:
        """The names by which coordinators know these workers."""
        return [worker.name for worker in self._workers.values()]

    @property
    def waiting(self) -> list[Slot]:
        """The slots that have no process. After `replace_ended`, those whose GPU someone else has filled."""
        return [slot for number, slot in enumerate(self.slots) if number not in self._workers]

    def replace_ended(self) -> list[tuple[str, str | None]]:
        """Start a process in each empty slot.

        Gives the name of each worker that has ended since the last call, with its error, or None after a clean exit.
        """
        ended = self._remove_ended()
        busy_gpus = self._gpus_filled_by_others()
        for number, slot in enumerate(self.slots):
            if number not in self._workers and slot.uuid not in busy_gpus:
                self._workers[number] = self._start(number, slot)
        return ended

    def stop(self, meanwhile: Callable[[float], object] = time.sleep) -> None:
        """Have every worker save and hand back its job, and wait up to `STOP_SECONDS` for that.

        `meanwhile` is called with the seconds to wait. A coordinator can use them to receive the jobs.
        """
        for worker in self._workers.values():
            worker.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and self._is_any_running():
            meanwhile(0.05)

    def close(self) -> None:
        """Kill the processes that are left."""
        for worker in self._workers.values():
            worker.process.kill()
            with suppress(BrokenPipeError):
                worker.process.communicate()
        self._workers.clear()

    def _is_any_running(self) -> bool:
        return any(worker.process.poll() is None for worker in self._workers.values())

    def _gpus_filled_by_others(self) -> set[str]:
        """The UUIDs of the GPUs on which no worker should start. A GPU that has one of our workers is ours."""
        if not any(slot.uuid for slot in self.waiting):
            return set()  # No slot waits for a GPU, so the driver need not be asked.
        try:
            filled = {gpu.uuid for gpu in installed_gpus() if gpu.free < MIN_FREE}
        except PoolError:
            if not self._workers:
                raise
            return {slot.uuid for slot in self.waiting}  # The workers of the other GPUs go on.
        ours = {self.slots[number].uuid for number in self._workers}
        return filled - ours

    def _remove_ended(self) -> list[tuple[str, str | None]]:
        ended = []
        for number, worker in list(self._workers.items()):
            status = worker.process.poll()
            if status is None:
                continue
            del self._workers[number]
            worker.process.communicate()  # This closes its pipe.
            if status == CANNOT_START:  # Another process would fare no better.
                raise PoolError(f"a worker could not start: {self._last_logged(number)}")
            ended.append((worker.name, _exit_error(status)))
        return ended

    def _log_path(self, number: int) -> Path | None:
        if self._logs is None:
            return None
        return self._logs / f"worker-{number + 1}.log"

    def _last_logged(self, number: int) -> str:
        """The last line that a slot's worker wrote, and where to find the rest."""
        log = self._log_path(number)
        if log is None:
            return "see above"
        text = log.read_text(errors="replace").strip()
        last_line = text.split("\n")[-1]
        return f"{last_line} (more in {log})"

    def _start(self, number: int, slot: Slot) -> _WorkerProcess:
        process = self._spawn(slot, self._log_path(number))
        host = socket.gethostname()
        config = WorkerConfig(
            number=number,
            name=f"w-{process.pid}-{secrets.token_hex(6)}",
            machine=host if slot.gpu is None else f"{host} GPU {slot.gpu}",
            slot=slot,
            access=self._access,
            pace=self._pace,
            settings=self._settings,
        )
        assert process.stdin
        # The pipe stays open after this: its end is how the worker learns that this process is gone.
        process.stdin.write(config.model_dump_json().encode() + b"\n")
        return _WorkerProcess(config.name, process)

    def _spawn(self, slot: Slot, log: Path | None) -> subprocess.Popen[bytes]:
        with ExitStack() as files:
            output = None
            if log is not None:
                log.parent.mkdir(parents=True, exist_ok=True)
                output = files.enter_context(log.open("ab"))
            return subprocess.Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                pass_fds=self._descriptors,
                env=os.environ | {"CUDA_VISIBLE_DEVICES": slot.uuid, "OMP_NUM_THREADS": str(slot.threads)},
                start_new_session=True,  # Ctrl-C reaches only the parent, which then stops the workers cleanly.
            )


def _exit_error(status: int) -> str | None:
    """The error that a process's exit status stands for, or None for a clean exit."""
    if status == 0:
        return None
    cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    return f"the worker process ended with {cause}"
