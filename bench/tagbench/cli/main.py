"""The `tagbench` program: it parses the command line, runs the command, and turns errors into exit statuses."""

import gc
import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from tagbench.cli.arguments import build_parser
from tagbench.cli.failures import FAILED, INTERRUPTED, MISUSED, explaining_sqlite_errors
from tagbench.common.errors import UsageError
from tagpool.errors import BlobError, PoolError


def command_line() -> int:
    """The entry point of the process: `main`, with fewer garbage collections.

    The libraries load a million objects that are never freed, and each collection would walk through them all.
    """
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()  # It spares the collection at exit.
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    options = build_parser().parse_args(arguments)
    _treat_signals_as_ctrl_c()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A finished study should not fail on printing ±.
    try:
        return _run_command(options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader of the output has closed it, as `head` does.
        _discard_further_output()
        return 0
    except BlobError as error:
        print(f"tagbench: {error}. The study's `run` command makes it again", file=sys.stderr)
        return FAILED
    except (UsageError, PoolError, OSError) as error:
        print(f"tagbench: {error}", file=sys.stderr)
        return MISUSED if isinstance(error, UsageError) else FAILED


def _run_command(options: Namespace) -> int:
    """Import the command's module only now, so that no command waits for another's libraries, and call it."""
    module_name, function_name = options.handler
    module = import_module(f"tagbench.cli.{module_name}")
    command = getattr(module, function_name)
    with explaining_sqlite_errors(getattr(options, "directory", None)):
        status: int | None = command(options)
    return 0 if status is None else status


def _treat_signals_as_ctrl_c() -> None:
    """Make the signals that end a process raise `KeyboardInterrupt`, so that a command can clean up."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts its background jobs with it ignored.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    if not is_under_nohup:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _discard_further_output() -> None:
    """Point standard output at /dev/null. Otherwise Python fails once more as it flushes the output at exit."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, sys.stdout.fileno())
