"""Writing a study's results, outputs and report into its directory."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl

from tagbench.common.destinations import write_folder
from tagbench.report import figures
from tagbench.report.document import Document, Section
from tagbench.report.evidence import compare
from tagbench.report.formats import render
from tagbench.report.outputs import hypotheses, results_csv
from tagbench.report.sections import (
    answer,
    attention,
    backtranslation,
    changes,
    corpora,
    grid,
    probes,
    provenance,
    scores,
    setups,
    training,
)
from tagbench.report.studies import build_comparison
from tagbench.store.publishing import publish
from tagbench.store.results import Results


def build_document(results: Results, quote: bool) -> Document:
    comparisons = compare(results)
    sections = {
        "Answer": answer.blocks(results, comparisons),
        "Setups": setups.blocks(results),
        "Back-translation": backtranslation.blocks(results),
        "Scores": scores.blocks(results, comparisons),
        "Grid": grid.blocks(results),
        "Training": training.blocks(results),
        "Probes": probes.blocks(results),
        "Attention": attention.blocks(results, quote),
        "Changes": changes.blocks(results, comparisons if quote else []),
        "Data": corpora.blocks(results.study, results.data),
        "Reproducing": provenance.blocks(results),
    }
    filled = [Section(title, blocks) for title, section in sections.items() if (blocks := list(section))]
    return Document(f"Do domain tags help? {results.study.name}", filled)


def render_report(results: Results, quote: bool) -> dict[str, bytes]:
    """Every file of the report, by path. Without `quote` they hold no text of the corpora."""
    with mpl.rc_context(figures.STYLE):
        return render(build_document(results, quote))


def write_results(results: Results, quote: bool = True) -> None:
    """Write `results.csv`, `outputs/` and `report/` in the study's directory."""
    layout = results.layout
    outputs = {f"{run.name}/{name}": text for run in results.runs for name, text in hypotheses(run, results).items()}
    folders = {layout.outputs: outputs, layout.report: render_report(results, quote)}
    publish(layout, folders, beside={layout.results: results_csv(results)})


def write_comparison(studies: Sequence[Results], folder: Path | str) -> Path:
    """Write a report that sets studies side by side, and give the path of its page."""
    with mpl.rc_context(figures.STYLE):
        write_folder(Path(folder), "report", render(build_comparison(studies)))
    return Path(folder, "index.html")
