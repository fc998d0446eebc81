"""Commands that take a study: demo, init, run, plan and prepare."""

import shlex
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import tagbench
from tagbench.cli.display import console, live_progress, live_status, print_table
from tagbench.cli.main import FAILED
from tagbench.common.progress import duration
from tagbench.report.document import Table, counted
from tagbench.store.layout import Layout
from tagbench.store.status import EVALUATING, TRAINING, WAITING
from tagbench.study.schema import Study, languages

if TYPE_CHECKING:
    from tagbench.data.prepared import Data


def demo(options: Namespace) -> int:
    with _demo_study(options, options.out) as study:
        return _run(study, options)


def init(options: Namespace) -> None:
    with live_progress() as progress:
        sizes = tagbench.init(options.corpora, options.out, options.pair, progress)
    print(f"Wrote {options.out}, with {', '.join(f'{name} ({size:,} pairs)' for name, size in sizes.items())}.")
    if len(sizes) == 1:
        print("A tag says nothing while there is only one domain: add another.")
    print(f"Next: tagbench plan {shlex.quote(str(options.out))}")


@contextmanager
def _demo_study(options: Namespace, folder: Path) -> Iterator[Study]:
    """The demo, with its corpora in `folder`. If it is refused there, they do not stay behind."""
    from tagbench.store.guard import WouldSetAside

    corpora = folder / "demo"
    is_new = not corpora.exists()
    try:
        yield tagbench.demo_study(folder, options.set)
    except WouldSetAside:
        if is_new:
            shutil.rmtree(corpora)
        raise


def _study(options: Namespace, folder: Path) -> AbstractContextManager[Study]:
    if str(options.study) == "demo" and not options.study.is_file():
        return _demo_study(options, folder)
    return nullcontext(tagbench.load_study(options.study, options.set))


def run(options: Namespace) -> int:
    with _study(options, options.out) as study:
        return _detach(study, options) if options.detach else _run(study, options, options.pool)


def _detach(study: Study, options: Namespace) -> int:
    """Start the same command in a session of its own, and stay until it has got past its set-up."""
    from tagbench.store.updating import updating

    layout = Layout(options.out)
    with live_progress() as progress, updating(layout, study, options.replace, progress):
        layout.status.unlink(missing_ok=True)
    flags = {"out": options.out, "workers": options.workers, "pool": options.pool}
    command = [sys.executable, "-P", "-m", "tagbench", "run"]
    command += [f"--{flag}={value}" for flag, value in [*flags.items(), *(("set", s) for s in options.set)] if value]
    if options.replace:
        command.append("--replace")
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
                if status.activity in (WAITING, TRAINING, EVALUATING):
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
            results = tagbench.run(
                study, options.out, workers=options.workers, pool=pool, watch=show, replace=options.replace
            )
    except KeyboardInterrupt:
        console(stderr=True).print("Stopped. The same command resumes.")
        raise
    print_answer(results, results.layout.report / "index.html")
    for warning in tagbench.read_status(options.out).warnings:
        console(stderr=True).print(warning)
    if results.open_jobs:
        console(stderr=True).print(
            f"Some jobs failed: `tagbench logs {options.out}` says why, and the same command retries."
        )
        return FAILED
    return 0


def plan(options: Namespace) -> None:
    from tagpool.devices import cores

    with TemporaryDirectory() as folder, _study(options, Path(folder)) as study:
        work = tagbench.forecast(study)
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

    with _study(options, options.out) as study, live_progress() as progress:
        data = tagbench.prepare(study, options.out, progress, replace=options.replace)
    for block in corpora.blocks(study, data):
        if isinstance(block, Table) and not block.folded:
            print_table(block.caption, block.heading, block.rows, block.numbers)
    for line in _assumed_orders(data):
        console().print(line)
    console().print(f"Slices: {options.out / 'data'}")


def _assumed_orders(data: "Data") -> Iterator[str]:
    """The first pair of each corpus in which nothing says which column has which language."""
    for pair, prepared in data.pairs.items():
        for name, part in (prepared.domains | prepared.unseen).items():
            if part.first_pair:
                yield f"{name} does not name its languages, so its first column was read as the source:"
                yield from (f"  {code}: {text}" for code, text in zip(languages(pair), part.first_pair, strict=True))
                yield "If that is the wrong way round, give the order with `columns` (see docs/corpora.md).\n"
