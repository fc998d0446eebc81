"""Commands that take a study: demo, init, run, plan and prepare."""

import shlex
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import tagbench
from tagbench.cli.display import console, live_progress, live_status, print_table
from tagbench.cli.main import FAILED
from tagbench.directory.layout import Layout
from tagbench.directory.status import WAITING
from tagbench.progress import duration
from tagbench.report.document import Table, counted
from tagbench.study.schema import Study


def demo(options: Namespace) -> int:
    return _run(tagbench.demo_study(options.out, options.set), options)


def init(options: Namespace) -> None:
    with live_progress() as progress:
        sizes = tagbench.init(options.corpora, options.out, options.pair, progress)
    print(f"Wrote {options.out}, with {', '.join(f'{name} ({size:,} pairs)' for name, size in sizes.items())}.")
    if len(sizes) == 1:
        print("A tag says nothing while there is only one domain: add another.")
    print(f"Next: tagbench plan {shlex.quote(str(options.out))}")


def _study(options: Namespace, folder: Path | str) -> Study:
    """The demo makes its own corpora, in `folder`."""
    if str(options.study) == "demo" and not options.study.is_file():
        return tagbench.demo_study(folder, options.set)
    return tagbench.load_study(options.study, options.set)


def run(options: Namespace) -> int:
    study = _study(options, options.out)
    return _detach(options) if options.detach else _run(study, options, options.pool)


def _detach(options: Namespace) -> int:
    """Start the same command in a session of its own, and stay until it has got past its set-up."""
    layout = Layout(options.out)
    layout.create()
    with layout.exclusive():
        layout.status.unlink(missing_ok=True)
    flags = {"out": options.out, "workers": options.workers, "pool": options.pool}
    command = [sys.executable, "-P", "-m", "tagbench", "run"]
    command += [f"--{flag}={value}" for flag, value in [*flags.items(), *(("set", s) for s in options.set)] if value]
    command += ["--", str(options.study)]
    layout.logs.mkdir(exist_ok=True)
    with (log := layout.logs / "run.log").open("wb") as output:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    with live_status() as show:
        while child.poll() is None:
            if layout.status.exists():
                show(status := tagbench.read_status(options.out))
                if status.runs or status.activity == WAITING:
                    break
            time.sleep(0.3)
    if child.returncode:
        print(log.read_text("utf-8"), end="", file=sys.stderr)
        return child.returncode
    print(f"Running in the background. Follow it with: tagbench status {options.out} --watch")
    return 0


def _run(study: Study, options: Namespace, pool: Path | None = None) -> int:
    from tagbench.cli.results import print_answer

    try:
        with live_status() as show:
            results = tagbench.run(study, options.out, workers=options.workers, pool=pool, watch=show)
    except KeyboardInterrupt:
        console(stderr=True).print("Stopped. The same command resumes.")
        raise
    print_answer(results)
    for warning in tagbench.read_status(options.out).warnings:
        console(stderr=True).print(warning)
    if results.plan.jobs:
        console(stderr=True).print(
            f"Some jobs failed: `tagbench logs {options.out}` says why, and the same command retries."
        )
        return FAILED
    return 0


def plan(options: Namespace) -> None:
    from tagpool.devices import cores

    with TemporaryDirectory() as folder:
        work = tagbench.forecast(study := _study(options, folder))
    counts = {"pair": len(study.pairs), "variant": len(study.variants), "setup": len(study.setups)}
    counts |= {"trial": study.trials * len(study.setups)} if study.search == "tpe" else {"cell": len(study.cells)}
    counts["seed"] = len(study.seeds)
    workers = options.workers or cores()
    rows = [
        ("Study", ", ".join(counted(number, noun) for noun, number in counts.items())),
        ("Runs", f"{work.runs:,}"),
        ("Jobs", f"{work.training_jobs:,} to train, {work.decodes:,} to decode and {work.decodes:,} to score"),
        ("Steps", f"{work.steps:,}, in place of {work.steps_unshared:,} without sharing or pruning"),
        ("Disk", f"about {work.disk / 1e9:,.2f} GB at the end, and up to {work.peak_disk / 1e9:,.2f} GB on the way"),
        (
            "Time",
            f"about {duration(work.core_seconds('bf16') / workers)} on {workers} CPU cores with bf16, "
            f"or {duration(work.core_seconds('fp32') / workers)} without",
        ),
    ]
    for name, text in rows:
        console().print(f"{name:6} {text}")
    if study.search != "grid":
        console().print(f"Which cells {study.search} keeps is not known yet, so the counts are estimates.")
    console().print("On GPUs, `run` measures the pace and shows the time left.")


def prepare(options: Namespace) -> None:
    from tagbench.report.sections import corpora

    study = _study(options, options.out)
    with live_progress() as progress:
        data = tagbench.prepare(study, options.out, progress)
    for block in corpora.blocks(study, data):
        if isinstance(block, Table) and not block.folded:
            print_table(block.caption, block.heading, block.rows, block.numbers)
    console().print(f"Slices: {options.out / 'data'}")
