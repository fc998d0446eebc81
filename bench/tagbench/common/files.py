"""Files and paths: writing a file whole or not at all, removing one, and making a path absolute."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_file(path: Path, content: bytes) -> None:
    """Replace the file atomically, so that a reader never sees half of it."""
    write_files({path: content})


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write each file under a temporary name, and then rename them all. A full disk thus changes none of them."""
    changed = {path: content for path, content in files.items() if not _has_content(path, content)}
    drafts = {path: _draft_path(path, number) for number, path in enumerate(changed)}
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
    root = root.resolve()
    path = path.parent.resolve() / path.name  # If the file is a link, the link is removed and not its target.
    if not path.is_relative_to(root):
        return
    path.unlink(missing_ok=True)
    folders_between = path.relative_to(root).parents[:-1]
    with suppress(OSError):  # The first folder that is not empty ends this.
        for folder in folders_between:
            (root / folder).rmdir()


def absolute_path(folder: Path, path: str) -> str:
    """A path that a user wrote, which starts from the folder, the root or `~`, made absolute."""
    # Path.expanduser raises an error for `~name` if there is no such user.
    expanded = os.path.expanduser(path)  # noqa: PTH111
    return str((folder / expanded).absolute())


def _has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _draft_path(path: Path, number: int) -> Path:
    """A hidden name beside the file, which no other process uses, and which is short enough for any file system."""
    return path.with_name(f".{path.name:.50}.{os.getpid()}.{number}")


def _write_draft(draft: Path, content: bytes, path: Path) -> None:
    """Write what is to replace `path`, with its permissions. An error names `path`, which the user knows."""
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        if path.is_file():
            shutil.copymode(path, draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
