"""The folders of a study that are made from its record: `data`, `outputs` and `report`."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tagbench.common.files import remove_file, write_files
from tagbench.store.layout import Layout

Contents = Mapping[str, bytes]  # By path within a folder.


def publish(layout: Layout, folders: Mapping[Path, Contents], beside: Mapping[Path, bytes]) -> None:
    """Write each folder's generated files, and those `beside` them, whole or not at all.

    The files that an earlier call wrote to these folders go, and the user's own stay.
    """
    files: dict[Path, bytes] = {}
    stale: list[Path] = []
    for folder, contents in folders.items():
        files |= {folder / name: content for name, content in contents.items()}
        files[_listing(layout, folder)] = json.dumps(list(contents)).encode()
        stale += [folder / name for name in published(layout, folder) if name not in contents]
    write_files({**files, **beside})
    for path in stale:
        for folder in folders:
            remove_file(path, folder)


def published(layout: Layout, folder: Path) -> list[str]:
    """The paths of the generated files within a folder."""
    try:
        return TypeAdapter(list[str]).validate_json(_listing(layout, folder).read_bytes())
    except (FileNotFoundError, ValidationError):
        return [str(path.relative_to(folder)) for path in _recognised(layout, folder)]


def _listing(layout: Layout, folder: Path) -> Path:
    return layout.cache / f"{folder.name}-files.json"


def _recognised(layout: Layout, folder: Path) -> list[Path]:
    """Where the listing is lost: the generated files that must not stay behind, as far as their names tell."""
    patterns = {
        layout.outputs: ("*.seed*/valid.*.*", "*.seed*/test.*.*"),
        layout.report: ("index.html", "report.md", "tables/terms-*", "figures/attention-*"),  # They quote the corpora.
    }
    return [path for pattern in patterns.get(folder, ()) for path in folder.glob(pattern)]
