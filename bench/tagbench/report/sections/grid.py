"""The section "Grid": how each cell did on validation data, as heat maps and as a ranking."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.figure import Figure

from tagbench.report.document import Block, Figures, Paragraph, Table
from tagbench.report.figures.heat_maps import plot_grid
from tagbench.report.lookup import distinct, has_several_setups
from tagbench.report.marks import mark_notes, marks_of
from tagbench.report.wording import MISSING, mean_and_deviation, score_text, spaced, with_notes
from tagbench.store.ranking import Standing, rank
from tagbench.store.results import Results
from tagbench.study.cell import SETUP_AXES, Cell, Value, show
from tagbench.study.schema import Study

MAX_ROWS, MAX_COLUMNS = 30, 8  # Of a heat map that can still be read.

Rankings = Mapping[str, Sequence[Standing]]  # By variant: the cells from best to worst.


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    for pair in study.pairs:
        rankings = {variant: rank(study, results.runs, pair, [variant]) for variant in study.searched}
        if pair in results.choices:
            yield from _edge_warning(study, pair, results.choices[pair].matched)
        yield from _heat_maps(study, pair, rankings)
        yield _ranking_table(results, pair, rankings)


def _searched_axes(study: Study) -> list[str]:
    """The axes on which validation chooses a value. Those of setups are compared instead."""
    return [axis for axis in study.axes if axis not in SETUP_AXES]


def _axis_titles(study: Study, axes: Sequence[str]) -> list[str]:
    """The titles for the labels that `_cell_labels` gives."""
    return ["setup", *axes] if has_several_setups(study) else list(axes)


def _cell_labels(study: Study, cell: Cell, axes: Sequence[str]) -> list[str]:
    """A cell's values on these axes, after its setup if the study has several."""
    values = [cell.shown(axis) for axis in axes]
    return [spaced(cell.setup), *values] if has_several_setups(study) else values


def _edge_warning(study: Study, pair: str, winner: Cell) -> Iterator[Paragraph]:
    """A warning if the chosen cell has the lowest or highest number tried on an axis: one beyond it may be better."""
    edges = []
    for axis, value in winner.active.items():
        if axis in SETUP_AXES:
            continue
        tried = _values_tried(study, winner, axis)
        numbers = [each for each in tried if isinstance(each, int | float) and not isinstance(each, bool)]
        if len(numbers) < 2:
            continue
        if value == min(numbers):
            edges.append(f"{axis} {show(value)} is the lowest tried")
        elif value == max(numbers) and None not in tried:  # None, as in `decay_start: off`, lies above every number.
            edges.append(f"{axis} {show(value)} is the highest tried")
    if edges:
        yield Paragraph(f"The winner for {pair} lies on the grid's edge: {'; '.join(edges)}.", "warning")


def _values_tried(study: Study, cell: Cell, axis: str) -> set[Value]:
    """An axis's values among the cells that equal this one on all other axes, or with `search: tpe` among all cells."""
    values = set()
    for other in study.cells:
        is_otherwise_equal = {**other.axes, axis: cell.axes[axis]} == cell.axes
        if is_otherwise_equal or study.search == "tpe":
            values.add(other.axes[axis])
    return values


def _heat_maps(study: Study, pair: str, rankings: Rankings) -> Iterator[Figures]:
    """A heat map for each variant, all on one colour scale, if the grid can be drawn as one."""
    scores = []
    for standings in rankings.values():
        scores += [standing.bleu for standing in standings if standing.bleu is not None]
    limits = min(scores, default=0) - 0.5, max(scores, default=0) + 0.5

    panels = {}
    for variant, standings in rankings.items():
        panel = _heat_map(study, f"{pair}, {variant}", standings, limits)
        if panel:
            panels[f"grid-{pair}-{variant}"] = panel
    if panels:
        yield Figures(f"Mean validation BLEU of each cell for {pair}.", panels)


def _heat_map(study: Study, title: str, standings: Sequence[Standing], limits: tuple[float, float]) -> Figure | None:
    """One variant's heat map, or None if the cells form no grid of two dimensions, or too large a one."""
    has_one_cell_a_setup = len(study.cells) == len(study.setups)
    if study.search == "tpe" or has_one_cell_a_setup:
        return None
    varied_axes = [axis for axis in _searched_axes(study) if _is_varied(study, axis)]
    if len(_axis_titles(study, varied_axes)) < 2:
        return None
    column_axis = "learning_rate" if "learning_rate" in varied_axes else varied_axes[-1]
    row_axes = [axis for axis in varied_axes if axis != column_axis]

    def row_and_column(cell: Cell) -> tuple[str, str]:
        labels = [label for label in _cell_labels(study, cell, row_axes) if label]
        return ", ".join(labels), cell.shown(column_axis)

    positions = [row_and_column(cell) for cell in study.cells]
    rows = distinct(row for row, _ in positions)
    columns = distinct(column for _, column in positions)
    if len(rows) > MAX_ROWS or len(columns) > MAX_COLUMNS:
        return None

    by_position = {row_and_column(standing.cell): _score_or_status(standing) for standing in standings}
    entries = [[by_position.get((row, column), "") for column in columns] for row in rows]
    x_label = f"{column_axis} (rows: {', '.join(_axis_titles(study, row_axes))})"
    return plot_grid(title, rows, columns, x_label, entries, limits)


def _is_varied(study: Study, axis: str) -> bool:
    values = {cell.axes[axis] for cell in study.cells}
    return len(values) > 1


def _score_or_status(standing: Standing) -> float | str:
    """A cell's validation BLEU if it can be chosen, or else the status of its first run, such as `diverged`."""
    if standing.is_eligible and standing.bleu is not None:
        return standing.bleu
    return standing.runs[0].status


def _ranking_table(results: Results, pair: str, rankings: Rankings) -> Table:
    """The cells from best to worst by the mean over the variants, with each variant's own score and rank."""
    study = results.study
    axes = _searched_axes(study)
    columns = [_scores_with_ranks(standings) for standings in rankings.values()]
    rows = []
    for number, standing in enumerate(rank(study, results.runs, pair, study.searched), 1):
        overall_rank = str(number) if standing.is_eligible else ""
        labels = _cell_labels(study, standing.cell, axes)
        by_variant = [column[standing.cell.name] for column in columns]
        rows.append((overall_rank, *labels, score_text(standing.bleu), *by_variant, _statuses(standing)))

    marks = marks_of(results, pair, "valid")
    score_titles = [marks.marked(title) for title in ("Mean", *study.searched)]
    heading = ("Rank", *_axis_titles(study, axes), *score_titles, "Runs")
    caption = f"Cells of {pair} by validation BLEU, with each variant's own rank. A diverged run counts as 0"
    caption = with_notes(caption, *mark_notes([marks]))
    return Table(f"ranking-{pair}", caption, heading, rows, numbers=range(1, len(heading) - 1), folded=len(rows) > 15)


def _scores_with_ranks(standings: Sequence[Standing]) -> dict[str, str]:
    """One variant's validation BLEU and rank, such as `31.4 ± 0.3 (#2)`, by the cell's name."""
    texts = {}
    for number, standing in enumerate(standings, 1):
        if standing.bleu is None:
            texts[standing.cell.name] = MISSING
        else:
            score = mean_and_deviation([run.score("valid") for run in standing.runs])
            texts[standing.cell.name] = f"{score} (#{number})"
    return texts


def _statuses(standing: Standing) -> str:
    """How many of a cell's runs have each status, such as `5 finished, 1 diverged`."""
    counts = Counter(run.status for run in standing.runs)
    return ", ".join(f"{count} {status}" for status, count in counts.items())
