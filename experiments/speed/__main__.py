"""Run the benchmarks: `make speed`, or `make speed ONLY="training decoding"`. Nothing else should run meanwhile."""

import argparse
from importlib import import_module
from pathlib import Path

from speed.setting import CORPORA

BENCHMARKS = (
    "training",
    "quality",
    "decoding",
    "architectures",
    "sweep",
    "preparing",
    "segmenters",
    "commands",
    "pool",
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
for name in options.only or BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    (folder := options.work.absolute() / name).mkdir(parents=True, exist_ok=True)
    for part in import_module(f"speed.{name}").run(folder):
        print(part, end="\n\n", flush=True)
