"""A model with its data and its optimizer, which takes the training and validation steps of a run."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace

import torch

from tagbench.data.text.vocabulary import Integers
from tagbench.engine.batch_step import take_step
from tagbench.engine.batches import Batch, Dataset
from tagbench.engine.checkpoint import State, Tally
from tagbench.engine.device import CPU
from tagbench.engine.gpu.capture import can_capture
from tagbench.engine.gpu.comparison import error_text
from tagbench.engine.gpu.graphs import CaptureFailed, Graphs
from tagbench.engine.gpu.training_check import TrainingCheck
from tagbench.engine.loading import build_architecture
from tagbench.engine.loss import Counts
from tagbench.engine.model import Model, initialise, load_weights
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import Recipe
from tagbench.engine.schedule import EpochSteps, rate_factor
from tagbench.engine.seeds import derive_seed, seed_dropout
from tagbench.engine.stock import stock_in_fp32
from tagbench.engine.training_data import TrainingData
from tagpool.blobs import Blobs

log = logging.getLogger(__name__)


class Trainer:
    """Trains a model by a recipe, from a saved `state` or else from the start.

    On a GPU, a tuned architecture is checked first, and its steps are then replayed as CUDA graphs. If the check
    fails, the stock architecture in fp32 takes its place for the job.
    """

    def __init__(self, recipe: Recipe, state: State | None, blobs: Blobs, device: torch.device) -> None:
        self.recipe = recipe
        self.device = device
        self.architecture = build_architecture(recipe.network, blobs, device)
        self._data = TrainingData(recipe, self.architecture.vocabulary, blobs)
        self.train_set = self._data.stored  # `begin_epoch` replaces it with that epoch's sentences.
        self.epoch = EpochSteps(epoch=0, first=0, steps=1)  # And this with that epoch's steps.
        self.valid_set = Dataset.load(recipe.valid, blobs, recipe.network.channel)
        self.fallback_steps = 0  # The updates that were not computed as the recipe asks.
        self._fell_back = False

        self.graphs: Graphs | None = None
        if recipe.network.tuned and can_capture(device):
            self._set_up_graphs()  # Its check overwrites the weights, so it comes before they are set.
        self._set_weights(state, blobs)
        self.optimizer: Optimizer
        if self.graphs:
            self.optimizer = self.graphs.optimizer
        else:
            self.optimizer = Optimizer(self.model.parameters(), recipe)
        if state and state.optimizer:
            self.optimizer.load(blobs.path(state.optimizer))

    @property
    def model(self) -> Model:
        """OpenNMT's model, which stays the same object if the architecture is replaced."""
        return self.architecture.model

    def begin_epoch(self, number: int, first_step: int = 0) -> list[Integers]:
        """Switch to the sentences of an epoch, counted from 0, and give the rows of each of its batches."""
        self.train_set, batches = self._data.epoch(number)
        self.epoch = EpochSteps(number, first_step, math.ceil(len(batches) / self.recipe.accum_count))
        return batches

    def update(self, batches: Sequence[Integers], first_step: int, rate: float) -> Tally:
        """Take a training step for each `accum_count` batches, at the epoch's `rate` as the schedule scales it.

        Dropout is seeded by the step, so a resumed run draws the same. Only cuDNN, in the stock pass, has its own seed.
        """
        self.model.train()
        began = time.perf_counter()
        counts = []
        tokens = 0
        accum_count = self.recipe.accum_count
        for step, start in enumerate(range(0, len(batches), accum_count), first_step):
            seed_dropout(self.device, derive_seed(self.recipe.seed, "dropout", step))
            of_step = self._batches_of_step(batches[start : start + accum_count])
            for batch in of_step[:-1]:
                counts.append(self._step(batch, rate=None))
            counts.append(self._step(of_step[-1], rate * rate_factor(self.recipe, self.epoch, step)))
            tokens += sum(batch.tokens for batch in of_step)
            if self._fell_back:
                self.fallback_steps += 1
        return _tally(counts, tokens, began)

    @torch.no_grad()
    def validate(self) -> Tally:
        """The loss and accuracy on the whole validation set."""
        self.model.eval()
        began = time.perf_counter()
        counts = []
        tokens = 0
        for rows in self._data.batching.in_order(self.valid_set):
            batch = self.valid_set.batch(rows, CPU)
            counts.append(self._step(batch, rate=0))
            tokens += batch.tokens
        return _tally(counts, tokens, began)

    def _set_up_graphs(self) -> None:
        """Check the tuned step and its graphs on this device, and fall back if they fail."""
        dataset, _ = self._data.epoch(0)  # If subwords are sampled, only an epoch's sentences are token ids.
        try:
            self.graphs = TrainingCheck(self.architecture, self.recipe, dataset).checked_graphs()
        except (CaptureFailed, torch.cuda.OutOfMemoryError):  # Another process may succeed with the tuned step.
            raise
        except Exception as error:  # The tuned step rests on private parts of torch, which may fail in any way.
            log.warning("Training by OpenNMT's own pass in fp32, which is slower: %s", error_text(error))
            self.architecture = stock_in_fp32(self.architecture)
            self._fell_back = True
            self.model.zero_grad()

    def _set_weights(self, state: State | None, blobs: Blobs) -> None:
        """Load the weights to go on from, or draw random ones if there are none."""
        recipe = self.recipe
        weights = state.weights if state else recipe.origin
        if weights:
            load_weights(self.model, blobs.path(weights))
        else:
            initialise(self.model, recipe)

    def _batches_of_step(self, rows_by_batch: Sequence[Integers]) -> list[Batch]:
        """The batches of one update. The loss of each is divided by the sentences or the tokens of them all."""
        batches = [self.train_set.batch(rows, CPU) for rows in rows_by_batch]
        if self.recipe.normalization == "tokens":
            divisor = max(1, sum(batch.tokens - len(batch.rows) for batch in batches))  # OpenNMT counts no </s>.
        else:
            divisor = sum(len(batch.rows) for batch in batches)
        return [replace(batch, divisor=torch.tensor(divisor)) for batch in batches]

    def _step(self, batch: Batch, rate: float | None) -> Counts:
        """`take_step` on a batch in the host's memory."""
        if self.graphs:
            return self.graphs.step(batch, rate)
        return take_step(self.architecture, self.optimizer, batch.to(self.device), rate, self.recipe.label_smoothing)


def _tally(counts: list[Counts], tokens: int, began: float) -> Tally:
    """Add up the steps' counts. They are read all at once, because each reading waits for a GPU."""
    nats = torch.stack([each.nats for each in counts]).tolist()
    correct = torch.stack([each.correct for each in counts]).tolist()
    return Tally(nats=sum(nats), correct=sum(correct), tokens=tokens, seconds=time.perf_counter() - began)
