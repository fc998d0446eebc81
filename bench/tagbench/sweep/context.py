"""What is the same for all runs of one language pair."""

from tagbench.data.prepared import PairData
from tagbench.evaluation.metrics.languages import tokenization
from tagbench.study.cell import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import SPLITS, Study, languages
from tagbench.sweep.recipes import Training, training_of
from tagbench.sweep.sizes import kept_states
from tagpool.blobs import Digest


class PairContext:
    """A study and one pair's data. It remembers what follows from those alone, since a run is planned many times."""

    def __init__(self, study: Study, pair: str, data: PairData, precision: Precision) -> None:
        self.study = study.with_train_sizes(data.sizes("train"))
        self.pair, self.data, self.precision = pair, data, precision
        self.languages = languages(pair)
        self.tokenizations = [tokenization(language) for language in self.languages]  # For scoring each side.
        self.sizes = {split: data.sizes(split) for split in SPLITS[1:]}  # Of each domain's held-out sets.
        self.near_repeats = {split: data.near_repeats(split) for split in SPLITS[1:]}
        self.kept_states = kept_states(study)
        self._trainings: dict[tuple[str, str, int, str | None, Digest | None], Training] = {}

    def training(self, variant: str, cell: Cell, seed: int, domain: str | None, origin: Digest | None) -> Training:
        """A model's training on the real pairs."""
        key = variant, cell.name, seed, domain, origin
        if key not in self._trainings:
            training = training_of(self.study, self.data, variant, cell, seed, self.precision, domain, origin)
            self._trainings[key] = training
        return self._trainings[key]
