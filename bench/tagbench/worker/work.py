"""What a worker does for each kind of job."""

import logging
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from tagbench import wing
from tagbench.engine.attention import attention_maps
from tagbench.engine.batches import Dataset
from tagbench.engine.device import claim_device, device_memory, device_name, has_bf16, memory_errors
from tagbench.engine.search import Searcher
from tagbench.engine.training import train
from tagbench.jobs import Attend, Attended, Checkpoint, Decode, Decoded, Propose, Score, Scored, Train
from tagbench.lines import as_lines
from tagbench.scoring.metrics import Scorer
from tagbench.study.options import Frozen
from tagbench.study.schema import POOLED
from tagbench.text.vocabulary import Sequences, Vocabulary
from tagbench.worker.monitor import AttemptMonitor
from tagpool.blobs import Blobs, digests_in
from tagpool.crew import Briefing
from tagpool.protocol import Job, Json, Profile
from tagpool.store import RemoteBlobs, Server
from tagpool.worker import Attempt

MAP_TOKENS = 10  # On each side of an attention map that reads well.

log = logging.getLogger(__name__)


@lru_cache(maxsize=4)
def _scorer(references: bytes, language: str, metrics: tuple[str, ...], stopwords: bytes) -> Scorer:
    return Scorer(as_lines(references), language, metrics, as_lines(stopwords))


class Workshop:
    """A worker's device and blobs. On a pool, the folder of blobs is a cache of the server's."""

    def __init__(self, briefing: Briefing) -> None:
        self._folder = Path(briefing.settings["blobs"])
        self._server = Server(**briefing.settings["server"]) if "server" in briefing.settings else None
        if self._server:
            self._folder /= f"worker-{briefing.number}"
        self.blobs, self.device = Blobs(self._folder), claim_device(briefing.slot.threads)
        if briefing.slot.uuid and self.device.type != "cuda":
            raise RuntimeError(
                f"torch cannot use GPU {briefing.slot.gpu}: install a build for this driver, "
                "or set CUDA_VISIBLE_DEVICES= to train on the CPU"
            )
        self.profile = Profile(
            name=briefing.name,
            machine=briefing.machine,
            version=wing.ENGINE,
            device=device_name(self.device),
            memory=device_memory(self.device),
            features=("bf16",) if has_bf16(self.device) else (),
        )

    def run(self, job: Job, attempt: Attempt) -> Json:
        try:
            return self._run_remotely(job, attempt, self._server) if self._server else self._run(job, attempt)
        except RuntimeError:
            if self.device.type == "cuda":  # After some errors CUDA fails everything, until the process is new.
                attempt.retire()
            raise

    def _run_remotely(self, job: Job, attempt: Attempt, server: Server) -> Json:
        blobs = self.blobs = RemoteBlobs(self._folder, server, job.store)
        blobs.pause = attempt.check
        try:
            blobs.refresh()
            result = self._run(job, attempt)
            blobs.refresh()
            blobs.send(digests_in(result))
            return result
        finally:
            blobs.trim()

    def _run(self, job: Job, attempt: Attempt) -> Json:
        result: Frozen
        with memory_errors():
            match wing.KINDS[job.kind].model_validate(job.payload):
                case Train() as spec:
                    result = self._train(spec, attempt)
                case Decode() as spec:
                    result = self._decode(spec, attempt)
                case Score() as spec:
                    result = self._score(spec)
                case Attend() as spec:
                    result = self._attend(spec, attempt)
                case Propose() as spec:
                    from tagbench.sweep.tpe import propose  # Only this search pays for Optuna.

                    result = propose(spec)
                case spec:
                    result = wing.work(spec, self.blobs, self.device, attempt.check)
        return result.model_dump(mode="json")

    def _train(self, job: Train, attempt: Attempt) -> Checkpoint:
        if attempt.snapshot:
            snapshot = Checkpoint.model_validate(attempt.snapshot)
            if snapshot.step > job.start.step and all(blob in self.blobs for blob in snapshot.blobs):
                log.info("Resuming from step %d", snapshot.step)
                job = job.model_copy(update={"start": snapshot})
        return train(job, self.blobs, self.device, AttemptMonitor(attempt, self.blobs))

    def _decode(self, job: Decode, attempt: Attempt) -> Decoded:
        vocabulary = Vocabulary.model_validate_json(self.blobs.read(job.network.vocabulary))
        searcher = Searcher(job.network, vocabulary, self.blobs.path(job.weights), self.device)
        source = Sequences.from_bytes(self.blobs.read(job.source))
        return searcher.decode(source, job.beam_size, job.max_length, self.blobs, attempt.check)

    def _attend(self, job: Attend, attempt: Attempt) -> Attended:
        vocabulary = Vocabulary.model_validate_json(self.blobs.read(job.network.vocabulary))
        dataset = Dataset.load(job.examples, self.blobs, job.network.channel)
        weights, lengths = self.blobs.path(job.weights), dataset.source.lengths
        maps = attention_maps(job.network, vocabulary, weights, dataset, self.device, attempt.check)
        first, last = np.array([each[:, [0, -1]].mean(0) for each in maps]).T.copy()
        misfit = abs(lengths - MAP_TOKENS) + abs(dataset.target.lengths - MAP_TOKENS)
        domains = np.split(np.arange(len(maps)), np.cumsum(job.domains)[:-1])
        shown = {str(line): maps[line].copy() for line in (rows[misfit[rows].argmin()] for rows in domains)}
        arrays = {"first": first, "last": last, "length": lengths} | shown
        return Attended(arrays=self.blobs.write(safetensors.numpy.save(arrays)))

    def _score(self, job: Score) -> Scored:
        stopwords = self.blobs.read(job.stopwords) if job.stopwords else b""
        scorer = _scorer(self.blobs.read(job.references), job.language, job.metrics, stopwords)
        statistics = scorer.statistics(as_lines(b"".join(map(self.blobs.read, job.hypotheses))))
        names, sizes = zip(*job.domains, strict=True)
        domain_of = np.repeat(names, sizes)
        subsets = {name: domain_of == name for name in names} | {POOLED: np.ones(len(domain_of), bool)}
        is_novel = ~np.isin(np.arange(len(domain_of)), job.near_repeats)
        novel = {name: rows & is_novel for name, rows in subsets.items()}
        return Scored(
            scores={name: scorer.scores(statistics, rows) for name, rows in subsets.items()},
            novel={name: scorer.scores(statistics, rows) for name, rows in novel.items() if rows.any()},
            signatures=scorer.signatures,
            statistics=self.blobs.write(safetensors.numpy.save(statistics)),
        )
