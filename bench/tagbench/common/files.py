"""Writing files whole or not at all."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_file(path: Path, content: bytes) -> None:
    """Replace the file in one move, so that a reader never meets half of it."""
    write_files({path: content})


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write each file beside its place, and then move them all in. A full disk thus changes none of them."""
    changed = {path: content for path, content in files.items() if not _holds(path, content)}
    drafts = {path: path.with_name(f".{path.name:.50}.{os.getpid()}.{number}") for number, path in enumerate(changed)}
    new_folders = {folder for path in changed for folder in path.parents if not folder.exists()}
    try:
        for path, draft in drafts.items():
            _write_draft(draft, changed[path], path)
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


def remove_file(path: Path, root: Path) -> None:
    """Remove a file that lies within `root`, and the folders between the two that this leaves empty."""
    path, root = path.parent.resolve() / path.name, root.resolve()
    if not path.is_relative_to(root):
        return
    path.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in path.relative_to(root).parents[:-1]:
            (root / folder).rmdir()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _write_draft(draft: Path, content: bytes, path: Path) -> None:
    """Write what is to replace `path`, with its permissions. An error names `path`, which the user knows."""
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        if path.is_file():
            shutil.copymode(path, draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
