"""Writing files so that a reader never meets half of one."""

import os
from pathlib import Path


def write_file(path: Path, content: bytes) -> None:
    """Replace the file in one move, unless it already has this content."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
