"""Writing a study's results, outputs and report into its directory."""

from pathlib import Path

import matplotlib as mpl

from tagbench.directory import Results, publish
from tagbench.files import write_file
from tagbench.report import figures
from tagbench.report.document import Document, Section
from tagbench.report.evidence import compare
from tagbench.report.formats import render
from tagbench.report.outputs import hypotheses, results_csv
from tagbench.report.sections import answer, corpora, grid, provenance, scores, training


def build_document(results: Results) -> Document:
    comparisons = compare(results)
    sections = {
        "Answer": answer.blocks(results, comparisons),
        "Scores": scores.blocks(results, comparisons),
        "Grid": grid.blocks(results),
        "Training": training.blocks(results),
        "Data": corpora.blocks(results.study, results.data),
        "Reproducing": provenance.blocks(results),
    }
    filled = [Section(title, blocks) for title, section in sections.items() if (blocks := list(section))]
    return Document(f"Do domain tags help? {results.study.name}", filled)


def write_report(results: Results) -> Path:
    """Write `results.csv`, `outputs/` and `report/`, and give the path of the page."""
    layout = results.layout
    outputs = {
        f"{run.name}/{name}": text for run in results.plan.runs for name, text in hypotheses(run, results).items()
    }
    publish(layout, layout.outputs, outputs)
    write_file(layout.results, results_csv(results))
    with mpl.rc_context(figures.STYLE):
        publish(layout, layout.report, render(build_document(results)))
    return layout.report / "index.html"
