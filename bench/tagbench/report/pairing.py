"""Which runs the report sets against each other."""

from tagbench.report.lookup import runs_at
from tagbench.store.like_runs import LikeRuns, like_runs
from tagbench.store.pairing import Pairing, pair_by_seed
from tagbench.store.results import Results
from tagbench.study.variants import BASELINE, PLACEBO, VARIANTS


def pairings(results: Results, own_best: bool = False, placebo: bool = False) -> list[Pairing]:
    """For each language pair, each variant with its baseline, or with `placebo` each true tag with the placebo.

    The runs are those of the pair's matched cell, or with `own_best` those of each variant's own best cell.
    """
    found = []
    for pair, choice in results.choices.items():
        cells = choice.best if own_best else dict.fromkeys(results.study.variants, choice.matched)
        runs = [run for variant, cell in cells.items() for run in runs_at(results, pair, variant, cell)]
        for variant in cells:
            if placebo and variant in results.study.with_placebo:
                found.append(pair_by_seed(pair, variant, PLACEBO, runs))
            elif not placebo and variant != BASELINE:
                found.append(pair_by_seed(pair, variant, VARIANTS[variant].baseline, runs))
    return found


def like_runs_of(results: Results, pairing: Pairing) -> LikeRuns:
    """The like runs of a pairing that has kept some seeds. Only one within a setup's matched cell has any."""
    baseline, system = pairing.kept[0]
    for choice in results.setups[pairing.pair].values():
        if baseline.cell.name == system.cell.name == choice.matched.name:
            return like_runs(results.study, choice, pairing, results.runs)
    return LikeRuns()
