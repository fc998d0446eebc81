"""The text and studies that the benchmarks share."""

from pathlib import Path

import tagbench
from tagbench.data.prepared import PairData
from tagbench.store.layout import Layout
from tagbench.study.schema import Study
from tagpool.blobs import Blobs

EXPERIMENTS = Path(__file__).parents[1]
SAMPLE = EXPERIMENTS / "speed/setting.yaml"
CORPORA = EXPERIMENTS.parents[1] / "shared" / "corpora"
SMALL_SLICE = "slice={train: 1500, valid: 300, test: 100, max_words: 25}"  # For runs that stock must finish too.


def sample(*overrides: str) -> Study:
    return tagbench.load_study(SAMPLE, overrides)


def prepared(study: Study, out: Path) -> tuple[PairData, Blobs]:
    """The data of the study's first pair."""
    return tagbench.prepare(study, out).pairs[study.pairs[0]], Blobs(Layout(out).blobs)


def as_flags(overrides: list[str]) -> list[str]:
    return [f"--set={override}" for override in overrides]
