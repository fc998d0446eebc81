"""What the search wants of a run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tagbench.store.runs import Position
from tagbench.study.cell import Cell
from tagbench.study.schema import Split

# A cell is chosen or can still be; or it can at most become a like cell; or it can become neither.
Prospect = Literal["open", "like", "beaten"]


def run_name(pair: str, variant: str, cell: Cell, seed: int) -> str:
    """As in `de-en.tagged.learning_rate=0.1.seed2`."""
    return f"{pair}.{variant}.{cell.name}.seed{seed}"


@dataclass(frozen=True)
class Goal:
    """A run, and how far it is to be taken for now."""

    pair: str
    variant: str
    cell: Cell
    seed: int
    position: Position
    epoch: int | None = None  # The epoch to train it to, if that is not its last.
    splits: tuple[Split, ...] = ()  # The held-out sets to decode and score, one after the other.
    is_pruned: bool = False  # Halving has dropped its cell.
    is_analysed: bool = False  # It is at its setup's matched cell, where attention and the like are measured.
    is_probed: bool = False  # It is at its pair's matched cell, where the test sets are decoded under other tags.
    measures_noise: bool = False  # It is at a like cell, so its test set is scored, but for the spread alone.
    decides_seeds: bool = False  # `final_seeds: auto` waits for its test scores.
    is_outranked: bool = False  # Its setup has chosen another cell.

    @cached_property
    def name(self) -> str:
        return run_name(self.pair, self.variant, self.cell, self.seed)
