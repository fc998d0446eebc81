"""Telling a broken machine from a broken job.

A crash alone does not say which of the two is at fault. It counts against the machine only once the same job has
finished on another one.
"""

from collections import Counter

CRASH_LIMIT = 3  # Jobs in a row that crash on one machine and finish on another, before it is set aside.


class MachineHealth:
    """Which machines have finished a job, and which are set aside, so that their workers get no more jobs."""

    def __init__(self) -> None:
        self._working: set[str] = set()  # The machines that have finished a job.
        # For each machine, the ids of the jobs that crashed on it since it last finished one.
        self._crashed_jobs: dict[str, set[str]] = {}
        # For each machine, how many of those jobs have since finished elsewhere.
        self._finished_elsewhere: Counter[str] = Counter()

    def record_crash(self, machine: str, job_id: str) -> None:
        """Note that a job raised an error on a machine. Silence and a lack of memory are not crashes."""
        self._crashed_jobs.setdefault(machine, set()).add(job_id)

    def record_success(self, machine: str, job_id: str) -> None:
        """Note that a job finished. That clears its machine, and counts against those on which it crashed."""
        self._working.add(machine)
        self._crashed_jobs.pop(machine, None)
        self._finished_elsewhere.pop(machine, None)
        for other, crashed_jobs in self._crashed_jobs.items():
            if job_id in crashed_jobs:
                self._finished_elsewhere[other] += 1

    def has_finished_a_job(self, machine: str) -> bool:
        return machine in self._working

    def is_set_aside(self, machine: str) -> bool:
        return self._finished_elsewhere[machine] >= CRASH_LIMIT

    def machines_set_aside(self) -> list[str]:
        return [machine for machine in self._finished_elsewhere if self.is_set_aside(machine)]
