"""The file `results.csv`: a row of scores for each run, split and domain."""

from collections.abc import Iterator, Sequence

from tagbench.report.formats.csv import as_csv
from tagbench.report.lookup import domains_and_pooled
from tagbench.report.outputs import output_name
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import Split

# The file was released without a column for TER, and users' scripts rely on its columns. Every other metric of a study
# gets a column, so a new metric needs no entry here.
METRICS_WITHOUT_A_COLUMN = {"ter"}


def results_csv(results: Results) -> bytes:
    """The contents of `results.csv`."""
    metrics = [metric for metric in results.metrics if metric not in METRICS_WITHOUT_A_COLUMN]
    heading = (
        "run",
        "pair",
        "variant",
        "seed",
        *results.study.axes,
        "status",
        "split",
        "domain",
        *metrics,
        "hypotheses",
    )
    rows: list[Sequence[object]] = [heading]
    for run in results.runs:
        rows += _rows_of_run(results, run, metrics)
    return as_csv(rows)


def _rows_of_run(results: Results, run: Run, metrics: Sequence[str]) -> Iterator[Sequence[object]]:
    """A run's rows. One without scores has blank validation rows, whose status says why."""
    axis_values = [run.cell.shown(axis) for axis in results.study.axes]
    description = (run.name, run.pair, run.variant, run.seed, *axis_values, run.status)
    domains = domains_and_pooled(results.study)
    if not run.evaluations:
        no_scores = [""] * len(metrics)
        for domain in domains:
            yield (*description, "valid", domain, *no_scores, "")
    for split in run.evaluations:
        for domain in domains:
            path = f"{results.layout.outputs.name}/{run.name}/{output_name(run, split, domain)}"
            yield (*description, split, domain, *_scores(run, split, domain, metrics), path)


def _scores(run: Run, split: Split, domain: str, metrics: Sequence[str]) -> list[str]:
    """The run's score in each metric. One that is not computed on this split is blank."""
    scores = run.evaluations[split].scored.scores[domain]
    return [f"{scores[metric]:.4f}" if metric in scores else "" for metric in metrics]
