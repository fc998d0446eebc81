"""`python -m tagbench`."""

from tagbench.cli.main import command_line

raise SystemExit(command_line())
