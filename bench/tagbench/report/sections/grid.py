"""The grid: heat maps and a ranking of the cells."""

from collections import Counter
from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from tagbench.report import figures
from tagbench.report.document import MISSING, Block, Figures, Paragraph, Table, spaced, spread, with_notes
from tagbench.report.marks import mark_notes, marks_of
from tagbench.store.ranking import Standing, rank
from tagbench.store.results import Results
from tagbench.study.cell import SETUP_AXES, Cell, show
from tagbench.study.schema import Study

MAX_ROWS, MAX_COLUMNS = 30, 8  # Of a heat map that can still be read.


def _edges(study: Study, cell: Cell) -> Iterator[str]:
    """The numeric axes on which no better value is ruled out, because the winner is the last one tried."""
    for axis, value in cell.active.items():
        if axis in SETUP_AXES:
            continue
        line = [other for other in study.cells if {**other.axes, axis: value} == cell.axes or study.search == "tpe"]
        values = {other.axes[axis] for other in line}
        numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
        if len(numbers) > 1 and value == min(numbers):
            yield f"{axis} {show(value)} is the lowest tried"
        elif len(numbers) > 1 and value == max(numbers) and None not in values:
            yield f"{axis} {show(value)} is the highest tried"


def _titles(study: Study, axes: Sequence[str]) -> list[str]:
    return [*["setup"][: len(study.setups) > 1], *axes]


def _labels(study: Study, cell: Cell, axes: Sequence[str]) -> list[str]:
    return [*[spaced(cell.setup)][: len(study.setups) > 1], *map(cell.shown, axes)]


def _heat_map(study: Study, title: str, standings: Sequence[Standing], limits: tuple[float, float]) -> Figure | None:
    tuned = [a for a in study.axes if a not in SETUP_AXES and len({cell.axes[a] for cell in study.cells}) > 1]
    if study.search == "tpe" or len(study.cells) == len(study.setups) or len(tuned) + (len(study.setups) > 1) < 2:
        return None
    across = "learning_rate" if "learning_rate" in tuned else tuned[-1]
    down = [axis for axis in tuned if axis != across]

    def place(cell: Cell) -> tuple[str, str]:
        return ", ".join(filter(None, _labels(study, cell, down))), cell.shown(across)

    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*map(place, study.cells), strict=True))
    if len(rows) > MAX_ROWS or len(columns) > MAX_COLUMNS:
        return None
    shown = {place(s.cell): s.bleu if s.is_eligible and s.bleu is not None else s.runs[0].status for s in standings}
    cells = [[shown.get((row, column), "") for column in columns] for row in rows]
    return figures.heat_map(title, rows, columns, f"{across} (rows: {', '.join(_titles(study, down))})", cells, limits)


def blocks(results: Results) -> Iterator[Block]:
    study, runs = results.study, results.runs
    axes = [axis for axis in study.axes if axis not in SETUP_AXES]
    for pair in study.pairs:
        overall = rank(study, runs, pair, study.searched)
        own = {variant: rank(study, runs, pair, [variant]) for variant in study.searched}
        choice = results.choices.get(pair)
        if choice and (edges := list(_edges(study, choice.matched))):
            yield Paragraph(f"The winner for {pair} lies on the grid's edge: {'; '.join(edges)}.", "warning")

        scores = [s.bleu for standings in own.values() for s in standings if s.bleu is not None] or [0]
        limits = min(scores) - 0.5, max(scores) + 0.5
        maps = {f"grid-{pair}-{v}": _heat_map(study, f"{pair}, {v}", own[v], limits) for v in study.searched}
        if panels := {name: figure for name, figure in maps.items() if figure}:
            yield Figures(f"Mean validation BLEU of each cell for {pair}.", panels)

        places = {variant: {s.cell.name: (n, s) for n, s in enumerate(own[variant], 1)} for variant in own}
        rows = []
        for number, standing in enumerate(overall, 1):
            by_variant = [
                f"{spread([run.score('valid') for run in s.runs])} (#{n})" if s.bleu is not None else MISSING
                for n, s in (places[variant][standing.cell.name] for variant in study.searched)
            ]
            counts = Counter(run.status for run in standing.runs)
            rows.append(
                (
                    str(number) if standing.is_eligible else "",
                    *_labels(study, standing.cell, axes),
                    *(spread([standing.bleu]), *by_variant),
                    ", ".join(f"{count} {status}" for status, count in counts.items()),
                )
            )
        marks = marks_of(results, pair, "valid")
        heading = ("Rank", *_titles(study, axes), *map(marks.marked, ("Mean", *study.searched)), "Runs")
        caption = f"Cells of {pair} by validation BLEU, with each variant's own rank. A diverged run counts as 0"
        caption = with_notes(caption, *mark_notes([marks]))
        yield Table(f"ranking-{pair}", caption, heading, rows, range(1, len(heading) - 1), folded=len(rows) > 15)
