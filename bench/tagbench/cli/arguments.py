"""The commands and their arguments.

Parsing gives `options.handler`: the module in `tagbench.cli` and the function in it that carry out the command.
A command that works on one study's directory has that as `options.directory`. An option that takes a list may be
repeated, and its values then add up.
"""

import argparse
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[ArgumentParser]"
SHOW_DEFAULT = "default: %(default)s"


def build_parser() -> ArgumentParser:
    """The parser of the whole command line."""
    parser = ArgumentParser(prog="tagbench", description="Find out whether domain tags help your MT model.")
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_study_commands(commands)
    _add_pool_commands(commands)
    _add_steering_commands(commands)
    _add_result_commands(commands)
    _add_score_command(commands)
    _add_model_commands(commands)
    _add_command(commands, "doctor", "machine", "check this machine and measure its speed, in under two minutes")
    return parser


def _add_command(commands: Commands, name: str, module: str, help: str) -> ArgumentParser:
    """Add a command that is carried out by the function of the same name in `module`."""
    description = f"{help[0].upper()}{help[1:]}."
    command = commands.add_parser(name, help=help, description=description)
    command.set_defaults(handler=(module, name))
    return command


def _add_study_commands(commands: Commands) -> None:
    demo = _add_command(commands, "demo", "studies", "run a small synthetic study, offline, in minutes")
    _add_set(demo)
    _add_replace(demo)
    _add_retraining(demo)
    _add_workers(demo)
    demo.add_argument("--out", dest="directory", type=Path, default=Path("runs/demo"), metavar="DIR", help=SHOW_DEFAULT)

    init = _add_command(commands, "init", "studies", "write a commented study file for your corpora")
    init.add_argument("corpora", nargs="*", type=Path, metavar="CORPUS", help="files or folders; default: this one")
    init.add_argument("--pair", help="source-target, as in de-en; default: from the files' names")
    init.add_argument("--from-onmt", type=Path, metavar="CONFIG", help="start from a config of onmt_train")
    init.add_argument("--out", type=Path, default=Path("study.yaml"), metavar="FILE", help=SHOW_DEFAULT)

    run = _add_command(commands, "run", "studies", "run a study up to its report, or resume it")
    _add_study_file(run)
    _add_out_directory(run)
    _add_set(run)
    _add_replace(run)
    _add_retraining(run)
    _add_workers(run)
    run.add_argument("--pool", type=Path, metavar="FILE", help="run on the pool with this join file")
    run.add_argument("--detach", action="store_true", help="go on in the background, also after a logout")

    plan = _add_command(commands, "plan", "planning", "say what a study would run, and about how long it takes")
    _add_study_file(plan)
    _add_set(plan)
    _add_workers(plan)
    plan.add_argument("--out", dest="directory", type=Path, metavar="DIR", help="say what is left to do there")

    prepare = _add_command(commands, "prepare", "studies", "only slice and segment the data")
    _add_study_file(prepare)
    _add_out_directory(prepare)
    _add_set(prepare)
    _add_replace(prepare)


def _add_pool_commands(commands: Commands) -> None:
    pool = commands.add_parser("pool", help="set up and serve a pool of machines")
    pool_commands = pool.add_subparsers(required=True)

    init = _add_command(pool_commands, "init", "pools", "write a pool's settings, passwords and join file")
    _add_pool_folder(init)
    init.add_argument("--host", default="localhost", metavar="NAME", help="this machine's name, as workers know it")
    init.add_argument("--broker-port", type=_count, default=8883, metavar="PORT", help=SHOW_DEFAULT)
    init.add_argument("--mlflow-port", type=_count, default=5443, metavar="PORT", help=SHOW_DEFAULT)

    serve = _add_command(pool_commands, "serve", "pools", "run the pool's broker and MLflow server")
    _add_pool_folder(serve)

    worker = _add_command(commands, "worker", "pools", "add this machine to a pool")
    _add_workers(worker)
    worker.add_argument("--pool", type=Path, required=True, metavar="FILE", help="the pool's join file")
    worker.add_argument(
        "--gpus", type=_numbers, action="extend", metavar="0,2", help="as nvidia-smi numbers them; default: all"
    )


def _add_steering_commands(commands: Commands) -> None:
    status = _add_command(commands, "status", "steering", "show how a study stands")
    _add_directory(status)
    status.add_argument("--watch", action="store_true", help="keep showing it until the study stops")
    status.add_argument("--json", action="store_true", help="print JSON, a line for each look")
    status.add_argument("--runs", action="store_true", help="list every run")

    logs = _add_command(commands, "logs", "steering", "show the workers' logs, and the tracebacks of failed jobs")
    cancel = _add_command(commands, "cancel", "steering", "stop a study, or give up some of its runs")
    retry = _add_command(commands, "retry", "steering", "try failed and cancelled runs again")
    for command in (logs, cancel, retry):
        _add_directory(command)
        command.add_argument(
            "pattern", nargs="?", default="", metavar="RUN", help="only runs whose name has this in it; * is any text"
        )


