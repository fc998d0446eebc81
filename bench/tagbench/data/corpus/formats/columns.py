"""Which columns of a table, or keys of a record, hold text. The others hold ids, scores, addresses or codes."""

import re
from collections.abc import Mapping, Sequence

from tagbench.common.languages import is_language
from tagbench.data.corpus.formats import headings
from tagbench.data.corpus.formats.headings import Headings

Cells = Mapping[int, Sequence[str]]  # By column: its cells in the first rows, without the empty ones.

SAMPLE_ROWS = 200  # These show which columns hold text.
SENTENCE_WORDS = 3  # A cell with fewer may be a term or a label.

_NUMBER_LICENCE_OR_ADDRESS = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?|CC[- ]?(BY|0)\b.*|https?://\S+")
_NUMBERED_ID = re.compile(r"\S*[\d_]\S*|(\S+ ){1,2}\S*\d")  # As `s12`, `doc_a` and `Genesis 1:1` are.
_ONE_WORD = re.compile(r"\S*[^\s.!?]")


def holds_text(cells: Sequence[str]) -> bool:
    """False for a column of numbers, licences or web addresses, and for one that repeats a language's code."""
    if not cells:
        return True
    if len(cells) > 1 and len(set(cells)) == 1 and is_language(cells[0]):
        return False
    return not all(map(_NUMBER_LICENCE_OR_ADDRESS.fullmatch, cells))


def with_text(header: Headings, cells: Cells) -> dict[int, str]:
    """The headings of the columns that hold text. `id` is among them only if it holds text, such as Indonesian."""
    texts = {}
    for column, heading in header.items():
        is_ids = headings.may_head_ids(heading) and _holds_ids(column, cells)
        if holds_text(cells[column]) and not is_ids:
            texts[column] = heading
    return texts


def _holds_ids(column: int, cells: Cells) -> bool:
    """Whether a column has numbered labels, or has only single words although another has sentences."""
    if not cells[column]:
        return False
    numbered = [cell for cell in cells[column] if _NUMBERED_ID.fullmatch(cell)]
    if len(numbered) > len(cells[column]) / 2:
        return True
    has_single_words = all(map(_ONE_WORD.fullmatch, cells[column]))
    return has_single_words and any(map(_holds_sentences, cells.values()))


def _holds_sentences(cells: Sequence[str]) -> bool:
    sentences = [cell for cell in cells if len(cell.split()) >= SENTENCE_WORDS]
    return len(sentences) > len(cells) / 2
