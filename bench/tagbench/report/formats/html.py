"""A document as one HTML page that holds its own images. The template is `page.html`."""

import base64
from collections.abc import Mapping
from importlib import resources

import jinja2

from tagbench.report.document import Document


def as_html(document: Document, images: Mapping[str, bytes]) -> str:
    """The page. `images` has the SVG of each of the document's figures, by name."""
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    template: jinja2.Template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    embedded = {name: base64.b64encode(svg).decode() for name, svg in images.items()}
    return template.render(document=document, images=embedded)
