"""Run the benchmarks: `make speed`, or `make speed ONLY="training decoding"`. Nothing else should run meanwhile."""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from speed.setting import CORPORA

BENCHMARKS = (
    "training",
    "marian",
    "quality",
    "decoding",
    "convergence",
    "sweep",
    "preparing",
    "segmenters",
    "commands",
    "planning",
    "pool",
    "operations",
    "gpu",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("only", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="a scratch folder")
options = parser.parse_args()
if unknown := set(options.only) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {min(unknown)}")
if not CORPORA.is_dir():
    parser.error(f"the benchmarks read real text from {CORPORA}")
if len(options.only) == 1:
    (name,) = options.only
    print(f"\n## {name}\n", flush=True)
    (folder := options.work.absolute() / name).mkdir(parents=True, exist_ok=True)
    for part in import_module(f"speed.{name}").run(folder):
        print(part, end="\n\n", flush=True)
else:
    for name in (
        options.only or BENCHMARKS
    ):  # Each in a new process, since a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, "-m", "speed", name, "--work", options.work], check=True)
