"""The directory's study, with its prepared data."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from tagbench.data.prepared import Data, data_files
from tagbench.data.preparing import prepare_data
from tagbench.directory.layout import Layout
from tagbench.directory.upkeep import publish
from tagbench.errors import UsageError
from tagbench.files import write_file
from tagbench.progress import Progress, silent
from tagbench.study.options import Frozen, Precision
from tagbench.study.schema import Study
from tagpool.blobs import Blobs


class Manifest(Frozen):
    study: Study
    data: Data
    precision: Precision | None = None  # What `auto` meant when the study first ran.


def read_manifest(layout: Layout) -> Manifest:
    layout.check()
    if not layout.manifest.exists():
        raise UsageError(f"{layout.root} has no data yet: `tagbench run` has not got that far")
    try:
        return Manifest.model_validate_json(layout.manifest.read_bytes())
    except ValidationError:
        raise UsageError(f"{layout.manifest} cannot be read: the study's `run` command writes it again") from None


def write_manifest(layout: Layout, manifest: Manifest) -> None:
    write_file(layout.manifest, manifest.model_dump_json().encode())


def prepare_in(layout: Layout, study: Study, progress: Progress) -> Manifest:
    """Make the data, and make this the directory's study. The caller holds the lock."""
    blobs = Blobs(layout.blobs)
    data = prepare_data(study, blobs, layout.cache, progress)
    if inside := [path for path in data.sources if Path(path).resolve().is_relative_to(layout.data.resolve())]:
        raise UsageError(f"{inside[0]} would be overwritten by the new slices: choose another --out")
    precision = None
    with suppress(FileNotFoundError, ValueError):
        precision = json.loads(layout.manifest.read_bytes()).get("precision")
    manifest = Manifest(study=study, data=data, precision=precision)
    publish(layout, layout.data, data_files(data, blobs))
    write_manifest(layout, manifest)
    return manifest


def prepare(study: Study, out: Path | str, progress: Progress = silent) -> Data:
    """Cut the slices, learn the subwords, and write both to `out/data`."""
    layout = Layout(out)
    layout.create()
    with layout.exclusive():
        return prepare_in(layout, study, progress).data
