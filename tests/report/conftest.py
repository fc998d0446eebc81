import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import tagbench


@pytest.fixture
def results(tmp_path):
    """A finished study that a test may alter: two setups, two variants, two seeds, and weak models."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.tar.xz", tmp_path, filter="data")
    stored = tagbench.load_results(tmp_path / "out")
    return replace(stored, runs=list(stored.runs))
