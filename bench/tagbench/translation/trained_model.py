"""A finished run's model as it is stored: its weights, subwords and vocabulary."""

import shlex
from typing import TYPE_CHECKING

from tagbench.common.errors import UsageError
from tagbench.data.text.segmenter import Segmentation
from tagbench.data.text.vocabulary import Vocabulary
from tagbench.engine.architecture import Architecture
from tagbench.engine.loading import load_architecture
from tagbench.store.removed import read_removed
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.variants import VARIANTS

if TYPE_CHECKING:
    import torch


class TrainedModel:
    """What translating and exporting both need of a run. Some variants have separate weights for each domain."""

    def __init__(self, results: Results, run: Run) -> None:
        _refuse_removed_weights(results, run)
        self.run = run
        self.variant = VARIANTS[run.variant]
        self.domains = list(results.study.domains)
        self.directory = results.layout.root.absolute()
        self._blobs = results.blobs
        encoding = results.data.pairs[run.pair].encoding(run.cell)
        self.longest_source = encoding.longest[0]  # In subwords.
        self.segmentation = Segmentation.model_validate_json(self._blobs.read(encoding.segmentation))
        self.vocabulary = Vocabulary.model_validate_json(self._blobs.read(encoding.vocabulary))

    def load(self, domain: str | None, device: "torch.device") -> Architecture:
        """The network with its best weights, in fp32. `domain` is None unless each domain has its own weights."""
        model = next(model for model in self.run.models if model.domain == domain)
        weights = model.checkpoint.best
        if not weights:
            raise UsageError(f"the {domain} model of {self.run.name} diverged")
        if weights not in self._blobs:
            raise UsageError(f"the weights of {self.run.name} are not here: a pool sends back only the tested models'")
        is_tuned = self.run.cell.train.step == "tuned"  # Also for a model that was trained before it had that step.
        network = self.run.recipe.network.model_copy(update={"precision": "fp32", "tuned": is_tuned})
        return load_architecture(network, weights, self._blobs, device)


def _refuse_removed_weights(results: Results, run: Run) -> None:
    absent = {weights for model in run.models if (weights := model.checkpoint.best) and weights not in results.blobs}
    if absent and not absent.isdisjoint(read_removed(results.layout)):
        raise UsageError(
            f"the weights of {run.name} were removed by `keep_weights: chosen`. To train it again, "
            "repeat the `run` or `demo` command that made it, with the same --set options, "
            f"and add --restore {shlex.quote(run.name)}"
        )
