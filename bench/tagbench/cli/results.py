"""Commands that show results: report and ui."""

import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import tagbench
from tagbench.cli.display import console, live_progress, print_table
from tagbench.store.results import Results


def print_answer(results: Results, page: Path) -> None:
    from tagbench.report.sections import answer, setups

    for pair in results.study.pairs if len(results.study.setups) > 1 else ():
        table = setups.overview(results, pair, setups.finished_setups(results, pair))
        print_table(table.caption, table.heading, table.rows, table.numbers)
    comparisons = tagbench.compare(results)
    if comparisons:
        table = answer.headline(results, comparisons)
        print_table(table.caption, table.heading, table.rows, table.numbers)
    for paragraph in answer.summary(results, comparisons):
        console().print(paragraph.text)
    console().print(f"\nReport: {page}")


def report(options: Namespace) -> None:
    studies = [tagbench.load_results(directory) for directory in options.directories]
    if len(studies) > 1:
        with live_progress() as progress:
            progress("Writing the comparison", None)
            page = tagbench.write_comparison(studies, options.out or Path("comparison"))
        console().print(f"Report: {page}")
        return
    with live_progress() as progress:
        progress("Writing the report", None)
        page = tagbench.write_report(studies[0], quote=not options.no_quotes, out=options.out)
    print_answer(studies[0], page)


def ui(options: Namespace) -> None:
    console(stderr=True).print("Starting MLflow")
    from tagbench.tracking.dashboard import dashboard

    with suppress(KeyboardInterrupt), dashboard(options.directory, options.port) as (address, server):
        console().print(f"Dashboard: {address} (Ctrl-C stops it)")
        if not options.no_browser:
            webbrowser.open(address)
        server.wait()
