"""Timing the training steps of a model on random token ids, for `tagbench doctor`."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

import numpy as np
import torch

from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import SPECIALS, Integers, Sequences, Vocabulary
from tagbench.engine.checkpoint import Tally
from tagbench.engine.device import has_bf16
from tagbench.engine.recipe import Network, Recipe
from tagbench.engine.training_step import Trainer
from tagbench.engine.tuned.dispatch import TRITON_CAPABILITY, uses_gpu_kernels
from tagbench.engine.workloads import Timing, Workload
from tagpool.blobs import Blobs

CORPUS_BATCHES = 100  # As many as training sorts by length together, so that a batch has the usual padding.
MEDIAN_TOKENS = 22
MAX_TOKENS = 80
LEARNING_RATE = 1e-4
CPU_BATCHES = 2
GPU_BATCHES = 6
GPU_TIMED_PASSES = 3  # One would be over in some hundredths of a second.
SLOW_PASS_SECONDS = 5


def time_training(workload: Workload, tuned: bool, blobs: Blobs, device: torch.device) -> Timing:
    """Time the tuned step in the device's best precision, or else OpenNMT's own pass in fp32."""
    with _logged_warnings() as records:
        trainer = Trainer(_recipe(workload, tuned, blobs, device), None, blobs, device)
        batches, tally = _time_on_gpu(trainer) if device.type == "cuda" else _time_on_cpu(trainer)
        warnings = tuple(record.getMessage() for record in records)
    if not math.isfinite(tally.nats):
        raise FloatingPointError(f"the loss is {tally.nats}")
    return Timing(
        steps=len(batches),
        sentences=sum(len(rows) for rows in batches),
        tokens=tally.tokens,
        seconds=tally.seconds,
        is_tuned=trainer.architecture.network.tuned,
        warnings=warnings,
    )


def triton_use(device: torch.device) -> str:
    """Whether the tuned step uses Triton's kernels on a GPU, and if not, why. A process logs the cause only once."""
    with _logged_warnings() as records:
        if uses_gpu_kernels(torch.empty(0, device=device)):
            return "its kernels are used"
        if records:
            return records[0].getMessage()
    return "its kernels are not used, since they need compute capability {}.{}".format(*TRITON_CAPABILITY)


def _time_on_gpu(trainer: Trainer) -> tuple[list[Integers], Tally]:
    """The batches that were timed, and their tally. A shape's first step is uncaptured, and its second is captured."""
    batches = _spread_batches(trainer, GPU_BATCHES)
    trainer.update(batches * 2, 0, LEARNING_RATE)
    timed = batches * GPU_TIMED_PASSES
    return timed, trainer.update(timed, 2 * len(batches), LEARNING_RATE)


def _time_on_cpu(trainer: Trainer) -> tuple[list[Integers], Tally]:
    """The batches that were timed, and their tally. The first pass compiles the tuned step's loops.

    The seconds are those that the process had a core for, so that other work on the machine changes them little.
    """
    batches = _spread_batches(trainer, CPU_BATCHES)

    def timed_pass(first_step: int) -> Tally:
        began = time.process_time()
        tally = trainer.update(batches, first_step, LEARNING_RATE)
        return tally.model_copy(update={"seconds": time.process_time() - began})

    first = timed_pass(0)
    if not trainer.recipe.network.tuned and first.seconds > SLOW_PASS_SECONDS:
        return batches, first  # The stock pass compiles nothing, so a second one would take about as long.
    return batches, timed_pass(len(batches))


def _spread_batches(trainer: Trainer, count: int) -> list[Integers]:
    """So many of an epoch's batches, spread evenly from the short ones to the long ones."""
    batches = trainer.begin_epoch(0)
    batches.sort(key=lambda rows: int(trainer.train_set.target.lengths[rows].sum()))
    return [batches[int((part + 0.5) * len(batches) / count)] for part in range(count)]


def _recipe(workload: Workload, tuned: bool, blobs: Blobs, device: torch.device) -> Recipe:
    tokens = (*SPECIALS, *(f"w{number}" for number in range(workload.vocabulary - len(SPECIALS))))
    network = Network(
        options=workload.model.effective,
        vocabulary=blobs.write(Vocabulary(source=tokens, target=tokens).model_dump_json().encode()),
        tuned=tuned,
        precision="bf16" if tuned and has_bf16(device) else "fp32",
    )
    examples = _random_pairs(workload, blobs)
    return Recipe(
        network=network,
        train=examples,
        valid=examples,
        optim="adam",
        batch_size=workload.batch_size,
        max_grad_norm=5,
        param_init=0.1,
        seed=1,
        label_smoothing=0.1 if workload.model.is_transformer else None,
    )


def _random_pairs(workload: Workload, blobs: Blobs) -> Examples:
    """Pairs with log-normal lengths, each target about as long as its source, and ids that follow Zipf's law."""
    random = np.random.RandomState(0)
    source_lengths = random.lognormal(math.log(MEDIAN_TOKENS), 0.55, CORPUS_BATCHES * workload.batch_size)
    target_lengths = source_lengths * random.lognormal(0, 0.15, len(source_lengths))
    ids = np.arange(len(SPECIALS), workload.vocabulary)
    frequencies = 1 / np.arange(1, len(ids) + 1)
    sides = []
    for drawn in (source_lengths, target_lengths):
        lengths = drawn.round().clip(1, MAX_TOKENS).astype(np.int64)
        tokens = random.choice(ids, lengths.sum(), p=frequencies / frequencies.sum())
        sides.append(blobs.write(Sequences(tokens, lengths).to_bytes()))
    return Examples(source=sides[0], target=sides[1])


@contextmanager
def _logged_warnings() -> Iterator[list[logging.LogRecord]]:
    """Gives a list that fills with the warnings that the engine logs."""
    handler = BufferingHandler(capacity=1000)
    handler.setLevel(logging.WARNING)
    logger = logging.getLogger("tagbench.engine")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
