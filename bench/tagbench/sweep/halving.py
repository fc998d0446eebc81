"""Successive halving over epochs."""

import math
from collections.abc import Callable, Hashable, Sequence

from tagbench.study.cell import Cell

RUNGS = (1 / 8, 1 / 4, 1 / 2)  # Shares of a cell's epochs.
FINALISTS = 2  # Never fewer groups than this go on.

Losses = Callable[[Cell, int], Sequence[float] | None]
"""Each variant's best validation loss up to an epoch; None until every variant is there."""


def _rung_epoch(cell: Cell, share: float) -> int:
    return math.ceil(share * cell.train.epochs)


def prefix(cell: Cell, epoch: int) -> Hashable:
    """Equal for cells that cannot be told apart yet."""
    schedule = {"epochs", "learning_rate", "decay_start", "learning_rate_decay", "decay_epochs"}
    # A neural reverse model is trained with the whole schedule, so its pairs differ from the start.
    rates = cell.train.rates if cell.backtranslation.method == "nmt" else cell.train.rates[:epoch]
    return cell.model, cell.encoding, cell.backtranslation, cell.train.model_dump_json(exclude=schedule), rates, epoch


def halve(cells: Sequence[Cell], losses: Losses) -> tuple[list[Cell], bool]:
    """The cells still in the race, and whether they are the finalists.

    A rung is decided only when all its losses are known, so the order in which they arrived is of no
    account. The better half goes on, by each variant's own ranking: a cell kept for one is kept for all.
    """
    alive = list(cells)
    for share in RUNGS:
        groups: dict[Hashable, list[Cell]] = {}
        for cell in alive:
            groups.setdefault(prefix(cell, _rung_epoch(cell, share)), []).append(cell)
        keep = max(FINALISTS, len(groups) // 2)
        if len(groups) <= keep:
            continue
        answers = {cell.name: losses(cell, _rung_epoch(cell, share)) for cell in alive}
        known = {name: answer for name, answer in answers.items() if answer is not None}
        if len(known) < len(answers):
            return alive, False
        # A group's cells answer alike, but for those that were cancelled.
        table = [[*map(min, zip(*(known[cell.name] for cell in group), strict=True))] for group in groups.values()]
        kept = {
            group
            for column in zip(*table, strict=True)
            for loss, group in sorted((loss, group) for group, loss in enumerate(column))[:keep]
            if math.isfinite(loss)
        }
        names = {cell.name for number, group in enumerate(groups.values()) if number in kept for cell in group}
        alive = [cell for cell in alive if cell.name in names]
    return alive, True
