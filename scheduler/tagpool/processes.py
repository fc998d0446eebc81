"""The worker processes of one machine."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from tagpool.devices import Slot, installed_gpus
from tagpool.errors import PoolError
from tagpool.link import Access
from tagpool.protocol import Json, Value
from tagpool.worker import Pace

MIN_FREE = 0.5  # A GPU with less of its memory free belongs to someone else for now.
STOP_SECONDS = 30  # For saving a snapshot.
CANNOT_START = 3  # The exit status of a worker that never got as far as serving.


class WorkerConfig(Value):
    """What a worker process is told. It goes through a pipe, since arguments and environments are public."""

    number: int
    name: str
    machine: str
    slot: Slot
    access: Access
    pace: Pace
    settings: Json


def read_config(leave: Callable[[], None]) -> WorkerConfig:
    """In a worker process: read the config, and call `leave` on SIGTERM or when the parent is gone."""
    config = WorkerConfig.model_validate_json(sys.stdin.readline())

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # The pipe closes however the parent ends.
        leave()
        time.sleep(STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="parent", daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: leave())
    return config


@dataclass
class _Member:
    name: str
    process: subprocess.Popen[bytes]


class WorkerProcesses(closing["WorkerProcesses"]):
    """Keeps a process of `module` running in each slot. Their output goes to `logs`, or else to ours.

    Each process inherits the open file `descriptors`.
    """

    def __init__(
        self,
        module: str,
        slots: Sequence[Slot],
        access: Access,
        pace: Pace,
        settings: Json,
        logs: Path | None,
        descriptors: Sequence[int] = (),
    ) -> None:
        super().__init__(self)
        self.slots = slots
        self._module, self._access, self._pace, self._settings, self._logs = (module, access, pace, settings, logs)
        self._descriptors = descriptors
        self._members: dict[int, _Member] = {}

    @property
    def names(self) -> list[str]:
        return [member.name for member in self._members.values()]

    @property
    def waiting(self) -> list[Slot]:
        """The slots whose GPU someone else has filled."""
        return [slot for number, slot in enumerate(self.slots) if number not in self._members]

    def replace_ended(self) -> list[tuple[str, str | None]]:
        """Fill the empty slots. Gives the workers that have ended, each with an error unless it left in order."""
        ended = list(self._reap())
        free = {gpu.uuid: gpu.free for gpu in installed_gpus()} if any(slot.uuid for slot in self.waiting) else {}
        ours = {self.slots[number].uuid for number in self._members}
        for number, slot in enumerate(self.slots):
            if number not in self._members and (slot.uuid in ours or free.get(slot.uuid, 1) >= MIN_FREE):
                self._members[number] = self._start(number, slot)
        return ended

    def _reap(self) -> Iterator[tuple[str, str | None]]:
        for number, member in list(self._members.items()):
            status = member.process.poll()
            if status is None:
                continue
            del self._members[number]
            member.process.communicate()
            if status == CANNOT_START:
                log = self._log(number)
                last = log.read_text(errors="replace").strip().rpartition("\n")[2] if log else "see above"
                raise PoolError(f"a worker could not start: {last}" + (f" (more in {log})" if log else ""))
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            yield member.name, f"the worker process ended with {cause}" if status else None

    def _log(self, number: int) -> Path | None:
        return self._logs / f"worker-{number + 1}.log" if self._logs else None

    def _start(self, number: int, slot: Slot) -> _Member:
        log = self._log(number)
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
        output = log.open("ab") if log else None
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", self._module],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            bufsize=0,
            pass_fds=self._descriptors,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": slot.uuid, "OMP_NUM_THREADS": str(slot.threads)},
            start_new_session=True,  # Ctrl-C reaches only the parent, which then stops them in order.
        )
        if output:
            output.close()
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
        process.stdin.write(config.model_dump_json().encode() + b"\n")
        return _Member(config.name, process)

    def stop(self, meanwhile: Callable[[float], object] = time.sleep) -> None:
        """Have every worker save and hand back its job, and wait for that."""
        for member in self._members.values():
            member.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and any(m.process.poll() is None for m in self._members.values()):
            meanwhile(0.05)

    def close(self) -> None:
        for member in self._members.values():
            member.process.kill()
            with suppress(BrokenPipeError):
                member.process.communicate()
        self._members.clear()
