"""Which cells of a setup can still be chosen, by the scores so far. `keep_weights: chosen` keeps only their weights.

A score that comes later can only push a cell down the ranking. So a cell that is beaten now is beaten at the end, in
whatever order the results arrive.
"""

from collections.abc import Mapping, Sequence

from tagbench.store.like_runs import possible_like_cells
from tagbench.store.ranking import rank
from tagbench.store.runs import Run
from tagbench.study.grid import TPE_FINALISTS, Range
from tagbench.study.schema import Study
from tagbench.sweep.goals import Prospect
from tagbench.sweep.halving import Rung, best_loss
from tagbench.sweep.run_plan import RunPlan
from tagbench.sweep.search import Search


def prospects(study: Study, pair: str, search: Search, plans: Sequence[RunPlan]) -> dict[str, Prospect]:
    """By name, the prospect of each cell of a setup. `plans` are those of the search's runs, in their order.

    First the cells that have a score or a rung behind them are taken as beaten. The later steps win some back.
    """
    runs = [plan.run for plan in plans]
    standings = rank(study, runs, pair, study.searched)
    by_cell: dict[str, Prospect] = {each.cell.name: "open" if each.bleu is None else "beaten" for each in standings}
    if search.rung:
        by_cell |= dict.fromkeys(_beaten_at_rung(search.rung, plans), "beaten")

    can_be_retried = any(run.status in {"failed", "cancelled"} for run in runs)
    if not search.is_over or can_be_retried:
        by_cell |= {cell.name: "like" for cell in possible_like_cells(study, standings)}

    rankings = [standings, *(rank(study, runs, pair, [variant]) for variant in study.searched)]
    leaders = [ranking[0] for ranking in rankings if ranking]
    by_cell |= {leader.cell.name: "open" for leader in leaders if leader.is_eligible}
    if study.search == "tpe":
        by_cell |= dict.fromkeys(_best_trials(study, pair, runs), "open")
    return by_cell


def may_share_with_later_runs(study: Study, setup: str, searches: Mapping[str, Search]) -> bool:
    """Whether a search may yet add a run that has the same model as one of the setup's. `searches` are the pair's.

    Setups that differ only in their decoding or their synthetic pairs share models. So can two trials, unless their
    learning rates are drawn from a range. A grid has all its runs from the start, but for the final seeds.
    """
    if study.search == "grid":
        return False
    has_distinct_cells = study.search == "halving" or isinstance(study.searched_axes.get("learning_rate"), Range)
    own = study.setups[setup][0]
    for name, search in searches.items():
        other = study.setups[name][0]
        is_alike = (other.model, other.encoding) == (own.model, own.encoding)
        if not search.is_over and is_alike and (name != setup or not has_distinct_cells):
            return True
    return False


def _best_trials(study: Study, pair: str, runs: Sequence[Run]) -> list[str]:
    """The cells that are among the best on the first seed, and have yet to get the others."""
    on_first_seed = rank(study, [run for run in runs if run.seed == study.seeds[0]], pair, study.searched)
    with_further_seeds = {run.cell.name for run in runs if run.seed == study.seeds[-1]}
    return [each.cell.name for each in on_first_seed[:TPE_FINALISTS] if each.cell.name not in with_further_seeds]


def _beaten_at_rung(rung: Rung, plans: Sequence[RunPlan]) -> set[str]:
    """The cells that halving will drop at this rung, whatever the losses of those that have yet to get there."""
    by_cell: dict[str, list[RunPlan]] = {}
    for plan in plans:
        if plan.goal.epoch and not plan.goal.is_pruned:
            by_cell.setdefault(plan.goal.cell.name, []).append(plan)
    losses = {}
    for name, of_cell in by_cell.items():
        if all(plan.is_decided and plan.run.status not in {"failed", "cancelled"} for plan in of_cell):
            losses[name] = [best_loss(plan.run, plan.goal.epoch or 0) for plan in of_cell]
    return rung.beaten(losses)
