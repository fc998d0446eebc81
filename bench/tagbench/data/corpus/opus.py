"""Downloading OPUS corpora, once, into the user's cache."""

import os
import re
import tempfile
import time
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import requests
from filelock import FileLock

from tagbench.common.errors import UsageError
from tagbench.common.languages import read_language, script_of
from tagbench.common.progress import Progress
from tagbench.common.user_cache import cache_folder

OPUS = "https://object.pouta.csc.fi"
PAUSES = (0, 1, 4)  # Seconds before each try.


class _NotOnOpus(UsageError):
    """The server has no file at an address."""


def fetch(name: str, languages: tuple[str, str], progress: Progress) -> Path:
    """The Moses zip of `NAME/VERSION`, which serves both directions."""
    if not re.fullmatch(r"\w[\w.+-]*/\w[\w.+-]*", name, re.ASCII):
        raise UsageError(f"opus:{name} is not opus:NAME/VERSION, as in opus:EMEA/v3")
    folder = cache_folder() / "opus" / name
    as_written = folder / _zip_name(languages)
    usual = folder / _zip_name(map(_usual_code, languages))
    for path in (as_written, usual):
        if path.exists():
            return path
    try:
        return _fetch_file(name, usual, progress)
    except _NotOnOpus:
        if usual == as_written:
            raise
    return _fetch_file(name, as_written, progress)  # A few corpora have codes such as cmn.


def _zip_name(codes: Iterable[str]) -> str:
    return f"{'-'.join(sorted(codes))}.txt.zip"


def _usual_code(code: str) -> str:
    """OPUS has two-letter codes where there are any, and no script that goes without saying: `de` for `deu_Latn`."""
    language = read_language(code)
    if language.script and language.script == script_of(language.base):
        return replace(language, script="").code
    if len(code.partition("_")[0]) == 2:
        return code
    return language.code


def _fetch_file(name: str, path: Path, progress: Progress) -> Path:
    """Download the zip that belongs at `path`, with several tries."""
    address = f"{os.environ.get('TAGBENCH_OPUS', OPUS)}/OPUS-{name}/moses/{path.name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        for pause in PAUSES:
            time.sleep(pause)
            try:
                if not path.exists():  # Another process may have fetched it while this one waited for the lock.
                    _download(address, path, progress)
                return path
            except (requests.RequestException, zipfile.BadZipFile) as error:
                cause = type(error).__name__
    raise UsageError(f"{address} could not be downloaded ({cause}): fetch it yourself and save it as {path}")


def _download(address: str, path: Path, progress: Progress) -> None:
    """Save a zip at `path`, where it appears only once it is whole."""
    with (
        requests.get(address, stream=True, timeout=30) as response,
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
    ):
        if response.status_code == requests.codes.not_found:
            raise _NotOnOpus(
                f"OPUS has no {address}: check the corpus's name, version and languages (most have no region)"
            )
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        partial = Path(folder) / path.name
        with partial.open("wb") as file:
            for chunk in response.iter_content(2**20):
                file.write(chunk)
                progress(f"Downloading {address}", file.tell() / size if size else None)
        zipfile.ZipFile(partial).close()  # A cut download, or a proxy's login page, is never cached.
        partial.replace(path)
