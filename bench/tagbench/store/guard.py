"""Refusing a study that would set a directory's finished runs aside."""

from collections.abc import Iterable

from tagbench.common.errors import UsageError
from tagbench.engine.checkpoint import Checkpoint
from tagbench.store.differences import changed_files, changed_settings
from tagbench.store.layout import Layout
from tagbench.store.ledger import read_ledger
from tagbench.store.manifest import Manifest
from tagbench.store.results import Journal, Results, read_record, stored_results
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.runs import Run
from tagbench.sweep.succession import Prepared, finished_runs, left_out

MAX_DIFFERENCES = 12
WAY_OUT = "To keep them, undo the change or choose another --out. To go on all the same, add --replace."


class WouldSetAside(UsageError):
    """The study has no place for some of the directory's finished runs, and `--replace` was not given."""


def set_aside(earlier: Results, old: Manifest, new: Manifest) -> list[Run]:
    """The finished runs among the `earlier` results that the new study would not show."""
    before, after = _prepared(old), _prepared(new)
    if before == after:
        return []
    runs = {run.name: run for run in left_out(before, earlier.plan, after)}
    if new.study.search == "halving" and old.study.search != "halving":  # It prunes cells that have finished.
        pruned = {
            (run.pair, run.cell.name) for run in stored_results(earlier.layout, new).plan.runs if run.status == "pruned"
        }
        runs |= {run.name: run for run in finished_runs(earlier.plan) if (run.pair, run.cell.name) in pruned}
    return list(runs.values())


def refuse_unrelated(earlier: Results, study: Study) -> None:
    """Refuse a study with other domains or no pair in common. That much is known before any corpus is read."""
    finished = finished_runs(earlier.plan)
    has_same_domains = list(study.domains) == list(earlier.study.domains)
    if finished and not (has_same_domains and any(run.pair in study.pairs for run in finished)):
        raise _refusal(earlier, finished, changed_settings(earlier.study, study))


def refuse_setting_aside(earlier: Results, old: Manifest, new: Manifest) -> None:
    if runs := set_aside(earlier, old, new):
        differences = [*changed_settings(old.study, new.study), *changed_files(old.data, new.data)]
        if old.precision != new.precision:
            differences.insert(0, f"precision was {old.precision}, and is now {new.precision}")
        raise _refusal(earlier, runs, differences or ["the same files and settings now give other training data"])


def precision_of_ledger(layout: Layout, new: Manifest) -> Precision:
    """For a directory that has lost `study.json`: the precision in which `new` has all of the ledger's runs.

    Without the earlier study, that is the only sign that `new` is the same one.
    """
    with read_ledger(layout) as ledger:
        record = read_record(layout, Journal(ledger, has=lambda digest: True))
    ended = {id for id, result in record.results.items() if isinstance(result, Checkpoint) and not result.state}
    precisions: tuple[Precision, ...] = ("bf16", "fp32") if new.study.precision == "auto" else (new.study.precision,)
    counts = {}
    for precision in precisions:
        plan = stored_results(layout, new.model_copy(update={"precision": precision})).plan
        ids = {id for run in plan.everything for id in run.ids}
        counts[precision] = len(ended - ids), -len(ids & record.results.keys())
    best = min(precisions, key=counts.__getitem__)
    if unknown := counts[best][0]:
        raise WouldSetAside(
            f"{layout.manifest} is missing or damaged, and this study would set aside {unknown:,} of the finished "
            f"runs in {layout.root}. Nothing was changed.\n{WAY_OUT}"
        )
    return best


def _prepared(manifest: Manifest) -> Prepared:
    return Prepared(manifest.study, manifest.data, manifest.precision or "fp32")


def _refusal(earlier: Results, runs: list[Run], differences: Iterable[str]) -> WouldSetAside:
    lines = list(differences)
    if len(lines) > MAX_DIFFERENCES + 1:
        lines[MAX_DIFFERENCES:] = [f"and {len(lines) - MAX_DIFFERENCES} more"]
    total = len(finished_runs(earlier.plan))
    return WouldSetAside(
        f"this study would set aside {len(runs):,} of the {total:,} finished runs in {earlier.layout.root}, "
        "so nothing was changed. It differs from the study there:\n"
        + "".join(f"  {line}\n" for line in lines)
        + WAY_OUT
    )
