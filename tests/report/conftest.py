import pytest

from report.stored_study import load_stored_study


@pytest.fixture
def results(tmp_path):
    """A finished study that a test may alter: two setups, two variants, two seeds, and weak models."""
    return load_stored_study(tmp_path)
