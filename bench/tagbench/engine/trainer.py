"""A model with its data and optimizer: the single steps of a run."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

import torch

from tagbench.engine.batches import Batch, Dataset
from tagbench.engine.device import DTYPES, seed_dropout
from tagbench.engine.loss import Loss, stock_loss, tuned_loss
from tagbench.engine.model import build_model, derive_seed, initialise, load_weights, random_stream
from tagbench.engine.optimizer import Optimizer
from tagbench.jobs import Recipe, State, Tally
from tagbench.text.vocabulary import Integers, Sequences, Vocabulary
from tagpool.blobs import Blobs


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
        self.model = build_model(recipe.network, self.vocabulary)
        if weights := state.weights if state else recipe.origin:
            load_weights(self.model, blobs.path(weights))
        else:
            initialise(self.model, None if recipe.network.options.is_transformer else recipe.param_init, recipe.seed)
        self.model.to(device)
        self.optimizer = Optimizer(self.model.parameters(), recipe.optim, recipe.max_grad_norm)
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
        began, losses = time.perf_counter(), []
        for step, rows in enumerate(batches, first_step):
            seed_dropout(self.device, derive_seed(self.recipe.seed, "dropout", step))
            batch = self.train_set.batch(rows, self.device)
            loss = self._loss(batch)
            loss.objective.backward()
            losses.append((loss.nats, loss.correct, batch.tokens))
            del loss  # Its graph would otherwise live through the next forward pass.
            self.optimizer.step(warmed_up(rate, step + 1, self.recipe.warmup_steps))
        return _tally(losses, began)

    @torch.no_grad()
    def validate(self) -> Tally:
        self.model.eval()
        began, losses = time.perf_counter(), []
        for rows in self.valid_set.in_order(self.recipe.batch_size):
            batch = self.valid_set.batch(rows, self.device)
            loss = self._loss(batch)
            losses.append((loss.nats, loss.correct, batch.tokens))
        return _tally(losses, began)

    def _loss(self, batch: Batch) -> Loss:
        network = self.recipe.network
        loss = tuned_loss if network.tuned else stock_loss
        return loss(self.model, batch, DTYPES[network.precision], self.recipe.label_smoothing or 0)


def _tally(losses: list[tuple[torch.Tensor, torch.Tensor, int]], began: float) -> Tally:
    nats, correct, tokens = zip(*losses, strict=True)
    return Tally(
        nats=sum(torch.stack(nats).tolist()),
        correct=sum(torch.stack(correct).tolist()),
        tokens=sum(tokens),
        seconds=time.perf_counter() - began,
    )
