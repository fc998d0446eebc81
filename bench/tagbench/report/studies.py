"""A report that sets several studies side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tagbench.report.document import MISSING, Block, Document, Paragraph, Section, Table, with_notes
from tagbench.report.evidence import compare
from tagbench.report.sections import answer
from tagbench.report.settings import as_study_file, settings_of
from tagbench.store.results import Results
from tagbench.study.cell import AXES, show


def _settings(results: Results) -> dict[str, str]:
    """The settings that a study used, by dotted key. One that differs between its cells has each of its values."""
    study, settings = results.study, settings_of(results)
    flat = {"domains": ", ".join(study.domains), "unseen": ", ".join(study.unseen)}
    for key, value in as_study_file(study, settings).items():
        if key in ("name", "domains", "unseen"):
            continue
        if isinstance(value, dict):
            flat |= {f"{key}.{option}": show(setting) for option, setting in value.items()}
        else:
            flat[key] = show(value)

    differing: dict[str, list[str]] = {}
    for options in settings.by_cell.values():
        for name, setting in options.items():
            key = ".".join(AXES[name]) if name in AXES else name
            differing.setdefault(key, []).append(show(setting))
    return flat | {key: ", ".join(dict.fromkeys(values)) for key, values in differing.items()}


def _test_sets(results: Results) -> dict[str, str]:
    return {pair: data.pooled["test"].target for pair, data in results.data.pairs.items()}


def build_comparison(studies: Sequence[Results]) -> Document:
    repeated = {name for name, count in Counter(results.study.name for results in studies).items() if count > 1}
    names = [
        f"{r.study.name} ({n}: {r.layout.root.name})" if r.study.name in repeated else r.study.name
        for n, r in enumerate(studies, 1)
    ]
    rows, sections, notes = [], [], []
    for number, (name, results) in enumerate(zip(names, studies, strict=True), 1):
        comparisons = compare(results)
        table = answer.headline(results, comparisons)
        rows += [(name, results.study.metric, *row) for row in table.rows]
        notes += [f"{name}: {note}" for note in answer.effects_notes(results, comparisons)]
        own: list[Block] = [*answer.summary(results, comparisons)]
        if comparisons:
            figure = answer.effects_figure(results, comparisons)
            own.append(replace(figure, panels={f"{number}-{key}": panel for key, panel in figure.panels.items()}))
        sections.append(Section(name, own))

    caption = with_notes("Each study at its own matched cell: mean ± standard deviation over seeds", *notes)
    overview: list[Block] = [Table("studies", caption, ("Study", "Metric", *table.heading), rows, range(5, 10))]
    if any(_test_sets(results) != _test_sets(studies[0]) for results in studies):
        overview.insert(
            0, Paragraph("The studies' test sets differ, so compare their effects, not their scores.", "warning")
        )
    settings = [_settings(results) for results in studies]
    keys = dict.fromkeys(key for each in settings for key in each)
    values = {key: [each.get(key, MISSING) for each in settings] for key in keys}
    differing = [(key, *row) for key, row in values.items() if len(set(row)) > 1]
    if differing:
        overview.append(Table("differences", "The settings that differ", ("Setting", *names), differing))
    return Document("Do domain tags help? Studies compared", [Section("Side by side", overview), *sections])
