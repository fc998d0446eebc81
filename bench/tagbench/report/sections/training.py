"""Training curves, and the runs that gave no score."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tagbench.engine.checkpoint import Epoch
from tagbench.report import figures
from tagbench.report.document import Block, Figures, Table
from tagbench.report.evidence import runs_at
from tagbench.store.results import Results
from tagbench.store.runs import Run

GOOD = 0.9  # The share of the best validation accuracy on the same tokens that a good run reaches.

ACCURACIES: dict[str, Callable[[Epoch], float]] = {
    "training": lambda point: point.train.accuracy,
    "validation": lambda point: point.valid.accuracy,
}


def _peak(run: Run) -> float:
    return max((point.valid.accuracy for point in run.latest.curve), default=0)


def _by_kind(runs: Sequence[Run], best: Mapping[str, float]) -> dict[str, list[Run]]:
    kinds: dict[str, list[Run]] = {kind: [] for kind in figures.KINDS}
    for run in runs:
        kinds[
            run.status if run.status in kinds else "good" if _peak(run) >= GOOD * best[run.cell.encoding] else "slow"
        ].append(run)
    return kinds


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    for pair in study.pairs:
        if choice := results.choices.get(pair):
            groups = {variant: runs_at(results, pair, variant, choice.matched.name) for variant in study.searched}
            panels = {
                f"loss-{pair}": figures.curves(pair, "Validation loss (nats a token)", groups, lambda p: p.valid.loss),
                f"accuracy-{pair}": figures.curves(pair, "Validation accuracy (%)", groups, ACCURACIES["validation"]),
            }
            yield Figures(f"The matched cell of {pair}, with a line for each seed.", panels)

        runs = [run for run in results.runs if run.pair == pair and run.variant in study.searched and run.latest.curve]
        if not runs:
            continue
        best = {run.cell.encoding: _peak(run) for run in sorted(runs, key=_peak)}  # Tokens differ between them.
        top = max(value(point) for run in runs for point in run.latest.curve for value in ACCURACIES.values())
        panels = {}
        for split, value in ACCURACIES.items():
            for variant in study.searched:
                kinds = _by_kind([run for run in runs if run.variant == variant], best)
                panel = figures.curves(f"{pair}, {variant}", f"{split.capitalize()} accuracy (%)", kinds, value)
                panel.axes[0].set_ylim(0, 1.05 * top + 0.1)
                panels[f"{split}-{pair}-{variant}"] = panel
        yield Figures(f"Every run of {pair}. A good run reaches {GOOD:.0%} of the best validation accuracy.", panels)

    rows = [(run.name, run.status, str(len(run.latest.curve))) for run in results.runs if run.status != "finished"]
    if rows:
        caption = f"Runs without a score ({len(rows)})"
        yield Table("unscored", caption, ("Run", "Status", "Epochs"), rows, range(2, 3), folded=len(rows) > 12)
