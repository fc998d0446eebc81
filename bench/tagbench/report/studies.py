"""A report that sets several studies side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tagbench.report.document import Block, Document, Paragraph, Section, Table
from tagbench.report.effects import EFFECTS_HEADING, effects_figure, effects_notes, effects_rows
from tagbench.report.evidence import Comparison, compare
from tagbench.report.lookup import distinct
from tagbench.report.sections.answer import summary
from tagbench.report.settings import as_study_file, settings_of
from tagbench.report.wording import MISSING, with_notes
from tagbench.store.results import Results
from tagbench.study.cell import AXES, show


def build_comparison(studies: Sequence[Results]) -> Document:
    """A section that compares the studies' effects and settings, and then a section with each study's answer."""
    names = _names(studies)
    comparisons = [compare(results) for results in studies]

    overview: list[Block] = []
    if any(_test_sets(results) != _test_sets(studies[0]) for results in studies):
        warning = "The studies' test sets differ, so compare their effects, not their scores."
        overview.append(Paragraph(warning, "warning"))
    overview.append(_effects_of_all(names, studies, comparisons))
    overview += _differing_settings(names, studies)

    sections = [Section("Side by side", overview)]
    for index, results in enumerate(studies):
        blocks = _answer(results, comparisons[index], number=index + 1)
        sections.append(Section(names[index], list(blocks)))
    return Document("Do domain tags help? Studies compared", sections)


def _names(studies: Sequence[Results]) -> list[str]:
    """Each study's name. Studies that share a name also get their number and directory, as in `opus (2: rerun)`."""
    counts = Counter(results.study.name for results in studies)
    names = []
    for number, results in enumerate(studies, 1):
        name = results.study.name
        if counts[name] > 1:
            name += f" ({number}: {results.layout.root.name})"
        names.append(name)
    return names


def _test_sets(results: Results) -> dict[str, str]:
    """The digest of each pair's test references."""
    return {pair: data.pooled["test"].target for pair, data in results.data.pairs.items()}


def _effects_of_all(
    names: Sequence[str], studies: Sequence[Results], comparisons: Sequence[Sequence[Comparison]]
) -> Table:
    """The rows of every study's headline table, in one table."""
    rows, notes = [], []
    for name, results, of_study in zip(names, studies, comparisons, strict=True):
        rows += [(name, results.study.metric, *row) for row in effects_rows(results, of_study)]
        notes += [f"{name}: {note}" for note in effects_notes(results, of_study)]
    caption = with_notes("Each study at its own matched cell: mean ± standard deviation over seeds", *notes)
    return Table("studies", caption, ("Study", "Metric", *EFFECTS_HEADING), rows, numbers=range(5, 10))


def _answer(results: Results, comparisons: Sequence[Comparison], number: int) -> Iterator[Block]:
    """One study's summary and figure. The figure's files get the study's number, so that their names differ."""
    yield from summary(results, comparisons)
    if comparisons:
        figure = effects_figure(results, comparisons)
        panels = {f"{number}-{name}": panel for name, panel in figure.panels.items()}
        yield replace(figure, panels=panels)


def _differing_settings(names: Sequence[str], studies: Sequence[Results]) -> Iterator[Table]:
    """A table of the settings in which the studies differ, if there are any."""
    settings = [_flat_settings(results) for results in studies]
    rows = []
    for key in distinct(key for of_study in settings for key in of_study):
        values = [of_study.get(key, MISSING) for of_study in settings]
        if len(set(values)) > 1:
            rows.append((key, *values))
    if rows:
        yield Table("differences", "The settings that differ", ("Setting", *names), rows)


def _flat_settings(results: Results) -> dict[str, str]:
    """The settings that a study used, by keys such as `model.layers`. One that differs between cells has each value."""
    study = results.study
    settings = settings_of(results)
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
    for key, values in differing.items():
        flat[key] = ", ".join(distinct(values))
    return flat
