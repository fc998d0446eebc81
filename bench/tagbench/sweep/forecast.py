"""How much work a study is, from the study alone."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields

from tagbench.common.progress import silent
from tagbench.data.corpus.directions import check_directions
from tagbench.data.corpus.formats import Format
from tagbench.data.corpus.sources import locate
from tagbench.study.cell import Cell
from tagbench.study.grid import TPE_FINALISTS
from tagbench.study.options import Precision
from tagbench.study.schema import SPLITS, Split, Study
from tagbench.study.variants import VARIANTS, Variant
from tagbench.sweep.halving import halve, prefix

TOKENS_PER_WORD = 1.5
ASSUMED_WORDS = 22  # In a sentence of a corpus that is not downloaded yet.
CORE_FLOPS = {"bf16": 300e9, "fp32": 160e9}  # What the tuned step sustains on a core of the benchmark machine.
OVERHEAD = 3e6  # What else a token costs, as so many further weights.
VOCABULARY = 0.65  # Each language uses about this share of the joint merges.
OPTIMIZER_COPIES = {"sgd": 0, "adam": 2, "adadelta": 2}

Goal = tuple[Hashable, Cell, int, int]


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


def _local_corpora(study: Study) -> Iterator[tuple[Format, bool]]:
    """The parallel corpora that need no download, each with whether it is trained on."""
    for pair in study.pairs:
        for name, corpus in (study.domains | study.unseen).items():
            for key in (*SPLITS, "synthetic"):
                place = getattr(corpus, key)
                if place and not place.startswith("opus:"):
                    yield locate(place, pair, silent, corpus.columns), key == "train" and name in study.domains


def sentence_tokens(study: Study) -> float:
    """A sentence's likely length, from the first lines of the corpora that are on this machine."""
    corpora = list(_local_corpora(study))
    check_directions(corpus for corpus, _ in corpora)
    words = [
        min(len(target.split()), study.slice.max_words)
        for corpus, is_trained_on in corpora
        if is_trained_on
        for _, target, _ in itertools.islice(corpus.rows(), 500)
    ]
    return TOKENS_PER_WORD * (sum(words) / len(words) if words else ASSUMED_WORDS)


def _goals(study: Study, cells: Sequence[Cell]) -> Iterator[Goal]:
    """The runs of one pair, setup and variant: what makes each distinct, its cell, its seed and its last epoch."""
    first, *others = study.seeds
    trials: list[tuple[Hashable, Cell]] = [(None, cell) for cell in cells]
    finalists, goals = trials, {cell.name: cell.train.epochs for cell in cells}
    if study.search == "tpe":
        trials = list(enumerate(itertools.islice(itertools.cycle(cells), study.trials)))
        finalists = trials[:TPE_FINALISTS]
    elif study.search == "halving":

        def losses(cell: Cell, epoch: int) -> list[float]:
            goals[cell.name] = epoch
            return [0]

        finalists = [(None, cell) for cell in halve(cells, losses)[0]]
        goals |= {cell.name: cell.train.epochs for _, cell in finalists}
    for trial, cell in trials:
        yield trial, cell, first, goals[cell.name]
    extra = study.all_seeds[len(study.seeds) :]
    for (trial, cell), seed in [*itertools.product(finalists, others), *itertools.product(finalists[:1], extra)]:
        yield trial, cell, seed, cell.train.epochs


def _weights(cell: Cell) -> tuple[float, float]:
    """How many a token is multiplied with, and how many there are with the embeddings."""
    width, embedding, vocabulary = cell.model.hidden_size, cell.model.word_vec_size, VOCABULARY * cell.subwords.size
    dense = 8 * width * embedding + (14 * cell.model.layers - 1) * width**2 + vocabulary * width
    return dense, dense + 2 * vocabulary * embedding


def _sentences(study: Study, split: Split) -> int:
    if split == "train":
        return study.epoch_size
    return sum(study.slice.size(split, domain) for domain in study.domains)


