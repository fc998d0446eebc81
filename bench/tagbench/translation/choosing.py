"""Finding the run that the user means: the one named, or else a study's best."""

from collections.abc import Iterable, Sequence

from tagbench.common.errors import UsageError, suggest
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS


def choose_run(results: Results, pair: str | None, variant: str | None, name: str | None) -> Run:
    """The finished run with this name. Without a name, the best seed of the variant's best cell."""
    finished = {run.name: run for run in results.runs if run.evaluations}
    if not finished:
        raise UsageError(f"no run in {results.layout.root} has finished yet")
    if name:
        return finished[choose_name("finished run", name, finished)]
    study = results.study
    pair = choose_name("pair", pair, study.pairs)
    variant = choose_name("variant", variant if variant else _default_variant(study), study.variants)
    return _best_run(results, list(finished.values()), pair, variant)


def choose_name(what: str, given: str | None, valid: Iterable[str]) -> str:
    """The name that the user gave, if it is valid. It may be left out where there is only one."""
    names = list(valid)
    if given is None:
        if len(names) > 1:
            raise UsageError(f"say which {what} with --{what}: {', '.join(names)}")
        return names[0]
    if given not in names:
        raise UsageError(f"the study has no {what} {given}: {suggest(given, names)}")
    return given


def _default_variant(study: Study) -> str:
    """The first variant that is told the true domain, or else the first of all."""
    for name in study.variants:
        if VARIANTS[name].knows_domain:
            return name
    return study.variants[0]


def _best_run(results: Results, finished: Sequence[Run], pair: str, variant: str) -> Run:
    """The seed with the highest validation score at the variant's best cell."""
    if pair not in results.choices:
        raise UsageError(f"{pair} has no winner yet: finish the study, or name a finished run with --run")
    choice = results.choices[pair]
    cell = choice.best.get(variant, choice.matched)
    seeds = [run for run in finished if (run.pair, run.variant, run.cell.name) == (pair, variant, cell.name)]
    if not seeds:
        raise UsageError(f"no {variant} model of {pair} has finished: see `tagbench status --runs`")
    return max(seeds, key=_validation_score)


def _validation_score(run: Run) -> float:
    score = run.score("valid")
    return 0 if score is None else score