def _add_result_commands(commands: Commands) -> None:
    report = _add_command(commands, "report", "results", "write a study's report, finished or not, or compare several")
    report.add_argument("directories", type=Path, nargs="+", metavar="DIR", help="study directories")
    report.add_argument("--out", type=Path, metavar="FOLDER", help="default: DIR/report, or comparison for several")
    report.add_argument("--no-quotes", action="store_true", help="leave out all text of the corpora")

    ui = _add_command(commands, "ui", "results", "open MLflow's dashboard")
    _add_directory(ui)
    ui.add_argument("--port", type=_count, default=5000, help=SHOW_DEFAULT)
    ui.add_argument("--no-browser", action="store_true", help="only print the address")


def _add_score_command(commands: Commands) -> None:
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE", "type": Path}
    score = _add_command(commands, "score", "scoring", "score and compare any systems' outputs")
    score.add_argument("--ref", required=True, **files, help="the references; several files are several references")
    score.add_argument("--hyp", required=True, **files, help="outputs; the others are compared with the first")
    score.add_argument("--lang", required=True, metavar="XX", help="their language")
    score.add_argument("--seeds", type=_count, default=1, metavar="N", help="take N files in a row as one system")
    score.add_argument("--metrics", default=[], **names, help="the first gives the verdict")
    score.add_argument("--stopwords", type=Path, metavar="FILE", help="your own list, for the content-word metrics")
    score.add_argument("--sentence-scores", default=[], **files, help="of a learned metric, a file for each output")
    score.add_argument("--resamples", type=int, default=1000, choices=(1000, 10_000), help=SHOW_DEFAULT)
    score.add_argument("--json", action="store_true", help="print JSON")


def _add_model_commands(commands: Commands) -> None:
    translate = _add_command(commands, "translate", "models", "translate raw text with a winning model")
    _add_directory(translate)
    _add_choice_of_model(translate)
    _add_input_and_output(translate)
    translate.add_argument("--domain", help="the text's domain")
    translate.add_argument("--split", action="store_true", help="split each line into sentences first")

    export = _add_command(commands, "export", "models", "write a winning model for onmt_translate")
    _add_directory(export)
    _add_choice_of_model(export)
    export.add_argument("--out", type=Path, metavar="FOLDER", help="default: DIR/export/RUN")

    segment = _add_command(commands, "segment", "models", "cut raw text as an exported model reads it")
    _add_input_and_output(segment)
    segment.add_argument("folder", type=Path, metavar="FOLDER", help="what export wrote")


# The arguments that several commands share.


def _add_study_file(command: ArgumentParser) -> None:
    command.add_argument("study", type=Path, metavar="STUDY", help="a study file, or the name opus or demo")


def _add_directory(command: ArgumentParser) -> None:
    command.add_argument("directory", type=Path, metavar="DIR", help="a study's directory")


def _add_out_directory(command: ArgumentParser) -> None:
    command.add_argument(
        "--out", dest="directory", type=Path, required=True, metavar="DIR", help="the study's directory"
    )


def _add_set(command: ArgumentParser) -> None:
    command.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting, as in train.epochs=5"
    )


def _add_replace(command: ArgumentParser) -> None:
    command.add_argument(
        "--replace", action="store_true", help="go on although the change sets finished runs in the directory aside"
    )


def _add_retraining(command: ArgumentParser) -> None:
    command.add_argument(
        "--retrain", action="store_true", help="train runs again whose removed weights the study needs"
    )
    command.add_argument(
        "--restore",
        action="append",
        default=[],
        metavar="RUN",
        help="train these runs again, for their removed weights",
    )


def _add_workers(command: ArgumentParser) -> None:
    command.add_argument("--workers", type=_count, metavar="N", help="default: one for each GPU, or else each core")


def _add_pool_folder(command: ArgumentParser) -> None:
    command.add_argument("--dir", type=Path, default=Path("pool"), help=f"the pool's folder; {SHOW_DEFAULT}")


def _add_choice_of_model(command: ArgumentParser) -> None:
    command.add_argument("--pair", help="needed if the study has several")
    command.add_argument("--variant", help="default: the first with tags")
    command.add_argument("--run", help="a run's name from results.csv, in place of the winner")


def _add_input_and_output(command: ArgumentParser) -> None:
    command.add_argument("--input", type=Path, metavar="FILE", help="a sentence on each line; default: standard input")
    command.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")


def _count(text: str) -> int:
    """Read a number of workers or seeds, or a port."""
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to 65535")
    return int(text)


def _numbers(text: str) -> list[int]:
    """Read numbers that are separated by commas."""
    parts = text.split(",")
    if not all(part.strip().isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text} is not a list of numbers such as 0,2")
    return [int(part) for part in parts]


class _PrintVersion(argparse.Action):
    """`--version`. It looks the version up only when asked, since that would double the time of `--help`."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"tagbench {version('tagbench')}")
        parser.exit()
