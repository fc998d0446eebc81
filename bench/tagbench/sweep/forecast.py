"""How much work a study is, or still is: the planner, run to its end on assumed results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tagbench.data.prepared import Data, PairData
from tagbench.evaluation.statistics.noise import Noise
from tagbench.evaluation.statistics.sample_size import seeds_for_margin, typical_noise
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.assumed_data import assumed_data
from tagbench.sweep.assumed_sweep import AssumedSweep
from tagbench.sweep.disk import run_sweeps
from tagbench.sweep.final_seeds import first_round_of_seeds
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.planner import Planner
from tagbench.sweep.unread_corpora import likely_train_sizes, sentence_tokens

CORE_FLOPS = {"bf16": 300e9, "fp32": 160e9}  # What the tuned step sustains on a core of the benchmark machine.

NOTHING_DONE = LedgerState({}, has=lambda digest: True)


@dataclass(frozen=True)
class Width:
    """How wide a language pair's pooled interval is likely to be, once the study has ended."""

    noise: Noise  # It has the number of seeds, and the margin.
    sentences: int  # In the pooled test set.
    is_measured: bool  # It follows from the study's own runs so far, and not from what is typical.


@dataclass(frozen=True)
class Forecast:
    """The work that a study has before it. Which cells a search keeps is not known yet, so the first ones stand in."""

    runs: int = 0  # Those that have work left.
    training_jobs: int = 0
    decodes: int = 0
    scores: int = 0
    steps: int = 0
    steps_unshared: int = 0  # If each of those runs were trained alone, from its start to its last epoch.
    flops: int = 0
    tokens: float = 0  # In a sentence, as the flops assume.
    disk: int = 0  # The most further bytes of weights and optimizer states at the end.
    peak_disk: int = 0  # The same on the way, with the snapshots of the workers that were assumed.
    retrained_runs: int = 0  # Those that are known to need weights that were removed. Their training is counted.
    widths: Mapping[str, Width] = field(default_factory=dict)  # By pair. Empty if no verdict can come of the study.

    def core_seconds(self, precision: Precision) -> float:
        return self.flops / CORE_FLOPS[precision]


def forecast(study: Study, tokens: float | None = None, workers: int = 1) -> Forecast:
    """The work that a study takes from its start.

    `tokens` is the mean length of a sentence, if it is known. Only the disk and the decodes depend on the `workers`.
    """
    sizes = {pair: likely_train_sizes(study, pair) for pair in study.pairs}
    return forecast_with_sizes(study, sizes, tokens or sentence_tokens(study), workers)


def forecast_with_sizes(
    study: Study, train_sizes: Mapping[str, Mapping[str, int]], tokens: float, workers: int = 1
) -> Forecast:
    """`forecast` for so many training pairs, by pair and domain."""
    by_sizes: dict[tuple[int, ...], AssumedSweep] = {}
    sweeps = []
    widths = {}
    for pair, sizes in train_sizes.items():
        data = assumed_data(study.with_train_sizes(sizes))
        sentences = data.size("test")
        noise = _final_noise(study, [_typical_noise(study, sentences)], len(study.seeds))
        widths[pair] = Width(noise, sentences, is_measured=False)
        key = tuple(sizes.values())
        # Pairs of the same size take the same work, unless they take turns to save disk.
        if key not in by_sizes or study.keep_weights == "chosen":
            by_sizes[key] = _assumed_sweep(study, pair, data, widths[pair], "fp32", NOTHING_DONE)
        sweeps.append(by_sizes[key])
    return _forecast_of(study, sweeps, widths, tokens, workers)


def forecast_rest(
    study: Study,
    data: Data,
    precision: Precision,
    ledger: LedgerState,
    measured: Mapping[str, Sequence[Noise]],
    tokens: float,
    workers: int,
) -> Forecast:
    """The work that a study still takes, after the jobs in its ledger. `measured` has its contrasts' noise, by pair."""
    planner = Planner(study, data, precision)
    retrained_runs = sum(run.needs_retraining for run in planner.update(ledger).runs)
    sweeps = []
    widths = {}
    for pair, prepared in data.pairs.items():
        sentences = prepared.size("test")
        noises = measured.get(pair, [_typical_noise(study, sentences)])
        widths[pair] = Width(_final_noise(study, noises, planner.seeds(pair)), sentences, is_measured=pair in measured)
        sweeps.append(_assumed_sweep(study, pair, prepared, widths[pair], precision, ledger))
    return replace(_forecast_of(study, sweeps, widths, tokens, workers), retrained_runs=retrained_runs)


def _assumed_sweep(
    study: Study, pair: str, data: PairData, width: Width, precision: Precision, ledger: LedgerState
) -> AssumedSweep:
    if study.final_seeds == "auto":  # Assumed scores have no noise to measure.
        study = study.model_copy(update={"final_seeds": width.noise.seeds})
    return AssumedSweep(study, pair, data, precision, ledger)


def _typical_noise(study: Study, sentences: int) -> Noise:
    """The noise to expect with the study's seeds, or with the first round of them."""
    is_auto = study.final_seeds == "auto"
    seeds = first_round_of_seeds(study) if is_auto else study.all_seeds
    return typical_noise(len(seeds), sentences, variants=max(2, len(study.searched)), is_sequential=is_auto)


def _final_noise(study: Study, noises: Sequence[Noise], seeds_so_far: int) -> Noise:
    """The widest of the noises, once they have all the seeds that the study would give them."""
    seeds = len(study.all_seeds)
    if study.final_seeds == "auto":
        needed = max(seeds_for_margin(noise, study.margin, study.max_seeds) for noise in noises)
        seeds = max(needed, seeds_so_far)
    return max((noise.with_more(seeds) for noise in noises), key=lambda noise: noise.margin)


def _forecast_of(
    study: Study, sweeps: Sequence[AssumedSweep], widths: Mapping[str, Width], tokens: float, workers: int
) -> Forecast:
    disk = run_sweeps(sweeps, workers)
    work: Counter[str] = Counter()
    for sweep in sweeps:
        work.update(sweep.work())
    has_verdicts = study.contrasts and len(study.all_seeds) > 1
    counts = {**work, "flops": round(work["flops"] * tokens)}
    widths = widths if has_verdicts else {}
    return Forecast(**counts, tokens=tokens, disk=disk.end, peak_disk=disk.peak, widths=widths)
