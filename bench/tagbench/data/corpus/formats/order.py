"""Which of a file's two texts is the source, where the file itself does not name their languages."""

from dataclasses import dataclass

from tagbench.common.errors import UsageError
from tagbench.common.lines import File
from tagbench.data.corpus.formats import headings
from tagbench.data.corpus.formats.headings import Positions


@dataclass(frozen=True)
class Order:
    """What the study and the file's name say about the order. The study's `columns` count first."""

    file: File
    languages: tuple[str, str]  # Source and target.
    columns: tuple[str, ...]  # The corpus's setting, or empty.
    name_has_source_first: bool | None  # None if the name does not give both languages.

    def arrange(self, texts: Positions) -> tuple[Positions, bool]:
        """Source and target among two columns of text, and whether that is only assumed."""
        if len(self.columns) > 2:
            return self.by_setting()
        if self.columns:
            (source, target), is_assumed = self.by_setting()
            return (texts[source], texts[target]), is_assumed
        if self.name_has_source_first is False:
            return (texts[1], texts[0]), False
        return texts, self.name_has_source_first is None

    def by_setting(self) -> tuple[Positions, bool]:
        """Source and target among `columns`. `[target, source]` fits any pair, so its languages are assumed."""
        named = dict(enumerate(self.columns))
        if positions := headings.by_language(named, self.languages, self.file):
            return positions, False
        if positions := headings.by_role(named):
            return positions, True
        raise UsageError(
            f"{self.file}: columns is [{', '.join(self.columns)}], but must name "
            f"{' and '.join(self.languages)}, or source and target"
        )
