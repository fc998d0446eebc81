"""How much work a study is, from the study alone."""

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from tagbench.corpus.sources import locate
from tagbench.progress import silent
from tagbench.study.grid import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.halving import halve, prefix
from tagbench.sweep.plan import TPE_FINALISTS
from tagbench.text.variants import VARIANTS

TOKENS_PER_WORD = 1.5
ASSUMED_WORDS = 22  # In a sentence of a corpus that is not downloaded yet.
CORE_FLOPS = {"bf16": 250e9, "fp32": 130e9}  # What the tuned step sustains on a core of the benchmark machine.
OPTIMIZER_COPIES = {"sgd": 0, "adam": 2, "adadelta": 2}


@dataclass(frozen=True)
class Forecast:
    """For halving and tpe, which cells go on is not known: the first ones stand in."""

    runs: int
    training_jobs: int
    decodes: int
    steps: int
    steps_unshared: int  # If every run were trained alone, to its last epoch.
    flops: float
    disk: int  # Bytes at the end.
    peak_disk: int

    def core_seconds(self, precision: Precision) -> float:
        return self.flops / CORE_FLOPS[precision]


def sentence_tokens(study: Study) -> float:
    """A sentence's likely length, from the first lines of the corpora that are on this machine."""
    words = [
        min(len(target.split()), study.slice.max_words)
        for pair in study.pairs
        for corpus in study.domains.values()
        if not corpus.train.startswith("opus:")
        for _, target, _ in itertools.islice(locate(corpus.train, pair, silent).rows(), 500)
    ]
    return TOKENS_PER_WORD * (sum(words) / len(words) if words else ASSUMED_WORDS)


def _goals(study: Study) -> Iterator[tuple[Hashable, Cell, int, int]]:
    """The runs of one pair and variant: what makes each distinct, its cell, its seed and its last epoch."""
    first, *others = study.seeds
    trials: list[tuple[Hashable, Cell]] = [(None, cell) for cell in study.cells]
    finalists, goals = trials, {cell.name: cell.train.epochs for cell in study.cells}
    if study.search == "tpe":
        trials = list(enumerate(itertools.islice(itertools.cycle(study.cells), study.trials)))
        finalists = trials[:TPE_FINALISTS]
    elif study.search == "halving":

        def losses(cell: Cell, epoch: int) -> list[float]:
            goals[cell.name] = epoch
            return [0]

        finalists = [(None, cell) for cell in halve(study.cells, losses)[0]]
        goals |= {cell.name: cell.train.epochs for _, cell in finalists}
    for trial, cell in trials:
        yield trial, cell, first, goals[cell.name]
    extra = study.all_seeds[len(study.seeds) :]
    for (trial, cell), seed in [*itertools.product(finalists, others), *itertools.product(finalists[:1], extra)]:
        yield trial, cell, seed, cell.train.epochs


def forecast(study: Study, tokens: float | None = None) -> Forecast:
    """`tokens` is the mean length of a sentence."""
    tokens = tokens or sentence_tokens(study)
    pairs = sum(study.slice.size("train", domain) for domain in study.domains)
    vocabulary = 0.65 * study.subwords.size  # Each language uses about this share of joint merges.

    def weights(cell: Cell) -> tuple[float, float]:
        """How many are multiplied with each token, and how many there are with the embeddings."""
        width, embedding, layers = cell.model.hidden_size, cell.model.word_vec_size, cell.model.layers
        dense = 8 * width * embedding + (14 * layers - 1) * width**2 + vocabulary * width
        return dense, dense + 2 * vocabulary * embedding

    goals = list(_goals(study))
    epochs: dict[Hashable, Cell] = {}
    onward: dict[Hashable, set[Hashable]] = {}
    ends = set()
    for trial, cell, seed, goal in goals:
        chain = [(trial, seed, prefix(cell, epoch)) for epoch in range(1, goal + 1)]
        epochs |= dict.fromkeys(chain, cell)
        ends.add(chain[-1])
        for here, there in itertools.pairwise(chain):
            onward.setdefault(here, set()).add(there)
    stops = ends | {key for key, ways in onward.items() if len(ways) > 1}
    finished = [cell for _, cell, _, goal in goals if goal == cell.train.epochs]
    trunks = {(trial, seed, prefix(cell, 1)): cell for trial, cell, seed, _ in goals}
    decodes = len(finished) + len(study.all_seeds)
    valid = sum(study.slice.size("valid", domain) for domain in study.domains)

    def steps(cell: Cell) -> int:
        return math.ceil(pairs / cell.train.batch_size)

    # A weight costs 6 operations a token in training, and 2 for each beam in search.
    flops = tokens * sum((6 * pairs + 2 * valid) * weights(cell)[0] for cell in epochs.values())
    flops += tokens * decodes * 2 * study.decode.beam_size * valid * weights(study.cells[0])[0]
    disk = 4 * sum(weights(cell)[1] for cell in finished)
    states = 4 * sum((1 + OPTIMIZER_COPIES[cell.train.optim]) * weights(cell)[1] for cell in trunks.values())
    corpora = len(study.pairs) * len(study.searched)
    # Models for each domain together see as much text as one for all.
    rivals = [VARIANTS[name] for name in study.variants if name not in study.searched]
    shares = [
        (study.finetune.epochs if rival.parent else study.cells[0].train.epochs)
        / (1 if rival.per_domain else len(study.domains))
        for rival in rivals
    ]
    models = sum(len(study.domains) if rival.per_domain else 1 for rival in rivals)
    final = len(study.pairs) * len(study.all_seeds)
    rival_steps = round(final * sum(shares) * steps(study.cells[0]))
    probed = sum(VARIANTS[name].knows_domain for name in study.searched)
    probes = final * study.probes * probed * (len(study.domains) + 2)
    all_steps = corpora * sum(map(steps, epochs.values()))
    return Forecast(
        runs=corpora * len(goals) + final * len(rivals),
        training_jobs=corpora * len(stops) + final * models,
        decodes=corpora * decodes + 2 * final * models + probes,
        steps=all_steps + rival_steps,
        steps_unshared=corpora * sum(steps(cell) * cell.train.epochs for _, cell, _, _ in goals) + rival_steps,
        flops=corpora * flops * (1 + rival_steps / all_steps),
        disk=round(corpora * disk),
        peak_disk=round(corpora * (disk + (states if len(stops) > len(trunks) else 0))),
    )
