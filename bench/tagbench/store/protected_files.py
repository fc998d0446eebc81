"""The files that an `--output` must not replace: a study's own, and those that it was made from."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tagbench.common.destinations import check_output
from tagbench.common.errors import UsageError
from tagbench.store.layout import Layout
from tagbench.store.manifest import stored_manifest
from tagbench.study.file import MAX_BYTES
from tagbench.study.schema import languages
from tagpool.blobs import Digest, digest_of

STUDY_DIRECTORY = ".tagbench-study"  # In an exported folder: the path of the directory that it was exported from.

# A key that every study has, at the start of a line, or within a line that starts with `{`.
_STUDY_KEY = re.compile(rb"""^(?:\xef\xbb\xbf)?[ "']*(?:\{.*\b)?(?:pairs|domains|slice)["' ]*:""", re.MULTILINE)


def refuse_file_of_study(output: Path, directory: Path | None) -> None:
    """Refuse an output that is a study file, or that the study in `directory` owns or was made from.

    Without a directory, only a study file can be recognised.
    """
    if not output.is_file():
        return
    if directory is not None:
        check_output(output, _files_of_study(Layout(directory), output))
    if _is_study_file(output):
        raise UsageError(f"{output} is a study file, and the output would replace it: name another file")


def exported_from(folder: Path) -> Path | None:
    """The study directory that a model was exported from. None if the export does not say, or the study is gone."""
    note = folder / STUDY_DIRECTORY
    if not note.is_file():
        return None
    directory = Path(os.fsdecode(note.read_bytes()))
    return directory if os.access(Layout(directory).marker, os.R_OK) else None


def _is_study_file(path: Path) -> bool:
    """Whether the file has a key of a study, even if it is not valid at the moment.

    A directory does not record where its study file is: several may have led to it, and each may have moved since.
    """
    return path.stat().st_size <= MAX_BYTES and bool(_STUDY_KEY.search(path.read_bytes()))


def _files_of_study(layout: Layout, output: Path) -> list[Path]:
    """The study's own files and its inputs. `output` is among them if it is one of those inputs in a new place."""
    files = [*layout.own_paths, *layout.blobs.glob("*"), *layout.data.rglob("*")]
    for path, digest in _inputs_of_study(layout):
        files.append(path)
        if _is_moved_input(output, path, digest):
            files.append(output)
    return files


def _inputs_of_study(layout: Layout) -> Iterator[tuple[Path, Digest | None]]:
    """The user's files that a study was made from, each with its SHA-256 if that is on record."""
    manifest = stored_manifest(layout)
    if manifest is None:
        return
    for path, digest in manifest.data.sources.items():  # The corpora and the word vectors.
        yield Path(path), digest
    study = manifest.study
    if study.tokenizer.dictionary:
        yield Path(study.tokenizer.dictionary), None
    if study.stopwords:
        for pair in study.pairs:
            target = languages(pair)[1]
            yield Path(study.stopwords.replace("{language}", target)), None


def _is_moved_input(file: Path, recorded: Path, digest: Digest | None) -> bool:
    """Whether a file is this input in a new place: it has the same name and the same content.

    Where the content is not on record, the name is enough, provided that the input is gone from its recorded place.
    """
    if file.resolve().name != recorded.name:
        return False
    if digest is None:
        return not recorded.exists()
    return digest_of(file) == digest
