"""Refusing a study that would set a directory's finished runs, or their results, aside."""

from collections.abc import Iterable, Iterator, Sequence

from tagbench.common.errors import UsageError
from tagbench.common.lines import as_lines
from tagbench.data.prepared import Data
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.train import Train
from tagbench.store.differences import changed_files, changed_settings
from tagbench.store.layout import Layout
from tagbench.store.ledger import read_ledger
from tagbench.store.manifest import Manifest
from tagbench.store.ranking import Choices
from tagbench.store.rebuilding import results_in_ledger
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.options import Precision
from tagbench.study.schema import Study, languages
from tagbench.sweep.succession import Prepared, finished_runs, left_out
from tagpool.blobs import Blobs

MAX_DIFFERENCES = 12
WAY_OUT = "To keep them, undo the change or choose another --out. To go on all the same, add --replace."


class WouldSetAside(UsageError):
    """The study has no place for some of what the directory has finished, and `--replace` was not given."""


def refuse_unrelated(earlier: Results, study: Study) -> None:
    """Refuse a study with other domains or no pair in common. That much is known before any corpus is read."""
    finished = finished_runs(earlier.runs)
    has_same_domains = list(study.domains) == list(earlier.study.domains)
    if finished and not (has_same_domains and any(run.pair in study.pairs for run in finished)):
        raise _refusal(earlier, _share_of_finished(earlier, finished), changed_settings(earlier.study, study))


def refuse_removing_weights(earlier: Results, study: Study) -> None:
    """Refuse to begin removing the weights of finished runs. A shipped study can ask for that after an upgrade."""
    if (earlier.study.keep_weights, study.keep_weights) != ("all", "chosen"):
        return
    has_competing_cells = study.search == "tpe" or len(study.cells) > len(study.setups)
    if has_competing_cells and finished_runs(earlier.runs):
        raise WouldSetAside(
            f"this study has `keep_weights: chosen`, which would remove the weights of finished runs in "
            f"{earlier.layout.root}, so nothing was changed. To keep them, add --set keep_weights=all. "
            "To remove those of the cells that cannot be chosen, add --replace."
        )


def refuse_setting_aside(earlier: Results, new: Manifest) -> None:
    """Refuse a study that would not show every finished run among the `earlier` results, with all of its scores."""
    differences = [*changed_settings(earlier.study, new.study), *changed_files(earlier.data, new.data)]
    if earlier.precision != new.precision:
        differences.insert(0, f"precision was {earlier.precision}, and is now {new.precision}")
    if runs := set_aside(earlier, new):
        if new.study.train.epochs != earlier.study.train.epochs and new.study.train.is_linear:
            differences.append("those runs would start again, since a linear schedule spans all of a run's epochs")
        elif new.study.train.epochs > earlier.study.train.epochs and not all(run.can_continue for run in runs):
            differences.append("those runs would start again: see `keep_optimizer` and `keep_weights` in the manual")
        before, now = _epoch_size(earlier.study, earlier.data), _epoch_size(new.study, new.data)
        if before != now:
            differences.append(f"an epoch had {before:,} pairs, and now has {now:,}")
        if new.data.why_cut_anew:
            differences.append(new.data.why_cut_anew)
        differences = differences or ["this version of tagbench prepares or trains them in another way"]
        if new.study.keep_weights == "chosen":
            differences.append("with `keep_weights: chosen`, runs that are set aside also lose their weights")
        raise _refusal(earlier, _share_of_finished(earlier, runs), differences)
    if scores := list(lost_scores(earlier, new)):
        raise _refusal(earlier, f"{' and '.join(scores)} of the finished runs", differences)


def _epoch_size(study: Study, data: Data) -> int:
    """The sentence pairs in an epoch of the study's first language pair."""
    return study.with_train_sizes(data.pairs[study.pairs[0]].sizes("train")).epoch_size


def set_aside(earlier: Results, new: Manifest) -> list[Run]:
    """The finished runs among the `earlier` results that the new study would drop, or train again."""
    before = Prepared(earlier.study, earlier.data, earlier.precision or "fp32")
    after = Prepared(new.study, new.data, new.precision or "fp32")
    runs = _not_in_ledger(earlier)
    if before != after:
        runs += left_out(before, earlier.runs, Choices(earlier.choices, earlier.setups), after)
    if new.study.search == "halving" and earlier.study.search != "halving":  # It prunes cells that have finished.
        planned = results_in_ledger(earlier.layout, new).runs
        pruned = {(run.pair, run.cell.name) for run in planned if run.status == "pruned"}
        runs += [run for run in finished_runs(earlier.runs) if (run.pair, run.cell.name) in pruned]
    return list({run.name: run for run in runs}.values())


