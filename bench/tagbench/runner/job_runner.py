"""Running jobs in a worker process, on its device and with its blobs."""

from pathlib import Path

import tagbench.engine.search  # A worker loads the engine before it asks for work, so that no job waits for that.
import tagbench.engine.training_loop  # noqa: F401
from tagbench.engine.device import claim_device, device_memory, device_name, has_bf16, keep_freed_memory, memory_errors
from tagbench.jobs.registry import ENGINE, KINDS
from tagbench.jobs.spec import Context
from tagpool.blobs import Blobs, digests_in
from tagpool.processes import WorkerConfig
from tagpool.protocol import Job, Json, Profile
from tagpool.store import RemoteBlobs, Server
from tagpool.worker import Attempt


class JobRunner:
    """Runs one job at a time. On a shared pool, its folder of blobs is a cache of the server's."""

    def __init__(self, config: WorkerConfig) -> None:
        self._folder = Path(config.settings["blobs"])
        self._server = Server(**config.settings["server"]) if "server" in config.settings else None
        if self._server:
            self._folder /= f"worker-{config.number}"
        self._device = claim_device(config.slot.threads)
        keep_freed_memory()
        if config.slot.uuid and self._device.type != "cuda":
            raise RuntimeError(
                f"torch cannot use GPU {config.slot.gpu}: install a build for this driver, "
                "or set CUDA_VISIBLE_DEVICES= to train on the CPU"
            )
        self.profile = Profile(
            name=config.name,
            machine=config.machine,
            version=ENGINE,
            device=device_name(self._device),
            memory=device_memory(self._device),
            features=("bf16",) if has_bf16(self._device) else (),
        )

    def run(self, job: Job, attempt: Attempt) -> Json:
        """The job's result, with its files in the study's store."""
        try:
            if self._server:
                return self._run_for_server(job, attempt, self._server)
            return self._run(job, attempt, Blobs(self._folder))
        except RuntimeError:
            if self._device.type == "cuda":  # After some errors CUDA fails everything, until the process is new.
                attempt.make_last_job()
            raise

    def _run_for_server(self, job: Job, attempt: Attempt, server: Server) -> Json:
        blobs = RemoteBlobs(self._folder, server, job.store)
        blobs.on_outage = attempt.check
        try:
            blobs.refresh()
            result = self._run(job, attempt, blobs)
            blobs.refresh()
            blobs.upload(digests_in(result))
            return result
        finally:
            blobs.drop_unused_from_cache()

    def _run(self, job: Job, attempt: Attempt, blobs: Blobs) -> Json:
        spec = KINDS[job.kind].model_validate(job.payload)
        with memory_errors():
            result: Json = spec.run(Context(blobs, self._device, attempt)).model_dump(mode="json")
        return result
