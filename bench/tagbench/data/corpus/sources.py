"""From a place named in a study to the files of one pair's corpus."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.lines import File
from tagbench.common.progress import Progress
from tagbench.data.corpus import names, opus
from tagbench.data.corpus.formats import Format, Moses, NotParallel, Records, Table, Tmx, records
from tagbench.data.corpus.formats.delimited import Csv, Tsv
from tagbench.data.corpus.formats.order import Order
from tagbench.study.corpora import file_pair
from tagbench.study.schema import languages

DOCUMENT_SUFFIXES = ("ids", "docs")
TABLES: dict[str, type[Tsv] | type[Csv]] = {".tsv": Tsv, ".txt": Tsv, ".csv": Csv}
RECORDS = {
    ".json": records.json_document,
    ".jsonl": records.json_lines,
    ".ndjson": records.json_lines,
    ".parquet": records.parquet,
}
KINDS = (".zip", ".tmx", *TABLES, *RECORDS)  # Of files that have both languages.
# A file of these kinds is taken for a corpus. One of the others may be anything, such as notes or a Moses prefix.
CORPUS_KINDS = (".zip", ".tmx", ".tsv")

_NO_CORPUS = re.compile(r"[._]|readme|licen[cs]e", re.IGNORECASE)  # How the names of a zip's other members start.


def kind_of(path: Path) -> str:
    """The suffix that says a file's format, such as `.tsv` for `a.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def locate(place: str, pair: str, progress: Progress, columns: Sequence[str] | None = None) -> Format:
    """The corpus of a pair at a place. No text is read yet.

    `{pair}` is tried both ways round, so the same files serve both directions. Files that spell the languages
    as the pair does come before any that spell them otherwise.
    """
    source, target = sides = languages(pair)
    search = _Search(sides, tuple(columns or ()))
    if place.startswith("opus:"):
        return search.in_zip(opus.fetch(place.removeprefix("opus:"), sides, progress))

    filled = place.replace("{source}", source).replace("{target}", target)
    paths: dict[Path, bool | None] = {Path(filled): None}  # With whether the source comes first in `{pair}`.
    if "{pair}" in place:
        paths = {
            Path(filled.replace("{pair}", pair)): True,
            Path(filled.replace("{pair}", f"{target}-{source}")): False,
        }
    for look in (_Search.as_spelled, _Search.in_any_spelling):
        for path, source_first in paths.items():
            if corpus := look(replace(search, place_has_source_first=source_first), path):
                return corpus
    if corpus := search.by_placeholders(place):
        return corpus
    if files := file_pair(filled.replace("{pair}", pair)):
        return _two_files(*map(Path, files))
    raise _not_found(next(iter(paths)), sides)


def _two_files(source: Path, target: Path) -> Moses:
    for path in (source, target):
        if not path.is_file():
            raise UsageError(f"{path}: no such file")
    return Moses((File(source), File(target)))


def _not_found(path: Path, sides: tuple[str, str]) -> UsageError:
    source, target = sides
    if path.is_file():
        return UsageError(
            f"{path} is none of {', '.join(KINDS)}: for a file in each language, "
            f"give their common prefix, without .{source} or .{target}"
        )
    if kind_of(path) in KINDS:
        return UsageError(f"{path}: no such file")
    missing = target if names.file_in_language(path, source, target) else source
    return UsageError(f"{path}.{missing}: no such file, plain or .gz")


