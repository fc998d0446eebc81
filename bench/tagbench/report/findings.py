"""A comparison's effect and verdicts, in sentences."""

from collections.abc import Iterable

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.verdicts import ONE_SEED, Judgement
from tagbench.evaluation.statistics.wording import bracketed, signed
from tagbench.report.evidence import Comparison
from tagbench.report.wording import series
from tagbench.study.schema import POOLED

# Each verdict as it follows a variant's name in a sentence.
PHRASES = {
    "helps": "helps",
    "hurts": "hurts",
    "no meaningful effect": "has no meaningful effect",
    "inconclusive": "is inconclusive",
}


def finding(comparison: Comparison, domains: Iterable[str]) -> str:
    """What a comparison found, as in `On de-en, tagged helps over all domains: +0.70 BLEU against clean, ...`."""
    effect = comparison.effect(POOLED)
    overall = comparison.judgement(POOLED)
    subject = f"On {comparison.pair}, {comparison.variant}"
    size = f"{signed(effect.mean)} {TITLES[comparison.metric]} against {comparison.baseline}"
    if overall.reason == ONE_SEED:
        return f"{subject} scored {size}. With one seed, run-to-run noise is unmeasured, so there is no verdict."

    verdict = f"{subject} {_phrase(overall, 'over all domains')}"
    by_domain = _by_domain(comparison, domains, overall)
    if overall.reason:
        return f"{verdict}. {by_domain}. Over all domains it scored {size}."
    interval = bracketed(effect.interval)
    return f"{verdict}: {size}, 95% interval {interval}, from {len(comparison.seeds)} seeds. {by_domain}."


def placebo_finding(comparison: Comparison) -> str:
    """What a comparison with the placebo found on the pooled set. It follows the `finding` of the same variant."""
    effect = comparison.effect(POOLED)
    overall = comparison.judgement(POOLED)
    verdict = f"Against the placebo, it {_phrase(overall, 'over all domains')}"
    size = f"{signed(effect.mean)} {TITLES[comparison.metric]}"
    if overall.reason:
        return f"Against the placebo it scored {size}, with no verdict."
    return f"{verdict}: {size}, 95% interval {bracketed(effect.interval)}."


def _by_domain(comparison: Comparison, domains: Iterable[str], overall: Judgement) -> str:
    """The verdicts on the single domains, as in `By domain, it helps in ECB and EMEA; it hurts in Europarl`."""
    domains_by_judgement: dict[Judgement, list[str]] = {}
    for domain in domains:
        domains_by_judgement.setdefault(comparison.judgement(domain), []).append(domain)
    if set(domains_by_judgement) == {overall}:
        return "The same holds in each domain"
    phrases = [_phrase(judgement, f"in {series(names)}") for judgement, names in domains_by_judgement.items()]
    return f"By domain, it {'; it '.join(phrases)}"


def _phrase(judgement: Judgement, place: str) -> str:
    """A verdict with the place where it holds, such as `helps in EMEA`."""
    if judgement.reason:
        return f"has no verdict {place}, because {judgement.reason}"
    if judgement.is_lost_to_correction:
        return f"is inconclusive {place} after the correction for testing several domains"
    return f"{PHRASES[judgement.verdict]} {place}"
