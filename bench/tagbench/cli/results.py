"""Commands that show results: report and ui."""

import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import tagbench
from tagbench.cli.display import console, live_progress, print_table
from tagbench.cli.failures import explaining_sqlite_errors
from tagbench.store.results import Results


def report(options: Namespace) -> None:
    """`tagbench report`: write one study's report, or a comparison of several studies."""
    if len(options.directories) > 1:
        _compare_studies(options.directories, options.out if options.out else Path("comparison"))
        return
    directory = options.directories[0]
    with explaining_sqlite_errors(directory):
        results = tagbench.load_results(directory)
        with live_progress() as progress:
            progress("Writing the report", None)
            page = tagbench.write_report(results, quote=not options.no_quotes, out=options.out)
    print_answer(results, page)


def _compare_studies(directories: list[Path], folder: Path) -> None:
    studies = []
    for directory in directories:
        with explaining_sqlite_errors(directory):
            studies.append(tagbench.load_results(directory))
    with live_progress() as progress:
        progress("Writing the comparison", None)
        page = tagbench.write_comparison(studies, folder)
    console().print(f"Report: {page}")


def ui(options: Namespace) -> None:
    """`tagbench ui`: serve MLflow's dashboard until Ctrl-C."""
    console(stderr=True).print("Starting MLflow")
    from tagbench.tracking.dashboard import dashboard  # After the message, since MLflow takes seconds to load.

    with suppress(KeyboardInterrupt), dashboard(options.directory, options.port) as (address, server):
        console().print(f"Dashboard: {address} (Ctrl-C stops it)")
        if not options.no_browser:
            webbrowser.open(address)
        server.wait()


def print_answer(results: Results, page: Path) -> None:
    """Print the report's main tables and its summary, and then the path of its page."""
    from tagbench.report.sections import answer, setups
    from tagbench.report.setup_scores import finished_setups

    if len(results.study.setups) > 1:
        for pair in results.study.pairs:
            table = setups.overview(results, pair, finished_setups(results, pair))
            print_table(table.caption, table.heading, table.rows, table.numbers)
    comparisons = tagbench.compare(results)
    if comparisons:
        for table in (answer.headline(results, comparisons), *answer.against_placebo(results)):
            print_table(table.caption, table.heading, table.rows, table.numbers)
    for paragraph in answer.summary(results, comparisons):
        console().print(paragraph.text)
    console().print(f"\nReport: {page}")
