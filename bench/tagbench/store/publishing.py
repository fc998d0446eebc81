"""Writing the folders of a study that are generated from its record: `data`, `outputs` and `report`.

For each folder, a listing in `cache/` names the generated files, which tells them from any that the user has added.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tagbench.common.files import remove_file, write_files
from tagbench.store.layout import Layout

Contents = Mapping[str, bytes]  # The content of each file, by its path within a folder.


def publish(layout: Layout, folders: Mapping[Path, Contents], beside: Mapping[Path, bytes]) -> None:
    """Write each folder's generated files, and those `beside` them, whole or not at all.

    Files that an earlier call generated and this one does not are removed. The user's own files stay.
    """
    files: dict[Path, bytes] = {}
    stale: list[Path] = []
    for folder, contents in folders.items():
        files |= {folder / name: content for name, content in contents.items()}
        files[_listing_path(layout, folder)] = json.dumps(list(contents)).encode()
        stale += [folder / name for name in published(layout, folder) if name not in contents]
    write_files({**files, **beside})
    for path in stale:
        for folder in folders:
            remove_file(path, folder)


def published(layout: Layout, folder: Path) -> list[str]:
    """The paths of the generated files within a folder."""
    try:
        listing = _listing_path(layout, folder).read_bytes()
        return TypeAdapter(list[str]).validate_json(listing)
    except (FileNotFoundError, ValidationError):
        return [str(path.relative_to(folder)) for path in _recognised_by_name(layout, folder)]


def _listing_path(layout: Layout, folder: Path) -> Path:
    return layout.cache / f"{folder.name}-files.json"


def _recognised_by_name(layout: Layout, folder: Path) -> list[Path]:
    """For a folder whose listing is lost: the generated files that would do harm if an outdated one stayed."""
    patterns = {
        layout.outputs: ("*.seed*/valid.*.*", "*.seed*/test.*.*"),
        layout.report: ("index.html", "report.md", "tables/terms-*", "figures/attention-*"),  # They quote the corpora.
    }
    paths: list[Path] = []
    for pattern in patterns.get(folder, ()):
        paths += folder.glob(pattern)
    return paths
