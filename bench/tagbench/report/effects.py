"""The table and the figure that show each variant's effect in each domain."""

from collections.abc import Sequence

from tagbench.evaluation.metrics.names import TITLES
from tagbench.evaluation.statistics.wording import bracketed, probability, signed
from tagbench.report.document import Figures, Table
from tagbench.report.evidence import Comparison
from tagbench.report.figures.dot_plots import plot_effects
from tagbench.report.lookup import domains_and_pooled
from tagbench.report.marks import mark_notes, marks_by_pair
from tagbench.report.objections import refusal_note, verdict_notes
from tagbench.report.pairing import pairings
from tagbench.report.wording import MISSING, mean_and_deviation, with_notes
from tagbench.store.results import Results

EFFECTS_HEADING = ("Pair", "Variant", "Domain", "Baseline", "Score", "Effect", "95% interval", "p", "Verdict")


def effects_table(
    results: Results,
    comparisons: Sequence[Comparison],
    name: str,
    caption: str,
    own_best: bool = False,
    placebo: bool = False,
) -> Table:
    """A table of effects and verdicts. `own_best` and `placebo` must be what `compare` was given for them."""
    caption = with_notes(caption, *effects_notes(results, comparisons, own_best, placebo))
    return Table(name, caption, EFFECTS_HEADING, effects_rows(results, comparisons), numbers=range(3, 8))


def effects_rows(results: Results, comparisons: Sequence[Comparison]) -> list[tuple[str, ...]]:
    """A row under `EFFECTS_HEADING` for each comparison and domain."""
    marks = marks_by_pair(results)
    rows = []
    for comparison in comparisons:
        for domain in domains_and_pooled(results.study):
            label = marks[comparison.pair].domain(domain)
            numbers = _numbers(comparison, domain)
            rows.append((comparison.pair, comparison.variant, label, *numbers, comparison.judgement(domain).label))
    return rows


def _numbers(comparison: Comparison, domain: str) -> tuple[str, ...]:
    """The baseline's score, the variant's score, the effect, its interval and its p-value."""
    baseline = mean_and_deviation([run.score("test", domain, comparison.metric) for run in comparison.baselines])
    system = mean_and_deviation([run.score("test", domain, comparison.metric) for run in comparison.systems])
    effect = comparison.effect(domain)
    p = probability(comparison.adjusted_p(domain)) if len(comparison.seeds) > 1 else MISSING
    return baseline, system, signed(effect.mean), bracketed(effect.interval), p


def effects_notes(
    results: Results, comparisons: Sequence[Comparison], own_best: bool = False, placebo: bool = False
) -> list[str]:
    """Sentences for the caption of a table of effects: its marks, its refused seeds, and why rows have no verdict."""
    notes = mark_notes(marks_by_pair(results).values())
    for pairing in pairings(results, own_best, placebo):
        if pairing.refused:
            notes.append(refusal_note(pairing.name, pairing.refused_seeds))
    domains = domains_and_pooled(results.study)
    judgements = [comparison.judgement(domain) for comparison in comparisons for domain in domains]
    return notes + verdict_notes(judgements)


def effects_figure(results: Results, comparisons: Sequence[Comparison]) -> Figures:
    """A plot of the effects for each language pair that has any."""
    study = results.study
    panels = {}
    for pair in study.pairs:
        of_pair = [comparison for comparison in comparisons if comparison.pair == pair]
        if of_pair:
            panel = plot_effects(of_pair, domains_and_pooled(study), study.variants, TITLES[study.metric])
            panels[f"effects-{pair}"] = panel
    return Figures("Each variant less its baseline: the mean with its 95% interval, and a dot for each seed.", panels)
