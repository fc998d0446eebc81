"""The section "Training": training curves, and the runs that gave no score."""

from collections.abc import Iterator, Mapping, Sequence

from tagbench.engine.checkpoint import Epoch
from tagbench.report.document import Block, Figures, Table
from tagbench.report.figures.curves import OUTCOME_STYLES, plot_curves
from tagbench.report.lookup import matched_runs
from tagbench.store.results import Results
from tagbench.store.runs import Run

GOOD_SHARE = 0.9  # A good run reaches this share of the best validation accuracy, and a slow run does not.


def _validation_loss(epoch: Epoch) -> float:
    return epoch.valid.loss


def _validation_accuracy(epoch: Epoch) -> float:
    return epoch.valid.accuracy


def _training_accuracy(epoch: Epoch) -> float:
    return epoch.train.accuracy


ACCURACIES = {"training": _training_accuracy, "validation": _validation_accuracy}


def blocks(results: Results) -> Iterator[Block]:
    for pair in results.study.pairs:
        if pair in results.choices:
            yield _curves_of_matched_cell(results, pair)
        yield from _curves_of_every_run(results, pair)
    yield from _unscored_runs(results)


def _curves_of_matched_cell(results: Results, pair: str) -> Figures:
    """Validation loss and accuracy at the matched cell, with a colour for each variant."""
    runs = {variant: matched_runs(results, pair, variant) for variant in results.study.searched}
    loss = plot_curves(pair, "Validation loss (nats a token)", runs, _validation_loss, legend_at="upper right")
    accuracy = plot_curves(pair, "Validation accuracy (%)", runs, _validation_accuracy)
    panels = {f"loss-{pair}": loss, f"accuracy-{pair}": accuracy}
    return Figures(f"The matched cell of {pair}, with a line for each seed.", panels)


def _curves_of_every_run(results: Results, pair: str) -> Iterator[Figures]:
    """Training and validation accuracy at every cell, with a plot for each variant and all plots on one scale."""
    variants = results.study.searched
    runs = [run for run in results.runs if run.pair == pair and run.variant in variants and run.latest.curve]
    if not runs:
        return
    best = _best_accuracy_by_encoding(runs)
    epochs = [epoch for run in runs for epoch in run.latest.curve]
    highest = max(max(epoch.train.accuracy, epoch.valid.accuracy) for epoch in epochs)

    panels = {}
    for split, accuracy in ACCURACIES.items():
        for variant in variants:
            of_variant = [run for run in runs if run.variant == variant]
            y_label = f"{split.capitalize()} accuracy (%)"
            panel = plot_curves(f"{pair}, {variant}", y_label, _by_outcome(of_variant, best), accuracy)
            panel.axes[0].set_ylim(0, 1.05 * highest + 0.1)
            panels[f"{split}-{pair}-{variant}"] = panel
    yield Figures(f"Every run of {pair}. A good run reaches {GOOD_SHARE:.0%} of the best validation accuracy.", panels)


def _peak_accuracy(run: Run) -> float:
    """The run's highest validation accuracy in any epoch."""
    return max((epoch.valid.accuracy for epoch in run.latest.curve), default=0)


def _best_accuracy_by_encoding(runs: Sequence[Run]) -> dict[str, float]:
    """The highest validation accuracy for each encoding. Accuracy counts tokens, so it compares only within one."""
    best: dict[str, float] = {}
    for run in runs:
        encoding = run.cell.encoding
        best[encoding] = max(best.get(encoding, 0), _peak_accuracy(run))
    return best


def _by_outcome(runs: Sequence[Run], best: Mapping[str, float]) -> dict[str, list[Run]]:
    """The runs grouped as good, slow, pruned or diverged. `best` has the highest accuracy for each encoding."""
    groups: dict[str, list[Run]] = {outcome: [] for outcome in OUTCOME_STYLES}
    for run in runs:
        if run.status in ("pruned", "diverged"):
            groups[run.status].append(run)
        elif _peak_accuracy(run) >= GOOD_SHARE * best[run.cell.encoding]:
            groups["good"].append(run)
        else:
            groups["slow"].append(run)
    return groups


def _unscored_runs(results: Results) -> Iterator[Table]:
    """A table of the runs that have not finished with a score, if there are any."""
    rows = [(run.name, run.status, str(len(run.latest.curve))) for run in results.runs if run.status != "finished"]
    if rows:
        caption = f"Runs without a score ({len(rows)})"
        yield Table("unscored", caption, ("Run", "Status", "Epochs"), rows, numbers=range(2, 3), folded=len(rows) > 12)
