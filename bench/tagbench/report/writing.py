"""Putting the report together from its sections, and writing it with the study's other results."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl

from tagbench.common.destinations import write_folder
from tagbench.report.document import Document, Section
from tagbench.report.evidence import compare
from tagbench.report.figures.style import STYLE
from tagbench.report.formats.files import render
from tagbench.report.outputs import output_files
from tagbench.report.results_table import results_csv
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
    """A study's report. Without `quote` it holds no text of the corpora. A section with no blocks is left out."""
    comparisons = compare(results)
    blocks_by_title = {
        "Answer": answer.blocks(results, comparisons),
        "Setups": setups.blocks(results),
        "Back-translation": backtranslation.blocks(results),
        "Scores": scores.blocks(results, comparisons),
        "Grid": grid.blocks(results),
        "Training": training.blocks(results),
        "Probes": probes.blocks(results),
        "Attention": attention.blocks(results, quote),
        "Changes": changes.blocks(results, comparisons) if quote else [],
        "Data": corpora.blocks(results.study, results.data),
        "Reproducing": provenance.blocks(results),
    }
    sections = [Section(title, list(blocks)) for title, blocks in blocks_by_title.items()]
    with_blocks = [section for section in sections if section.blocks]
    return Document(f"Do domain tags help? {results.study.name}", with_blocks)


def render_report(results: Results, quote: bool) -> dict[str, bytes]:
    """Every file of the report, by path. Without `quote` they hold no text of the corpora."""
    with mpl.rc_context(STYLE):
        return render(build_document(results, quote))


def write_results(results: Results, quote: bool = True) -> None:
    """Write `results.csv`, `outputs/` and `report/` in the study's directory."""
    layout = results.layout
    folders = {layout.outputs: output_files(results), layout.report: render_report(results, quote)}
    publish(layout, folders, beside={layout.results: results_csv(results)})


def write_comparison(studies: Sequence[Results], folder: Path | str) -> Path:
    """Write a report that sets studies side by side, and give the path of its page."""
    with mpl.rc_context(STYLE):
        files = render(build_comparison(studies))
    write_folder(Path(folder), "report", files)
    return Path(folder, "index.html")
