"""A figure as SVG or PDF. The files hold no date, so the same figure always gives the same bytes."""

import io
import warnings

from matplotlib.figure import Figure


def as_svg(figure: Figure) -> bytes:
    return _saved(figure, "svg", date_key="Date")


def as_pdf(figure: Figure) -> bytes:
    return _saved(figure, "pdf", date_key="CreationDate")


def _saved(figure: Figure, file_format: str, date_key: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # matplotlib warns of each character that its font lacks, but SVG text is drawn with the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format=file_format, metadata={date_key: None})
    return buffer.getvalue()
