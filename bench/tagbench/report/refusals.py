"""Warnings about the seeds that were left out of comparisons because their runs were not computed alike.

That happens when the tuned step fails on a worker, which then falls back to OpenNMT's stock pass in fp32.
"""

from collections.abc import Iterator

from tagbench.report.lookup import distinct, is_tested
from tagbench.report.pairing import pairings
from tagbench.report.wording import counted, seed_list, series
from tagbench.store.pairing import Pairing, are_comparable, has_diverged
from tagbench.store.results import Results
from tagbench.store.runs import Run


def refusal_warnings(results: Results) -> list[str]:
    """A warning for each comparison that lost seeds, and then the remedy. The list is empty if none did."""
    warnings = [_refused_at_matched_cell(pairing) for pairing in pairings(results) if pairing.refused]
    warnings += _refused_between_cells(results)
    if warnings:
        warnings.append("To compute every run alike, run the study again with --set train.step=stock --replace.")
    return warnings


def _refused_at_matched_cell(pairing: Pairing) -> str:
    """The warning for a variant that lost seeds against its baseline."""
    fallbacks = []
    for runs in pairing.refused:
        for run in runs:
            parts = _fallback_parts(run)
            if parts:
                fallbacks.append(f"{run.variant} seed {run.seed} ({series(parts)})")
    left = f"That leaves {counted(len(pairing.kept), 'seed')}" if pairing.kept else "No seed is left to compare"
    return (
        f"Refused for {pairing.name}: {seed_list(pairing.refused_seeds)}. The two sides were not computed alike, "
        f"since a worker fell back to OpenNMT's stock pass in fp32 for {series(fallbacks)}. {left}."
    )


def _fallback_parts(run: Run) -> list[str]:
    """The parts of a run that fell back, such as `40% of its training` and `decoding`."""
    training_shares, in_decoding = run.fallback  # A share for each of the run's models.
    parts = []
    if any(training_shares):
        extremes = (min(training_shares), max(training_shares))
        percentages = distinct(f"{100 * share:.3g}%" for share in extremes)
        parts.append(f"{' to '.join(percentages)} of its training")
    if in_decoding:
        parts.append("decoding")
    return parts


def _refused_between_cells(results: Results) -> Iterator[str]:
    """The warnings for comparisons across cells: those of setups, and of each variant at its own best cell."""
    for pair in results.study.pairs:
        seeds = _seeds_with_unlike_cells(results, pair)
        if seeds:
            yield (
                f"On {pair}, only some tested runs of {seed_list(seeds)} fell back to OpenNMT's stock pass in fp32. "
                "A seed is refused wherever setups or cells were not computed alike for it, as the captions say."
            )


def _seeds_with_unlike_cells(results: Results, pair: str) -> list[int]:
    """The seeds that were tested at several cells, and whose tested runs were not all computed alike."""
    runs_by_seed: dict[int, list[Run]] = {}
    for run in results.runs:
        if run.pair == pair and is_tested(run) and not has_diverged(run):
            runs_by_seed.setdefault(run.seed, []).append(run)
    seeds = []
    for seed, runs in runs_by_seed.items():
        cells = {run.cell.name for run in runs}
        if len(cells) > 1 and not are_comparable(runs):
            seeds.append(seed)
    return sorted(seeds)
