"""Downloading OPUS corpora, once, into the user's cache."""

import os
import re
import tempfile
import time
import zipfile
from pathlib import Path

import platformdirs
import requests
from filelock import FileLock

from tagbench.errors import UsageError
from tagbench.progress import Progress

OPUS = "https://object.pouta.csc.fi"
PAUSES = (0, 1, 4)  # Seconds before each try.


def cache_folder() -> Path:
    return Path(os.environ.get("TAGBENCH_CACHE") or platformdirs.user_cache_path("tagbench"))


def fetch(name: str, languages: tuple[str, str], progress: Progress) -> Path:
    """The Moses zip of `NAME/VERSION`, which serves both directions."""
    if not re.fullmatch(r"\w[\w.+-]*/\w[\w.+-]*", name, re.ASCII):
        raise UsageError(f"opus:{name} is not opus:NAME/VERSION, as in opus:EMEA/v3")
    file = f"{'-'.join(sorted(languages))}.txt.zip"
    path = cache_folder() / "opus" / name / file
    if path.exists():
        return path
    address = f"{os.environ.get('TAGBENCH_OPUS', OPUS)}/OPUS-{name}/moses/{file}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        for pause in PAUSES:
            time.sleep(pause)
            try:
                return path if path.exists() else _download(address, path, progress)
            except (requests.RequestException, zipfile.BadZipFile) as error:
                cause = type(error).__name__
    raise UsageError(f"{address} could not be downloaded ({cause}): fetch it yourself and save it as {path}")


def _download(address: str, path: Path, progress: Progress) -> Path:
    with (
        requests.get(address, stream=True, timeout=30) as response,
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
    ):
        if response.status_code == requests.codes.not_found:
            raise UsageError(f"OPUS has no {address}: check the corpus's name, version and languages")
        response.raise_for_status()
        size, partial = int(response.headers.get("Content-Length", 0)), Path(folder) / path.name
        with partial.open("wb") as file:
            for chunk in response.iter_content(2**20):
                file.write(chunk)
                progress(f"Downloading {address}", file.tell() / size if size else None)
        zipfile.ZipFile(partial).close()  # A cut download, or a proxy's login page, is never cached.
        return partial.replace(path)
