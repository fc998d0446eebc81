"""A model with its data and optimizer: the single steps of a run."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace

import torch

from tagbench.data.text.vocabulary import Integers, Sequences, Vocabulary
from tagbench.engine.batches import Dataset
from tagbench.engine.checkpoint import State, Tally
from tagbench.engine.device import CPU, DTYPES, seed_dropout
from tagbench.engine.gpu.capture import RECORDERS
from tagbench.engine.gpu.check import SelfCheck
from tagbench.engine.gpu.graphs import CaptureFailed, Graphs
from tagbench.engine.loss import Counts, stock_loss, tuned_loss
from tagbench.engine.model import build_model, derive_seed, initialise, load_weights, random_stream
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import Recipe
from tagpool.blobs import Blobs

log = logging.getLogger(__name__)


def warmed_up(peak: float, step: int, warmup_steps: int | None) -> float:
    """The rate at a step, counted from 1: a linear rise, then the inverse square root (Vaswani et al. 2017)."""
    return peak * min(step / warmup_steps, math.sqrt(warmup_steps / step)) if warmup_steps else peak


class Trainer:
    def __init__(self, recipe: Recipe, state: State | None, blobs: Blobs, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.vocabulary = Vocabulary.model_validate_json(blobs.read(recipe.network.vocabulary))
        self._whole, self.valid_set = (
            Dataset.load(ids, blobs, recipe.network.channel) for ids in (recipe.train, recipe.valid)
        )
        self.train_set = self._whole
        self._untagged = recipe.tag_dropout and Sequences.from_bytes(blobs.read(recipe.tag_dropout.untagged))
        self._draws = recipe.draws and Dataset.load(recipe.draws, blobs, None)
        self.model = build_model(recipe.network, self.vocabulary).to(device)
        self.network = recipe.network  # As it is really computed.
        self.fallback_steps = 0  # The updates that were not computed as the recipe asks.
        self.graphs: Graphs | None = None
        if self.network.tuned and device.type in RECORDERS:
            self.epoch(0)  # Sampled words have no ids before.
            try:
                self.graphs = SelfCheck(self.model, recipe, self.train_set, device).graphs()
            except Exception as error:  # It rests on private parts of torch, which may fail in any way.
                self._fall_back(error)
        if weights := state.weights if state else recipe.origin:
            load_weights(self.model, blobs.path(weights))
        else:
            initialise(self.model, None if recipe.network.options.is_transformer else recipe.param_init, recipe.seed)
        settings = self.model.parameters(), recipe.optim, recipe.max_grad_norm
        self.optimizer = self.graphs.optimizer if self.graphs else Optimizer(*settings)
        if state and state.optimizer:
            self.optimizer.load(blobs.path(state.optimizer))

    def epoch(self, number: int) -> list[Integers]:
        """Begin an epoch, and give its batches. Which sentences lose their tag has no bearing on those."""
        recipe, whole = self.recipe, self._whole
        source, target = self._sampled(whole.source, "source", number), self._sampled(whole.target, "target", number)
        self.train_set = replace(whole, source=source, target=target)
        batches = self.train_set.epoch(recipe.batch_size, recipe.seed, number, recipe.epoch_size)
        if recipe.tag_dropout and self._untagged:
            dropped = random_stream(recipe.seed, "tags", number).random_sample(len(source)) < recipe.tag_dropout.rate
            untagged = self._sampled(self._untagged, "source", number)
            self.train_set = replace(self.train_set, source=source.replacing(dropped, untagged))
        return batches

    def _sampled(self, sentences: Sequences, side: str, epoch: int) -> Sequences:
        """With their words cut into this epoch's subwords, if those are sampled."""
        if not self._draws:
            return sentences
        random = random_stream(self.recipe.seed, "subwords", side, epoch)
        return sentences.sampled(getattr(self._draws, side), len(getattr(self.vocabulary, side)), random)

    def update(self, batches: Iterable[Integers], first_step: int, rate: float) -> Tally:
        """Take a step on each batch. Dropout derives from the step, so a resumed run draws the same."""
        self.model.train()
        began, steps = time.perf_counter(), []
        for step, rows in enumerate(batches, first_step):
            seed_dropout(self.device, derive_seed(self.recipe.seed, "dropout", step))
            steps.append(self._step(self.train_set, rows, warmed_up(rate, step + 1, self.recipe.warmup_steps)))
        return _tally(steps, began)

    @torch.no_grad()
    def validate(self) -> Tally:
        self.model.eval()
        began, batches = time.perf_counter(), self.valid_set.in_order(self.recipe.batch_size)
        return _tally([self._step(self.valid_set, rows) for rows in batches], began)

    def _step(self, dataset: Dataset, rows: Integers, rate: float = 0) -> tuple[Counts, int]:
        """The batch's counts and tokens. In training, it also updates the weights."""
        batch = dataset.batch(rows, CPU)
        if self.graphs:
            try:
                return self.graphs.step(batch, rate), batch.tokens
            except CaptureFailed as error:
                self._fall_back(error)
        compute, dtype = tuned_loss if self.network.tuned else stock_loss, DTYPES[self.network.precision]
        loss = compute(self.model, batch.to(self.device), dtype, self.recipe.label_smoothing or 0)
        if self.model.training:
            loss.objective.backward()
            self.optimizer.step(rate)
            self.fallback_steps += self.network.tuned != self.recipe.network.tuned
        return loss.counts, batch.tokens

    def _fall_back(self, error: Exception) -> None:
        log.warning("Training by OpenNMT's own pass in fp32, which is slower: %s", str(error) or repr(error))
        self.graphs, self.network = None, self.network.model_copy(update={"tuned": False, "precision": "fp32"})
        self.model.zero_grad()


def _tally(steps: list[tuple[Counts, int]], began: float) -> Tally:
    counts, tokens = zip(*steps, strict=True)
    nats, correct = (sum(torch.stack(series).tolist()) for series in zip(*counts, strict=True))
    return Tally(nats=nats, correct=correct, tokens=sum(tokens), seconds=time.perf_counter() - began)
