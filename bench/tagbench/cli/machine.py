"""The doctor command."""

from argparse import Namespace

import tagbench
from tagbench.cli.display import console, live_progress
from tagbench.cli.failures import FAILED


def doctor(options: Namespace) -> int:
    """`tagbench doctor`: print what this machine will do, fenced as code so that a bug report keeps its columns."""
    with live_progress() as progress:
        diagnosis = tagbench.doctor(progress)
    console().print(f"```text\n{diagnosis}\n```")
    return FAILED if diagnosis.problems else 0