@dataclass(frozen=True)
class _Search:
    """The ways to look for one pair's corpus."""

    sides: tuple[str, str]
    columns: tuple[str, ...]
    place_has_source_first: bool | None = None  # Which way round `{pair}` was filled in.

    def as_spelled(self, path: Path) -> Format | None:
        """A file that can only be a corpus, or a Moses prefix whose suffixes are the pair's own codes."""
        if path.is_file() and kind_of(path) in CORPUS_KINDS:
            return self._at_file(path)
        source, target = (names.file_with_suffix(path, side) for side in self.sides)
        return _moses_at(path, source, target)

    def in_any_spelling(self, path: Path) -> Format | None:
        """A file of any kind, or a Moses prefix with suffixes such as `.deu` or `.en-GB`."""
        if path.is_file() and kind_of(path) in KINDS:
            return self._at_file(path)
        source = names.file_in_language(path, *self.sides)
        target = names.file_in_language(path, *reversed(self.sides))
        return _moses_at(path, source, target)

    def by_placeholders(self, place: str) -> Format | None:
        """The corpus whose name has other spellings for the placeholders, such as `EN_DE` for `{pair}`."""
        tests = {
            "{pair}": lambda text: names.is_pair(text, self.sides),
            "{source}": names.is_spelling_of(self.sides[0]),
            "{target}": names.is_spelling_of(self.sides[1]),
        }
        found = {}
        for path, filled in names.fillings(place, tests):
            source_first = names.source_comes_first(filled.get("{pair}", ""), self.sides)
            if corpus := replace(self, place_has_source_first=source_first).in_any_spelling(path):
                found[path] = corpus
        if len(found) > 1:
            raise UsageError(f"{place} fits {' and '.join(map(str, found))}: write the pair as one of them spells it")
        return next(iter(found.values()), None)

    def in_zip(self, path: Path) -> Format:
        """A zip holds one Moses pair, or else one file of another format."""
        try:
            with zipfile.ZipFile(path) as archive:
                members = sorted({name for name in archive.namelist() if not name.startswith("__MACOSX/")})
        except zipfile.BadZipFile:
            raise UsageError(f"{path} is not a whole zip file: delete it, or get it again") from None
        found: Sequence[Format] = self._moses_in_zip(path, members)
        if not found:
            found = [self._in_file(File(path, member)) for member in self._single_members(members)]
        if len(found) != 1:
            raise NotParallel(
                f"{path} must hold one corpus, as NAME.{self.sides[0]} and NAME.{self.sides[1]} or as one file such as "
                f"a TMX, but holds {', '.join(members[:10]) or 'nothing'}"
            )
        return found[0]

    def _moses_in_zip(self, path: Path, members: Sequence[str]) -> list[Moses]:
        """The Moses pairs among a zip's members. If some have the pair's own codes, only those."""
        plain = [member for member in members if not member.endswith(".gz")]
        as_spelled, others = [], []
        for prefix in sorted({names.split_suffix(member)[0] for member in plain}):
            source = names.name_in_language(prefix, plain, *self.sides)
            target = names.name_in_language(prefix, plain, *reversed(self.sides))
            if source and target:
                documents = [f"{prefix}.{suffix}" for suffix in DOCUMENT_SUFFIXES if f"{prefix}.{suffix}" in plain]
                corpus = Moses(tuple(File(path, member) for member in (source, target, *documents[:1])))
                if [source, target] == [f"{prefix}.{side}" for side in self.sides]:
                    as_spelled.append(corpus)
                else:
                    others.append(corpus)
        if as_spelled:
            return as_spelled
        return others

    def _single_members(self, members: Sequence[str]) -> list[str]:
        """The members that may be a corpus. Of several, those named for the pair, and then those that are no .txt."""
        found = [
            member
            for member in members
            if Path(member).suffix.lower() in (".tmx", *TABLES, *RECORDS) and not _NO_CORPUS.match(Path(member).name)
        ]
        if named := [member for member in found if names.source_comes_first(member, self.sides) is not None]:
            found = named
        if not_txt := [member for member in found if kind_of(Path(member)) != ".txt"]:
            found = not_txt
        return found

    def _at_file(self, path: Path) -> Format:
        return self.in_zip(path) if kind_of(path) == ".zip" else self._in_file(File(path))

    def _in_file(self, file: File) -> Format:
        kind = kind_of(Path(file.member or file.path))
        if kind == ".tmx":
            return Tmx((file,), self.sides)
        source_first = names.file_has_source_first(file, self.sides)
        if source_first is None:
            source_first = self.place_has_source_first
        order = Order(file, self.sides, self.columns, source_first)
        if kind in TABLES:
            return Table((file,), order, TABLES[kind])
        return Records((file,), order, RECORDS[kind])


def _moses_at(prefix: Path, source: File | None, target: File | None) -> Moses | None:
    if not source or not target:
        return None
    documents = [file for suffix in DOCUMENT_SUFFIXES if (file := names.file_with_suffix(prefix, suffix))]
    return Moses((source, target, *documents[:1]))
