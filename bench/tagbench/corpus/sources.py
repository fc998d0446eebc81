"""From a place named in a study to the files of one pair's corpus."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from tagbench.corpus import opus
from tagbench.corpus.formats import Format, Moses, Tmx, Tsv
from tagbench.errors import UsageError
from tagbench.lines import File
from tagbench.progress import Progress
from tagbench.study.schema import languages

DOCUMENT_SUFFIXES = ("ids", "docs")
PACKED_KINDS = {".zip", ".tmx", ".tsv"}  # Both languages in one file.


def locate(place: str, pair: str, progress: Progress) -> Format:
    """`{pair}` is tried both ways round, so the same files serve both directions."""
    source, target = sides = languages(pair)
    if place.startswith("opus:"):
        return _in_zip(opus.fetch(place.removeprefix("opus:"), sides, progress), sides)
    place = place.replace("{source}", source).replace("{target}", target)
    paths = [Path(place.replace("{pair}", name)) for name in (pair, f"{target}-{source}")]
    for path in paths:
        if found := _at(path, sides):
            return found
    if paths[0].is_file():
        raise UsageError(
            f"{paths[0]} is not a .zip, .tmx or .tsv: for a file in each language, "
            f"give their common prefix, without .{source} or .{target}"
        )
    if kind_of(paths[0]) in PACKED_KINDS:
        raise UsageError(f"{paths[0]}: no such file")
    missing = next(side for side in sides if not _beside(paths[0], side))
    raise UsageError(f"{paths[0]}.{missing}: no such file, plain or .gz")


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _beside(prefix: Path, suffix: str) -> File | None:
    return next((File(p) for p in (Path(f"{prefix}.{suffix}"), Path(f"{prefix}.{suffix}.gz")) if p.is_file()), None)


def _at(path: Path, sides: tuple[str, str]) -> Format | None:
    match kind_of(path) if path.is_file() else None:
        case ".zip":
            return _in_zip(path, sides)
        case ".tmx":
            return Tmx((File(path),), sides)
        case ".tsv":
            return Tsv((File(path),), sides)
    return _moses([_beside(path, suffix) for suffix in (*sides, *DOCUMENT_SUFFIXES)])


def _moses(files: Sequence[File | None]) -> Moses | None:
    source, target, *documents = files
    return Moses((source, target, *[file for file in documents if file][:1])) if source and target else None


def _in_zip(path: Path, sides: tuple[str, str]) -> Moses:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name for name in archive.namelist() if not name.startswith("__MACOSX/")}
    except zipfile.BadZipFile:
        raise UsageError(f"{path} is not a whole zip file: delete it, or get it again") from None
    prefixes = sorted({name.rpartition(".")[0] for name in names})
    members = ([f"{prefix}.{suffix}" for suffix in (*sides, *DOCUMENT_SUFFIXES)] for prefix in prefixes)
    found = [c for group in members if (c := _moses([File(path, m) if m in names else None for m in group]))]
    if len(found) != 1:
        raise UsageError(
            f"{path} must hold one corpus as NAME.{sides[0]} and NAME.{sides[1]}, "
            f"but holds {', '.join(sorted(names)[:10]) or 'nothing'}"
        )
    return found[0]
