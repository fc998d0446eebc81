"""A report that sets several studies side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tagbench.directory.results import Results
from tagbench.report.document import Block, Document, Paragraph, Section, Table
from tagbench.report.evidence import compare
from tagbench.report.sections import answer
from tagbench.study.cell import show


def _settings(results: Results) -> dict[str, str]:
    """A study's settings, by dotted key."""
    flat: dict[str, str] = {}
    settings = results.study.with_places(lambda place: Path(place).name)
    del settings["name"], settings["note"], settings["domains"], settings["unseen"]
    for key, value in settings.items():
        flat |= {f"{key}.{k}": show(v) for k, v in value.items()} if isinstance(value, dict) else {key: show(value)}
    return flat | {"domains": ", ".join(results.study.domains), "unseen": ", ".join(results.study.unseen)}


def _test_sets(results: Results) -> dict[str, str]:
    return {pair: data.pooled["test"].target for pair, data in results.data.pairs.items()}


def build_comparison(studies: Sequence[Results]) -> Document:
    repeated = {name for name, count in Counter(results.study.name for results in studies).items() if count > 1}
    names = [
        f"{r.study.name} ({n}: {r.layout.root.name})" if r.study.name in repeated else r.study.name
        for n, r in enumerate(studies, 1)
    ]
    rows, sections = [], []
    for number, (name, results) in enumerate(zip(names, studies, strict=True), 1):
        comparisons = compare(results)
        table = answer.headline(results, comparisons)
        rows += [(name, results.study.metric, *row) for row in table.rows]
        own: list[Block] = [*answer.summary(results, comparisons)]
        if comparisons:
            figure = answer.effects_figure(results, comparisons)
            own.append(replace(figure, panels={f"{number}-{key}": panel for key, panel in figure.panels.items()}))
        sections.append(Section(name, own))

    caption = "Each study at its own matched cell: mean ± standard deviation over seeds"
    overview: list[Block] = [Table("studies", caption, ("Study", "Metric", *table.heading), rows, range(5, 10))]
    if any(_test_sets(results) != _test_sets(studies[0]) for results in studies):
        overview.insert(
            0, Paragraph("The studies' test sets differ, so compare their effects, not their scores.", "warning")
        )
    settings = [_settings(results) for results in studies]
    differing = [
        (key, *(each[key] for each in settings)) for key in settings[0] if len({each[key] for each in settings}) > 1
    ]
    if differing:
        overview.append(Table("differences", "The settings that differ", ("Setting", *names), differing))
    return Document("Do domain tags help? Studies compared", [Section("Side by side", overview), *sections])
