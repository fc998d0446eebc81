"""How much work a study is, from the study alone."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, fields

from tagbench.corpus.sources import locate
from tagbench.progress import silent
from tagbench.study.grid import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import Split, Study
from tagbench.sweep.halving import halve, prefix
from tagbench.sweep.plan import TPE_FINALISTS
from tagbench.text.variants import VARIANTS, Variant

TOKENS_PER_WORD = 1.5
ASSUMED_WORDS = 22  # In a sentence of a corpus that is not downloaded yet.
CORE_FLOPS = {"bf16": 300e9, "fp32": 160e9}  # What the tuned step sustains on a core of the benchmark machine.
OVERHEAD = 3e6  # What else a token costs, as so many further weights.
VOCABULARY = 0.65  # Each language uses about this share of the joint merges.
OPTIMIZER_COPIES = {"sgd": 0, "adam": 2, "adadelta": 2}


@dataclass(frozen=True)
class Forecast:
    """For halving and tpe, which cells go on is not known: the first ones stand in."""

    runs: int
    training_jobs: int
    decodes: int
    steps: int
    steps_unshared: int  # If every run were trained alone, to its last epoch.
    flops: int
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


def _weights(study: Study, cell: Cell) -> tuple[float, float]:
    """How many a token is multiplied with, and how many there are with the embeddings."""
    width, embedding, vocabulary = cell.model.hidden_size, cell.model.word_vec_size, VOCABULARY * study.subwords.size
    dense = 8 * width * embedding + (14 * cell.model.layers - 1) * width**2 + vocabulary * width
    return dense, dense + 2 * vocabulary * embedding


def _sentences(study: Study, split: Split) -> int:
    return sum(study.slice.size(split, domain) for domain in study.domains)


def _training(study: Study, cell: Cell, epochs: float) -> Counter[str]:
    """A weight costs 6 operations for each token trained on, and 2 for each validated."""
    train, valid = _sentences(study, "train"), _sentences(study, "valid")
    steps = round(epochs * math.ceil(train / cell.train.batch_size))
    return Counter(steps=steps, flops=round(epochs * (6 * train + 2 * valid) * (_weights(study, cell)[0] + OVERHEAD)))


def _decoding(study: Study, split: Split, times: int) -> Counter[str]:
    beams = times * _sentences(study, split) * study.decode.beam_size
    return Counter(decodes=times, flops=round(2 * beams * (_weights(study, study.cells[0])[0] + OVERHEAD)))


def _searched(study: Study) -> Counter[str]:
    """For one pair and one searched variant. Flops are for sentences of one token."""
    work = _decoding(study, "test", len(study.all_seeds))
    onward: dict[Hashable, set[Hashable]] = {}
    stops = set()
    for trial, cell, seed, goal in _goals(study):
        chain = [(trial, seed, prefix(cell, epoch)) for epoch in range(1, goal + 1)]
        size = round(4 * _weights(study, cell)[1])
        work += _training(study, cell, sum(key not in onward for key in chain))
        work.update(runs=1, steps_unshared=_training(study, cell, cell.train.epochs)["steps"])
        if chain[0] not in onward:
            work.update(peak_disk=size * (1 + OPTIMIZER_COPIES[cell.train.optim]))
        if goal == cell.train.epochs:
            work += _decoding(study, "valid", 1) + Counter(disk=size, peak_disk=size)
        stops.add(chain[-1])
        for place, key in enumerate(chain):
            onward.setdefault(key, set()).update(chain[place + 1 : place + 2])
    return work + Counter(training_jobs=len(stops | {key for key, ways in onward.items() if len(ways) > 1}))


def _final(study: Study, variant: Variant) -> Counter[str]:
    """What a variant adds at the matched cell, for one pair and seed."""
    cell, domains = study.cells[0], len(study.domains)
    if variant.is_searched:
        return _decoding(study, "test", (domains + 2) * study.probes * variant.knows_domain)
    models = domains if variant.per_domain else 1
    work = _training(study, cell, (study.finetune.epochs if variant.parent else cell.train.epochs) * models / domains)
    size = round(4 * models * _weights(study, cell)[1])
    return work + Counter(
        runs=1, training_jobs=models, decodes=2 * models, steps_unshared=work["steps"], disk=size, peak_disk=size
    )


def forecast(study: Study, tokens: float | None = None) -> Forecast:
    """`tokens` is the mean length of a sentence."""
    parts = [_searched(study)] * len(study.searched)
    parts += [_final(study, VARIANTS[name]) for name in study.variants] * len(study.all_seeds)
    total = {field.name: len(study.pairs) * sum(part[field.name] for part in parts) for field in fields(Forecast)}
    return Forecast(**total | {"flops": round(total["flops"] * (tokens or sentence_tokens(study)))})
