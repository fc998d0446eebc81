"""Successive halving over epochs."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from tagbench.store.runs import Run
from tagbench.study.cell import Cell

RUNGS = (1 / 8, 1 / 4, 1 / 2)  # The shares of a cell's epochs after which the worse half is dropped.
FINALISTS = 2  # Never fewer groups than this go on.
SCHEDULE = {"epochs", "learning_rate", "decay_start", "learning_rate_decay", "decay_epochs"}  # These give the rates.

Losses = Callable[[Cell, int], Sequence[float] | None]
"""Gives each variant's best validation loss up to an epoch, or None until every variant has got there."""


@dataclass(frozen=True)
class Rung:
    """A point at which cells are compared. The cells of a group have been trained alike up to there."""

    groups: Sequence[Sequence[Cell]]
    keep: int  # How many groups each variant keeps.

    def beaten(self, losses: Mapping[str, Sequence[float]]) -> set[str]:
        """The names of the cells that go no further, by the losses that are known. Further losses can only add some."""
        groups = [group for group in self.groups if all(cell.name in losses for cell in group)]
        # The cells of a group have the same losses, but for those that were cancelled.
        by_group = [
            [min(each) for each in zip(*(losses[cell.name] for cell in group), strict=True)] for group in groups
        ]
        best = _best_groups(by_group, self.keep)
        return {cell.name for number, group in enumerate(groups) if number not in best for cell in group}


def halve(cells: Sequence[Cell], losses: Losses) -> tuple[list[Cell], Rung | None]:
    """The cells that are still in the search, and the rung at which they wait. With None, they are the finalists.

    A rung is decided only when all its losses are known, so the order in which they arrived is of no account.
    """
    remaining = list(cells)
    for share in RUNGS:
        groups = _groups(remaining, share)
        keep = max(FINALISTS, len(groups) // 2)
        if len(groups) <= keep:
            continue
        answers = {cell.name: losses(cell, _rung_epoch(cell, share)) for cell in remaining}
        known = {name: answer for name, answer in answers.items() if answer is not None}
        rung = Rung(groups, keep)
        if len(known) < len(answers):
            return remaining, rung
        beaten = rung.beaten(known)
        remaining = [cell for cell in remaining if cell.name not in beaten]
    return remaining, None


def best_loss(run: Run, epoch: int) -> float:
    """The lowest validation loss up to an epoch, or infinity if the run failed on its way there."""
    curve = run.checkpoint.curve[:epoch]
    if len(curve) < epoch and not run.checkpoint.stopped_early:
        return math.inf
    return min(point.valid.loss for point in curve)


def _rung_epoch(cell: Cell, share: float) -> int:
    return math.ceil(share * cell.train.epochs)


def _groups(cells: Sequence[Cell], share: float) -> list[list[Cell]]:
    """The cells, with those together that have been trained alike up to this rung."""
    groups: dict[Hashable, list[Cell]] = {}
    for cell in cells:
        epoch = _rung_epoch(cell, share)
        # A neural reverse model is trained with the whole schedule, so its pairs differ from the start.
        rates = cell.train.rates if cell.backtranslation.method == "nmt" else cell.train.rates[:epoch]
        other_options = cell.train.model_dump_json(exclude=SCHEDULE)
        linear_epochs = cell.train.epochs if cell.train.is_linear else None  # Every step's rate depends on them.
        key = cell.model, cell.encoding, cell.backtranslation, other_options, rates, linear_epochs, epoch
        groups.setdefault(key, []).append(cell)
    return list(groups.values())


def _best_groups(losses: Sequence[Sequence[float]], keep: int) -> set[int]:
    """The numbers of the groups that are among some variant's `keep` best. `losses` is [groups, variants]."""
    best: set[int] = set()
    for of_variant in zip(*losses, strict=True):
        ranking = sorted(range(len(of_variant)), key=of_variant.__getitem__)
        best.update(group for group in ranking[:keep] if math.isfinite(of_variant[group]))
    return best
