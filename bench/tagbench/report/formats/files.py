"""Turning a document into the files of a report's folder."""

from tagbench.report.document import Document, Figures, Table
from tagbench.report.formats.csv import as_csv
from tagbench.report.formats.html import as_html
from tagbench.report.formats.images import as_pdf, as_svg
from tagbench.report.formats.latex import as_latex
from tagbench.report.formats.markdown import as_markdown


def render(document: Document) -> dict[str, bytes]:
    """Every file of the report, by path: each table and figure by itself, and the whole as Markdown and HTML."""
    files = {}
    images = {}
    for block in document.blocks:
        if isinstance(block, Table):
            files[f"tables/{block.name}.tex"] = as_latex(block).encode()
            files[f"tables/{block.name}.csv"] = as_csv([block.heading, *block.rows])
        elif isinstance(block, Figures):
            for name, figure in block.panels.items():
                images[name] = as_svg(figure)
                files[f"figures/{name}.svg"] = images[name]
                files[f"figures/{name}.pdf"] = as_pdf(figure)
    files["report.md"] = as_markdown(document).encode()
    files["index.html"] = as_html(document, images).encode()
    return files
