"""The formats of parallel text. Each has its `files`, and yields `rows()` of source, target and document."""

from tagbench.data.corpus.formats.moses import Moses
from tagbench.data.corpus.formats.records import Records
from tagbench.data.corpus.formats.rows import NotParallel, Row
from tagbench.data.corpus.formats.table import Table
from tagbench.data.corpus.formats.tmx import Tmx

__all__ = ["Format", "Moses", "NotParallel", "Records", "Row", "Table", "Tmx"]

Format = Moses | Tmx | Table | Records
