"""Commands that take a study file, or write one: demo, init, run and prepare.

Each imports its slower modules when it is called, so that `init` starts quickly.
"""

import shlex
import shutil
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import tagbench
from tagbench.cli.display import console, live_progress, live_status, print_table
from tagbench.cli.failures import FAILED
from tagbench.report.document import Table
from tagbench.study.schema import Study, languages

if TYPE_CHECKING:
    from tagbench.data.prepared import Data


def demo(options: Namespace) -> int:
    """`tagbench demo`: write the synthetic corpora, and run their study."""
    with _open_demo(options.directory, options.set) as study:
        return _run_in_foreground(study, options)


def init(options: Namespace) -> None:
    """`tagbench init`: write a study file for the user's corpora."""
    from tagbench.cli.init import write_study
    from tagbench.cli.init.onmt_config import read_onmt_config

    config = read_onmt_config(options.from_onmt) if options.from_onmt else None
    with live_progress() as progress:
        sizes, notes = write_study(options.corpora, options.out, options.pair, config, progress)
    domains = ", ".join(f"{name} ({size:,} pairs)" for name, size in sizes.items())
    print(f"Wrote {options.out}, with {domains}.")
    for note in notes:
        print(f"- {note}")
    if len(sizes) == 1:
        print("A tag says nothing while there is only one domain: add another.")
    print(f"Next: tagbench plan {shlex.quote(str(options.out))}")


def run(options: Namespace) -> int:
    """`tagbench run`: do what the study still needs, up to its report."""
    with open_study(options, options.directory) as study:
        if options.detach:
            from tagbench.cli.background import run_in_background

            return run_in_background(study, options)
        return _run_in_foreground(study, options, options.pool)


def prepare(options: Namespace) -> None:
    """`tagbench prepare`: slice and segment the corpora, and print the report's tables about them."""
    from tagbench.report.sections import corpora

    with open_study(options, options.directory) as study, live_progress() as progress:
        data = tagbench.prepare(study, options.directory, progress, replace=options.replace)
    for block in corpora.blocks(study, data):
        if isinstance(block, Table) and not block.folded:
            print_table(block.caption, block.heading, block.rows, block.numbers)
    for line in _notes_on_column_order(data):
        console().print(line)
    console().print(f"Slices: {options.directory / 'data'}")


def open_study(options: Namespace, directory: Path) -> AbstractContextManager[Study]:
    """The study that the command names. If that is the demo, its corpora are written into `directory`."""
    if str(options.study) == "demo" and not options.study.is_file():
        return _open_demo(directory, options.set)
    return nullcontext(tagbench.load_study(options.study, options.set))


@contextmanager
def _open_demo(directory: Path, overrides: Sequence[str]) -> Iterator[Study]:
    """The demo study, with its corpora in `directory`. They are removed again if the directory refuses the study."""
    from tagbench.store.guard import WouldSetAside

    corpora = directory / "demo"
    is_new = not corpora.exists()
    try:
        yield tagbench.demo_study(directory, overrides)
    except WouldSetAside:
        if is_new:
            shutil.rmtree(corpora)
        raise


def _run_in_foreground(study: Study, options: Namespace, pool: Path | None = None) -> int:
    """Run the study while showing its status, and then print its results. Gives the exit status."""
    from tagbench.cli.results import print_answer

    directory = options.directory
    try:
        with live_status() as show:
            results = tagbench.run(
                study,
                directory,
                workers=options.workers,
                pool=pool,
                watch=show,
                replace=options.replace,
                retrain=options.retrain,
                restore=options.restore,
            )
    except KeyboardInterrupt:
        console(stderr=True).print("Stopped. The same command resumes.")
        raise
    print_answer(results, results.layout.report / "index.html")
    errors = console(stderr=True)
    for warning in tagbench.read_status(directory).warnings:
        errors.print(warning)
    if results.open_jobs:
        errors.print(f"Some jobs failed: `tagbench logs {directory}` says why, and the same command retries.")
        return FAILED
    return 0


def _notes_on_column_order(data: "Data") -> Iterator[str]:
    """For each corpus that does not say which column has which language: its first pair, for the user to check."""
    for pair, prepared in data.pairs.items():
        for name, corpus in (prepared.domains | prepared.unseen).items():
            if not corpus.first_pair:
                continue
            yield f"{name} does not name its languages, so its first column was read as the source:"
            for language, sentence in zip(languages(pair), corpus.first_pair, strict=True):
                yield f"  {language}: {sentence}"
            yield "If that is the wrong way round, give the order with `columns` (see docs/corpora.md).\n"
