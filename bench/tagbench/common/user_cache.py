"""The folder for what all of a user's studies share."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where downloads and measured speeds are kept: `TAGBENCH_CACHE`, or else the user's cache folder."""
    if folder := os.environ.get("TAGBENCH_CACHE"):
        return Path(folder)
    return platformdirs.user_cache_path("tagbench")
