"""Writing to the places that a user names: never over an input, and never over someone else's file in a folder."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tagbench.common.errors import UsageError
from tagbench.common.files import remove_file, write_file, write_files

Listing = dict[str, str]  # The SHA-256 of each file that was written into a folder, by its name.


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output file that cannot be written, or that is one of the inputs under any name."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: the output needs a file's name")
    if not path.parent.is_dir():
        raise UsageError(f"{path.parent}: no such folder to write the output in")
    if path.is_file() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UsageError(f"{path} is an input, and the output would replace it: name another file")
    must_be_writable = path if path.exists() else path.parent
    if not os.access(must_be_writable, os.W_OK):
        raise UsageError(f"{path} cannot be written: it is read-only, so name another file")


def write_output(path: Path, content: bytes) -> None:
    """Write the file that the user has named, or the one that it links to."""
    if _is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
    else:
        write_file(path.resolve(), content)


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device or a file that the shell has opened, none of which can be replaced."""
    if path.exists() and not path.is_file():
        return True
    return path.absolute().is_relative_to("/dev/fd") or path == Path("/dev/stdout")


def write_folder(folder: Path, kind: str, files: Mapping[str, bytes]) -> None:
    """Write an export, a report or another `kind` of files into a folder, in place of the last of that kind.

    A hidden file there lists what was written, with each file's SHA-256. So a file that the user has put there, or
    has edited since, is neither replaced nor removed.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file: the {kind} needs a folder")
    listing = _listing_path(folder, kind)
    earlier = _read_listing(listing)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    for name, digest in digests.items():
        path = folder / name
        replaceable = {digest, earlier.get(name, digest)}  # What is to be written, and what was written last.
        if os.path.lexists(path) and _digest(path) not in replaceable:
            raise UsageError(
                f"{path} is not as tagbench wrote it, and the {kind} would replace it: "
                "move it away, or choose another folder"
            )
    contents = {folder / name: content for name, content in files.items()}
    contents[listing] = TypeAdapter(Listing).dump_json(digests, indent=1)
    write_files(contents)
    no_longer_written = earlier.keys() - digests.keys()
    for name in no_longer_written:
        if _digest(folder / name) == earlier[name]:
            remove_file(folder / name, folder)


def written_files(folder: Path, kind: str) -> list[Path]:
    """The files of this kind that `write_folder` last wrote there."""
    return [folder / name for name in _read_listing(_listing_path(folder, kind))]


def _listing_path(folder: Path, kind: str) -> Path:
    return folder / f".tagbench-{kind}.json"


def _read_listing(path: Path) -> Listing:
    """The listing in this file. It is empty if the file is missing or damaged."""
    try:
        return TypeAdapter(Listing).validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}


def _digest(path: Path) -> str | None:
    """A file's SHA-256. None for a link, a folder or nothing, none of which tagbench writes as a file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
