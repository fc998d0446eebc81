"""Training a model for some epochs."""

import logging
from functools import cache

from tagbench.common.values import fingerprint
from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.engine.recipe import Recipe
from tagbench.jobs.spec import Context, MakeDigest, Spec

log = logging.getLogger(__name__)


class Train(Spec[Checkpoint]):
    """Train until there has been an epoch at each of `rates`.

    Only the recipe and the rates decide what is learnt, so only they are in the id. Runs whose rates agree so far
    therefore share the job.
    """

    kind = "train"
    verb = "training"
    version = 1
    result = Checkpoint

    recipe: Recipe
    rates: tuple[float, ...]
    start: Checkpoint = Checkpoint()
    keep_state: bool = True  # Training may go on from the result.
    is_final: bool = False  # Some run has its last epoch at the end of this job.

    @classmethod
    def prefix_ids(cls, recipe: Recipe, rates: tuple[float, ...]) -> list[str]:
        """The id of the job that ends at each epoch, from epoch 0."""
        ids = [fingerprint(cls.kind, str(cls.version), recipe.model_dump_json(exclude_none=True))]
        for rate in rates:
            ids.append(fingerprint(ids[-1], f"{rate:.12g}"))
        return ids

    @property
    def id(self) -> str:
        return self.prefix_ids(self.recipe, self.rates)[-1]

    @property
    def needs_bf16(self) -> bool:
        return self.recipe.network.precision == "bf16"

    def run(self, context: Context) -> Checkpoint:
        from tagbench.engine.training_loop import train
        from tagbench.jobs.snapshots import AttemptMonitor

        job = self.model_copy(update={"start": self._latest_start(context)})
        checkpoint = train(job, context.blobs, context.device, AttemptMonitor(context.attempt, context.blobs))
        return checkpoint.model_copy(update={"is_final": self.is_final})

    def _latest_start(self, context: Context) -> Checkpoint:
        """The snapshot of an earlier attempt, if it got further than `start` and its files are still there."""
        if not context.attempt.snapshot:
            return self.start
        snapshot = Checkpoint.model_validate(context.attempt.snapshot)
        if snapshot.step <= self.start.step or not all(blob in context.blobs for blob in snapshot.blobs):
            return self.start
        log.info("Resuming from step %d", snapshot.step)
        return snapshot

    def assumed_result(self, make_digest: MakeDigest) -> Checkpoint:
        """A model that gets better in every epoch, with every file that a checkpoint can have."""
        state = State(**{name: make_digest(name) for name in State.model_fields}) if self.keep_state else None
        curve = tuple(map(_assumed_epoch, range(1, len(self.rates) + 1)))
        return Checkpoint(curve=curve, state=state, best=make_digest("best"), is_final=self.is_final)


@cache
def _assumed_epoch(number: int) -> Epoch:
    return Epoch(step=0, rate=1, train=Tally(), valid=Tally(nats=1 / number, tokens=1), time=0)
