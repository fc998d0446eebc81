"""Writing a study's results, outputs and report into its directory."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl

from tagbench import wing
from tagbench.directory.results import Results
from tagbench.directory.upkeep import publish
from tagbench.files import write_file
from tagbench.report import figures
from tagbench.report.document import Document, Section
from tagbench.report.evidence import compare
from tagbench.report.formats import render
from tagbench.report.outputs import hypotheses, results_csv
from tagbench.report.sections import (
    answer,
    attention,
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


def build_document(results: Results, quote: bool) -> Document:
    comparisons = compare(results)
    sections = {
        "Answer": answer.blocks(results, comparisons),
        "Setups": setups.blocks(results),
        "Back-translation": wing.report_blocks(results),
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


def write_report(results: Results, quote: bool = True) -> Path:
    """Write `results.csv`, `outputs/` and `report/`, and give the path of the page.

    Without `quote` the report holds no text of the corpora, and can be shared where they cannot.
    """
    layout = results.layout
    outputs = {
        f"{run.name}/{name}": text for run in results.plan.runs for name, text in hypotheses(run, results).items()
    }
    publish(layout, layout.outputs, outputs)
    write_file(layout.results, results_csv(results))
    with mpl.rc_context(figures.STYLE):
        publish(layout, layout.report, render(build_document(results, quote)))
    return layout.report / "index.html"


def write_comparison(studies: Sequence[Results], folder: Path | str) -> Path:
    """Write a report that sets studies side by side, and give the path of its page."""
    with mpl.rc_context(figures.STYLE):
        for name, content in render(build_comparison(studies)).items():
            write_file(Path(folder, name), content)
    return Path(folder, "index.html")