def _training(study: Study, cell: Cell, epochs: float) -> Counter[str]:
    """A weight costs 6 operations for each token trained on, and 2 for each validated."""
    train, valid = _sentences(study, "train"), _sentences(study, "valid")
    steps = round(epochs * math.ceil(train / cell.train.batch_size))
    return Counter(steps=steps, flops=round(epochs * (6 * train + 2 * valid) * (_weights(cell)[0] + OVERHEAD)))


def _decoding(study: Study, cell: Cell, split: Split, times: int) -> Counter[str]:
    beams = times * _sentences(study, split) * cell.decode.beam_size
    return Counter(decodes=times, flops=round(2 * beams * (_weights(cell)[0] + OVERHEAD)))


def _searched(study: Study, goals: Sequence[Goal]) -> Counter[str]:
    """For one pair and one searched variant. Flops are for sentences of one token."""
    work = sum((_decoding(study, cells[0], "test", len(study.all_seeds)) for cells in study.setups.values()), Counter())
    onward: dict[Hashable, set[Hashable]] = {}
    stops = set()
    for trial, cell, seed, goal in goals:
        chain = [(trial, seed, prefix(cell, epoch)) for epoch in range(1, goal + 1)]
        size = round(4 * _weights(cell)[1])
        work += _training(study, cell, sum(key not in onward for key in chain))
        work.update(runs=1, steps_unshared=_training(study, cell, cell.train.epochs)["steps"])
        if chain[0] not in onward:
            work.update(peak_disk=size * (1 + OPTIMIZER_COPIES[cell.train.optim]))
        if goal == cell.train.epochs:
            work += _decoding(study, cell, "valid", 1) + Counter(disk=size, peak_disk=size)
        stops.add(chain[-1])
        for place, key in enumerate(chain):
            onward.setdefault(key, set()).update(chain[place + 1 : place + 2])
    return work + Counter(training_jobs=len(stops | {key for key, ways in onward.items() if len(ways) > 1}))


def _reverse(study: Study, goals: Sequence[Goal]) -> Counter[str]:
    """The neural reverse models of one pair, shared by cells that differ only in their synthetic pairs."""
    cells = {
        (trial, seed, cell.model, cell.train, cell.encoding): cell
        for trial, cell, seed, _ in goals
        if cell.backtranslation.method == "nmt"
    }
    work: Counter[str] = Counter()
    for cell in cells.values():
        training, size = _training(study, cell, cell.train.epochs), round(4 * _weights(cell)[1])
        work += training + Counter(training_jobs=1, steps_unshared=training["steps"], disk=size, peak_disk=size)
    return work


def _final(study: Study, variant: Variant) -> Counter[str]:
    """What a variant adds at the matched cell, for one pair and seed."""
    cell, domains = study.cells[0], len(study.domains)
    if variant.is_searched:
        return _decoding(study, cell, "test", (domains + 2) * study.probes * variant.knows_domain)
    models = domains if variant.per_domain else 1
    share = sum(study.real_pairs(cell).values()) / study.epoch_size
    epochs = share * study.finetune.epochs if variant.parent else cell.train.epochs
    work = _training(study, cell, epochs * models / domains)
    size = round(4 * models * _weights(cell)[1])
    return work + Counter(
        runs=1, training_jobs=models, decodes=2 * models, steps_unshared=work["steps"], disk=size, peak_disk=size
    )


def forecast(study: Study, tokens: float | None = None) -> Forecast:
    """`tokens` is the mean length of a sentence."""
    goals = [goal for cells in study.setups.values() for goal in _goals(study, cells)]
    parts = [_searched(study, goals)] * len(study.searched) + [_reverse(study, goals)]
    parts += [_final(study, VARIANTS[name]) for name in study.variants] * len(study.all_seeds)
    total = {field.name: len(study.pairs) * sum(part[field.name] for part in parts) for field in fields(Forecast)}
    return Forecast(**total | {"flops": round(total["flops"] * (tokens or sentence_tokens(study)))})