def _not_in_ledger(earlier: Results) -> list[Run]:
    """The finished runs whose jobs have other ids today, because training has a new version."""
    with read_ledger(earlier.layout) as ledger:
        done = ledger.result_ids()

    def is_found(model: Run) -> bool:
        return not done.isdisjoint(Train.prefix_ids(model.recipe, model.cell.train.rates))

    return [run for run in finished_runs(earlier.runs) if not all(map(is_found, run.models))]


def lost_scores(earlier: Results, new: Manifest) -> Iterator[str]:
    """The kinds of score that the earlier report has, and that the new study would not give again."""
    tested = [run for run in earlier.runs if "test" in run.evaluations]
    if not tested:
        return
    if not all(_keeps_test_sets(earlier, new, pair) for pair in {run.pair for run in tested}):
        yield "the test scores"
    has_probes = any(run.probes for run in tested)
    if has_probes and not new.study.probes:
        yield "the probes"
    elif has_probes and (dropped := [name for name in earlier.study.unseen if name not in new.study.unseen]):
        yield f"the scores on {', '.join(dropped)}"
    if dropped := [name for name in earlier.metrics if name not in new.study.test_metrics]:
        yield f"the scores in {', '.join(dropped)}"


def _keeps_test_sets(earlier: Results, new: Manifest, pair: str) -> bool:
    """Whether every earlier test sentence is still one. A test set may grow."""
    before, after = earlier.data.pairs[pair], new.data.pairs[pair]
    old_parts, new_parts = before.domains | before.unseen, after.domains | after.unseen
    for name in old_parts.keys() & new_parts.keys():
        old, now = old_parts[name].texts["test"], new_parts[name].texts["test"]
        for old_side, new_side in ((old.source, now.source), (old.target, now.target)):
            if old_side == new_side:
                continue
            if not set(as_lines(earlier.blobs.read(old_side))) <= set(as_lines(earlier.blobs.read(new_side))):
                return False
    return True


def check_against_ledger(layout: Layout, new: Manifest) -> Precision:
    """Check a study for a directory that has lost both its record and `study.json`, and give its runs' precision.

    It is refused unless it has all the finished runs of the ledger, and all the test sentences in `data/`.
    """
    with read_ledger(layout) as ledger:
        trained = {
            id: Checkpoint.model_validate(result) for _, id, kind, result, _ in ledger.results() if kind == "train"
        }
    ended = {id for id, checkpoint in trained.items() if checkpoint.is_final or not checkpoint.state}
    precisions: tuple[Precision, ...] = ("bf16", "fp32") if new.study.precision == "auto" else (new.study.precision,)
    unknown, known = {}, {}
    for precision in precisions:
        models = results_in_ledger(layout, new.model_copy(update={"precision": precision})).everything
        ids = {id for model in models for id in Train.prefix_ids(model.recipe, model.cell.train.rates)}
        unknown[precision], known[precision] = len(ended - ids), len(ids & trained.keys())
    best = min(precisions, key=lambda precision: (unknown[precision], -known[precision]))
    if unknown[best]:
        raise WouldSetAside(
            f"{layout.manifest} is missing or damaged, and this study would set aside {unknown[best]:,} of the "
            f"finished runs in {layout.root}. Nothing was changed.\n{WAY_OUT}"
        )
    _refuse_other_test_sets(layout, new)
    return best


def _refuse_other_test_sets(layout: Layout, new: Manifest) -> None:
    """A test set that has grown in steps is not the one that its size gives at once."""
    for pair, data in new.data.pairs.items():
        for name, part in (data.domains | data.unseen).items():
            path = layout.data / pair / f"test.{name}.{languages(pair)[1]}"
            _, references = part.texts["test"].read(Blobs(layout.blobs))
            if path.exists() and not set(as_lines(path.read_bytes())) <= set(references):
                raise WouldSetAside(
                    f"{layout.manifest} is missing or damaged, and this study would not keep the test sentences in "
                    f"{path}. Nothing was changed.\nTo keep them, restore that file or {layout.record} from a copy. "
                    "To go on all the same, add --replace."
                )


def _share_of_finished(earlier: Results, runs: Sequence[Run]) -> str:
    return f"{len(runs):,} of the {len(finished_runs(earlier.runs)):,} finished runs"


def _refusal(earlier: Results, what: str, differences: Iterable[str]) -> WouldSetAside:
    lines = list(differences)
    if len(lines) > MAX_DIFFERENCES + 1:
        lines[MAX_DIFFERENCES:] = [f"and {len(lines) - MAX_DIFFERENCES} more"]
    return WouldSetAside(
        f"this study would set aside {what} in {earlier.layout.root}, so nothing was changed. "
        "It differs from the study there:\n" + "".join(f"  {line}\n" for line in lines) + WAY_OUT
    )
