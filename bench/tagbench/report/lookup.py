"""Looking up runs, domains and test sets in a study's results."""

from collections.abc import Iterable
from typing import TypeVar

from tagbench.data.prepared import PairData
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import Cell
from tagbench.study.schema import POOLED, Split, Study

Item = TypeVar("Item")


def runs_at(results: Results, pair: str, variant: str, cell: Cell) -> list[Run]:
    """The runs of a variant at a cell: one for each seed."""
    return [run for run in results.runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell.name)]


def matched_runs(results: Results, pair: str, variant: str) -> list[Run]:
    """The runs of a variant at the pair's matched cell, which must have been chosen."""
    return runs_at(results, pair, variant, results.choices[pair].matched)


def is_tested(run: Run) -> bool:
    """Whether the run has translated the test set. A diverged run has not, although it has a test score."""
    return "test" in run.evaluations


def has_several_setups(study: Study) -> bool:
    """Whether the grid varies the architecture, the segmentation or the data, and not only searched options."""
    return len(study.setups) > 1


def domains_and_pooled(study: Study) -> tuple[str, ...]:
    """The sets that a run has scores for: each trained domain, and then all of them together."""
    return (*study.domains, POOLED)


def lines_with_pooled(data: PairData, split: Split) -> dict[str, range]:
    """The line numbers of each domain in the pooled set, and then those of the whole set."""
    return data.lines(split) | {POOLED: range(data.size(split))}


def distinct(items: Iterable[Item]) -> list[Item]:
    """The items without repeats, in the order in which they first come."""
    return list(dict.fromkeys(items))
