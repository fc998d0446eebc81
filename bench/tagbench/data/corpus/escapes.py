"""Undoing escapes such as `&gt;` in tokenised corpora. In raw text they are what its author wrote, and stay."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tagbench.common.lines import File
from tagbench.common.tokenised import SAMPLE_LINES, is_tokenised, unescape
from tagbench.data.corpus.formats import Format, Row


def even_sample(rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """Up to `SAMPLE_LINES` rows at even steps from first to last, in one pass."""
    sample: list[Sequence[str]] = []
    step = 1
    for number, row in enumerate(rows):
        if number % step == 0:
            sample.append(row)
            if len(sample) > SAMPLE_LINES:
                sample = sample[::2]
                step *= 2
    return sample


class _Sides:
    """The sides of a corpus, each of which may be tokenised.

    Judging that takes a pass over the corpus, so it is put off until a line has an escape.
    """

    def __init__(self, rows: Callable[[], Iterable[Sequence[str]]]) -> None:
        self._rows = rows
        self._tokenised: list[bool] = []

    def unescaped(self, line: str, side: int) -> str:
        """A line of one side, with its escapes undone if that side is tokenised."""
        plain = unescape(line)
        if plain == line:
            return line
        if not self._tokenised:
            sides = zip(*even_sample(self._rows()), strict=True)
            self._tokenised = [is_tokenised([line for line in lines if line.strip()]) for lines in sides]
        return plain if self._tokenised[side] else line


class Unescaped:
    """A parallel corpus with the escapes undone on each side that is tokenised."""

    def __init__(self, corpus: Format) -> None:
        self._corpus = corpus
        self._sides = _Sides(lambda: (row[:2] for row in corpus.rows()))

    def rows(self) -> Iterator[Row]:
        for row in self._corpus.rows():
            source, target, document = row
            if "&" in source or "&" in target:
                yield self._sides.unescaped(source, 0), self._sides.unescaped(target, 1), document
            else:
                yield row


def unescaped_lines(file: File) -> Iterator[str]:
    """The lines of monolingual text, with the escapes undone if it is tokenised."""
    sides = _Sides(lambda: ((line,) for line in file.lines()))
    for line in file.lines():
        yield sides.unescaped(line, 0)
