"""Asking Optuna's tree-structured Parzen estimator for the next cells to try."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tagbench.common.values import Frozen, JobResult
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagbench.study.cell import Value
from tagbench.study.grid import TPE_RANDOM_TRIALS, WHOLE_NUMBERS, Grid, Range
from tagpool.blobs import Digest

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

GOLDEN_RATIO = 0.6180339887  # Its multiples, less their whole parts, spread evenly between 0 and 1.

Axis = tuple[Value, ...] | Range


class Trial(Frozen):
    """A cell that has been tried, by the values of the searched axes, with its validation BLEU."""

    values: dict[str, Value]
    score: float


class Proposed(JobResult):
    """The next cells, by the values of the searched axes."""

    cells: tuple[dict[str, Value], ...]

    @property
    def blobs(self) -> set[Digest]:
        return set()


class Propose(Spec[Proposed]):
    """Propose `count` cells. As a job, the answer stays in the ledger whatever a later Optuna would say."""

    kind = "propose"
    verb = "proposing cells"
    version = 1
    result = Proposed

    grid: Grid
    history: tuple[Trial, ...]
    count: int
    seed: int

    def run(self, context: Context) -> Proposed:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        space = distributions(self.grid)
        sampler = optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=TPE_RANDOM_TRIALS, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in self.history:
            study.add_trial(optuna.trial.create_trial(params=trial.values, distributions=space, value=trial.score))
        return self._rounded([study.ask(space).params for _ in range(self.count)])

    def assumed_result(self, make_digest: MakeDigest) -> Proposed:
        """Cells that spread evenly over the ranges, and go through the combinations of the listed values."""
        cells = []
        for number in range(len(self.history), len(self.history) + self.count):
            cell: dict[str, Value] = {}
            combination = number
            for name, axis in self.grid.items():
                if isinstance(axis, Range):
                    cell[name] = _point_in(axis, share=(0.5 + number * GOLDEN_RATIO) % 1)
                else:
                    combination, place = divmod(combination, len(axis))
                    cell[name] = axis[place]
            cells.append(cell)
        return self._rounded(cells)

    def _rounded(self, cells: list[dict[str, Value]]) -> Proposed:
        rounded = [{name: _round(name, value, self.grid[name]) for name, value in cell.items()} for cell in cells]
        return Proposed(cells=tuple(rounded))


def distributions(grid: Mapping[str, Axis]) -> dict[str, "BaseDistribution"]:
    """A grid's axes in Optuna's terms."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    space: dict[str, BaseDistribution] = {}
    for name, axis in grid.items():
        if not isinstance(axis, Range):
            space[name] = CategoricalDistribution(axis)
        elif name in WHOLE_NUMBERS:
            space[name] = IntDistribution(int(axis.low), int(axis.high), log=axis.log)
        else:
            space[name] = FloatDistribution(axis.low, axis.high, log=axis.log)
    return space


def _point_in(axis: Range, share: float) -> float:
    if axis.log:
        return float(axis.low * (axis.high / axis.low) ** share)
    return axis.low + share * (axis.high - axis.low)


def _round(name: str, value: Value, axis: Axis) -> Value:
    """A sampled number as a cell has it: whole, or to three digits, which make a readable name."""
    if not isinstance(axis, Range) or not isinstance(value, int | float):
        return value
    if name not in WHOLE_NUMBERS:
        return min(max(float(f"{value:.3g}"), axis.low), axis.high)
    whole = int(value)
    if name == "hidden_size" and whole > axis.low:  # It must be even, since two directions share it.
        return whole - whole % 2
    return whole
