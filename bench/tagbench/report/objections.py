"""What keeps a seed out of a comparison, and what keeps a comparison from having a verdict."""

from collections.abc import Iterable, Sequence

from tagbench.evaluation.statistics.verdicts import Judgement, nothing_learnt
from tagbench.report.lookup import distinct
from tagbench.report.wording import seed_list
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, languages

# Reasons for giving no verdict. Each is a clause that can follow "because".
LEAKY_PLACEBO = "the synthetic pairs of the shuffled runs carried their true tag"
NO_SEED_LEFT = "the runs of no seed were computed alike"


def has_diverged(run: Run) -> bool:
    """Whether the run's model has diverged, or any of them if it has one for each domain."""
    return any(model.status == "diverged" for model in run.models)


def are_comparable(runs: Sequence[Run]) -> bool:
    """Whether one seed's runs were computed alike: they fell back to the stock pass in fp32 equally, or not at all.

    A seed with a diverged run always counts, because dropping it would hide the divergence.
    """
    if any(has_diverged(run) for run in runs):
        return True
    fallbacks = {run.fallback for run in runs}
    return len(fallbacks) == 1


def objection_to(runs: Sequence[Run], domain: str = POOLED) -> str | None:
    """Why a comparison among these tested runs of one pair can have no verdict on the domain, or None if it can."""
    if any(run.has_leaky_placebo for run in runs):
        return LEAKY_PLACEBO
    bleu_scores = [run.score("test", domain) or 0 for run in runs]
    _, target_language = languages(runs[0].pair)
    return nothing_learnt(bleu_scores, target_language)


def refusal_note(comparison: str, seeds: Sequence[int]) -> str:
    """A sentence for a caption, which names the seeds that were left out of a comparison."""
    return f"Refused for {comparison}, because the runs were not computed alike: {seed_list(seeds)}"


def verdict_notes(judgements: Iterable[Judgement]) -> list[str]:
    """A sentence for a caption, which says why rows have no verdict. The list is empty if all have one."""
    reasons = distinct(judgement.reason for judgement in judgements if judgement.reason)
    if not reasons:
        return []
    return [f"“No verdict” means that {', or that '.join(reasons)}"]
