"""What several tests need: small studies, and the real commands."""

import csv
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
import yaml

import tagbench
from tagbench.cli.demo import write_demo
from tagpool.ledger import Ledger
from tagpool.services import find_mosquitto

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real corpora in ../shared are absent")
needs_mosquitto = pytest.mark.skipif(not find_mosquitto(), reason="mosquitto is not installed")

TINY = {
    "name": "tiny",
    "pairs": ["qaa-en"],
    "domains": {name: f"{name}.{{pair}}" for name in ("Finance", "Law", "Medicine")},
    "slice": {"train": 64, "valid": 8, "test": 8},
    "subwords": {"size": 300},
    "model": {"layers": 1, "hidden_size": 16, "word_vec_size": 16},
    "train": {"epochs": 2, "optim": "adam", "learning_rate": 0.01},
    "seeds": [1],
}


def write_study(folder, **changes):
    """A study file of the demo corpus."""
    if not (folder / "demo.yaml").exists():
        write_demo(folder)
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(TINY | changes, sort_keys=False))
    return path


def small_study(folder, **changes):
    return tagbench.load_study(write_study(folder, **changes))


def program(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def tagbench_command(*arguments, **options):
    return subprocess.run(program("tagbench", *arguments), capture_output=True, text=True, timeout=600, **options)


def onmt_translate(config, source):
    """OpenNMT's own command, in this process: starting it takes longer than translating."""
    from onmt.bin.translate import main

    output = config.with_name("output")
    arguments = ["onmt_translate", *map(str, ("-config", config, "-src", source, "-output", output))]
    with patch("sys.argv", arguments), patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
        main()
    return lines(output)


def lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def result_rows(directory):
    with (directory / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=180, pause=0.05):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


@contextmanager
def started(*arguments, log):
    """A tagbench command in the background, with whatever is left of it killed at the end."""
    with log.open("a") as output:
        process = psutil.Popen(program("tagbench", *arguments), stdout=output, stderr=output)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def jobs(directory, state):
    """The ledger's entries in that state."""
    if not (directory / "ledger.sqlite").exists():
        return []
    with closing(Ledger(directory / "ledger.sqlite")) as ledger:
        return list(ledger.entries(state))


def fingerprint(directory):
    """Equal for studies whose every weight, curve and score is."""
    runs = tagbench.load_results(directory).runs
    return [(run.checkpoint.best, [point.train.nats for point in run.checkpoint.curve]) for run in runs], result_rows(
        directory
    )


def unpack_stored(folder, name="format-1"):
    """A finished study that an earlier release made, as `study.yaml` and `out` in the folder. Gives `out`."""
    shutil.unpack_archive(Path(__file__).parent / f"stored/{name}.tar.xz", folder, filter="data")
    return folder / "out"


def contents(folder):
    """Every file within the folder, but for a study's empty lock."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def headline_scores(directory):
    """The report's main table, without the intervals and p-values. Those are computed anew, by today's statistics."""
    with (directory / "report/tables/headline.csv").open(newline="") as file:
        return [{name: row[name] for name in row.keys() - {"95% interval", "p"}} for row in csv.DictReader(file)]
