"""The commands and their arguments. A command's module is loaded only when it runs."""

import argparse
import gc
import io
import os
import signal
import sqlite3
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from tagbench.common.errors import UsageError
from tagpool.errors import PoolError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to 65535")
    return int(text)


def _numbers(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text} is not a list of numbers such as 0,2")
    return [int(part) for part in text.split(",")]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # It would double the time of --help.

        print(f"tagbench {version('tagbench')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tagbench", description="Find out whether domain tags help your MT model.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, module: str, help: str, *groups: argparse.ArgumentParser, under: Any = commands
    ) -> argparse.ArgumentParser:
        sub: argparse.ArgumentParser = under.add_parser(
            name, help=help, description=f"{help[0].upper()}{help[1:]}.", parents=groups
        )
        sub.set_defaults(handler=(module, name))
        return sub

    study, settings, replace, out, local, directory, model, folder, text = (
        argparse.ArgumentParser(add_help=False) for _ in range(9)
    )
    text.add_argument("--input", type=Path, metavar="FILE", help="a sentence on each line; default: standard input")
    text.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
    folder.add_argument("--dir", type=Path, default=Path("pool"), help="the pool's folder; default: %(default)s")
    study.add_argument("study", type=Path, metavar="STUDY", help="a study file, or the name opus or demo")
    settings.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting, as in train.epochs=5"
    )
    replace_help = "go on although the change sets finished runs in the directory aside"
    replace.add_argument("--replace", action="store_true", help=replace_help)
    out.add_argument("--out", type=Path, required=True, metavar="DIR", help="the study's directory")
    local.add_argument("--workers", type=_count, metavar="N", help="default: one for each GPU, or else each core")
    directory.add_argument("directory", type=Path, metavar="DIR", help="a study's directory")
    model.add_argument("--pair", help="needed if the study has several")
    model.add_argument("--variant", help="default: the first with tags")
    model.add_argument("--run", help="a run's name from results.csv, in place of the winner")

    demo = command("demo", "studies", "run a small synthetic study, offline, in minutes", settings, replace, local)
    demo.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: %(default)s")
    start = command("init", "studies", "write a commented study file for your corpora")
    start.add_argument(
        "corpora", nargs="*", default=["."], metavar="CORPUS", help="files or folders; default: this one"
    )
    start.add_argument("--pair", help="source-target, as in de-en; default: from the files' names")
    start.add_argument("--out", type=Path, default=Path("study.yaml"), metavar="FILE", help="default: %(default)s")
    run = command("run", "studies", "run a study up to its report, or resume it", study, out, settings, replace, local)
    run.add_argument("--pool", type=Path, metavar="FILE", help="run on the pool with this join file")
    run.add_argument("--detach", action="store_true", help="go on in the background, also after a logout")
    command("plan", "studies", "say what a study would run, and about how long it takes", study, settings, local)
    command("prepare", "studies", "only slice and segment the data", study, out, settings, replace)

    pool = commands.add_parser("pool", help="set up and serve a pool of machines").add_subparsers(required=True)
    init = command("init", "pools", "write a pool's settings, passwords and join file", folder, under=pool)
    init.add_argument("--host", default="localhost", metavar="NAME", help="this machine's name, as workers know it")
    init.add_argument("--broker-port", type=_count, default=8883, metavar="PORT", help="default: %(default)s")
    init.add_argument("--mlflow-port", type=_count, default=5443, metavar="PORT", help="default: %(default)s")
    command("serve", "pools", "run the pool's broker and MLflow server", folder, under=pool)
    worker = command("worker", "pools", "add this machine to a pool", local)
    worker.add_argument("--pool", type=Path, required=True, metavar="FILE", help="the pool's join file")
    worker.add_argument("--gpus", type=_numbers, metavar="0,2", help="as nvidia-smi numbers them; default: all")

    status = command("status", "steering", "show how a study stands", directory)
    status.add_argument("--watch", action="store_true", help="keep showing it until the study stops")
    status.add_argument("--json", action="store_true", help="print JSON, a line for each look")
    status.add_argument("--runs", action="store_true", help="list every run")
    for name, help in {
        "logs": "show the workers' logs, and the tracebacks of failed jobs",
        "cancel": "stop a study, or give up some of its runs",
        "retry": "try failed and cancelled runs again",
    }.items():
        command(name, "steering", help, directory).add_argument(
            "pattern", nargs="?", default="", metavar="RUN", help="only runs whose name has this in it; * is any text"
        )

    report = command("report", "results", "write a study's report, finished or not, or compare several")
    report.add_argument("directories", type=Path, nargs="+", metavar="DIR", help="study directories")
    report.add_argument("--out", type=Path, metavar="FOLDER", help="default: DIR/report, or comparison for several")
    report.add_argument("--no-quotes", action="store_true", help="leave out all text of the corpora")
    ui = command("ui", "results", "open MLflow's dashboard", directory)
    ui.add_argument("--port", type=_count, default=5000, help="default: %(default)s")
    ui.add_argument("--no-browser", action="store_true", help="only print the address")

    score = command("score", "scoring", "score and compare any systems' outputs")
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}
    score.add_argument("--ref", required=True, **files, help="the references; several files are several references")
    score.add_argument("--hyp", required=True, **files, help="outputs; the others are compared with the first")
    score.add_argument("--lang", required=True, metavar="XX", help="their language")
    score.add_argument("--seeds", type=_count, default=1, metavar="N", help="take N files in a row as one system")
    score.add_argument("--metrics", nargs="+", default=[], metavar="NAME", help="the first gives the verdict")
    score.add_argument("--stopwords", type=Path, metavar="FILE", help="your own list, for the content-word metrics")
    score.add_argument("--sentence-scores", default=[], **files, help="of a learned metric, a file for each output")
    score.add_argument("--resamples", type=int, default=1000, choices=(1000, 10_000), help="default: %(default)s")
    score.add_argument("--json", action="store_true", help="print JSON")

    translate = command("translate", "models", "translate raw text with a winning model", directory, model, text)
    translate.add_argument("--domain", help="the text's domain")
    translate.add_argument("--split", action="store_true", help="split each line into sentences first")
    export = command("export", "models", "write a winning model for onmt_translate", directory, model)
    export.add_argument("--out", type=Path, metavar="FOLDER", help="default: DIR/export/RUN")
    segment = command("segment", "models", "cut raw text as an exported model reads it", text)
    segment.add_argument("folder", type=Path, metavar="FOLDER", help="what export wrote")
    return parser


def command_line() -> int:
    """`main` as a process. The libraries load a million lasting objects, which collections would only walk through."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    for stop in (signal.SIGINT, signal.SIGTERM):  # A shell starts its background jobs with SIGINT ignored.
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A finished study should not fail on printing ±.
    module, name = options.handler
    try:
        return getattr(import_module(f"tagbench.cli.{module}"), name)(options) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has had enough, as `head` has.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UsageError, PoolError, OSError, sqlite3.OperationalError) as error:
        print(f"tagbench: {error}", file=sys.stderr)
        return MISUSED if isinstance(error, UsageError) else FAILED
