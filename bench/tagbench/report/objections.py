"""What keeps a seed out of a comparison, and what keeps a comparison from having a verdict."""

from collections.abc import Sequence

from tagbench.evaluation.statistics.verdicts import CORRECTION_NOTE, Judgement, nothing_learnt
from tagbench.report.lookup import distinct
from tagbench.report.wording import seed_list
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED, languages

# Reasons for giving no verdict. Each is a clause that can follow "because".
LEAKY_PLACEBO = "the synthetic pairs of the shuffled runs carried their true tag"
NO_SEED_LEFT = "the runs of no seed were computed alike"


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


def verdict_notes(judgements: Sequence[Judgement]) -> list[str]:
    """Sentences for a caption, which say why rows have no verdict, or none that their interval would suggest."""
    notes = []
    reasons = distinct(judgement.reason for judgement in judgements if judgement.reason)
    if reasons:
        notes.append(f"“No verdict” means that {', or that '.join(reasons)}")
    if any(judgement.is_lost_to_correction for judgement in judgements):
        notes.append(CORRECTION_NOTE)
    return notes
