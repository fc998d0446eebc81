"""What keeps a seed out of a comparison, and what keeps a comparison from having a verdict."""

from collections.abc import Iterable, Sequence

from tagbench.evaluation.statistics.verdicts import Judgement, nothing_learnt
from tagbench.report.document import series
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, languages

LEAKY_PLACEBO = "the synthetic pairs of the shuffled runs carried their true tag"
NO_SEED_LEFT = "the runs of no seed were computed alike"


def has_diverged(run: Run) -> bool:
    return any(model.status == "diverged" for model in run.models)


def are_comparable(runs: Sequence[Run]) -> bool:
    """Whether one seed's runs were computed alike. A seed with a diverged run always counts: it is never dropped."""
    return any(map(has_diverged, runs)) or len({run.fallback for run in runs}) == 1


def objection_to(runs: Sequence[Run], domain: str = POOLED) -> str | None:
    """Why a comparison among these tested runs of one pair can have no verdict on the domain, or None if it can."""
    if any(run.has_leaky_placebo for run in runs):
        return LEAKY_PLACEBO
    scores = [run.score("test", domain) or 0 for run in runs]
    return nothing_learnt(scores, language=languages(runs[0].pair)[1])


def seed_list(seeds: Sequence[int]) -> str:
    """`seed 2`, or `seeds 1 and 3`."""
    return f"seed{'s' if len(seeds) > 1 else ''} {series(map(str, seeds))}"


def refusal_note(comparison: str, seeds: Sequence[int]) -> str:
    """For a caption."""
    return f"Refused for {comparison}, because the runs were not computed alike: {seed_list(seeds)}"


def verdict_notes(judgements: Iterable[Judgement]) -> list[str]:
    """Why rows of a table have no verdict, for its caption."""
    reasons = dict.fromkeys(judgement.reason for judgement in judgements if judgement.reason)
    return [f"“No verdict” means that {', or that '.join(reasons)}"] if reasons else []
