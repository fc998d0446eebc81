"""Measuring where a model looks in the source as it reads the references."""

from typing import Self

import numpy as np
import safetensors.numpy

from tagbench.common.values import JobResult
from tagbench.data.examples import Examples
from tagbench.engine.recipe import Network
from tagbench.jobs.spec import Context, Spec, TestedModel
from tagbench.study.variants import VARIANTS
from tagpool.blobs import Digest

MAP_TOKENS = 10  # On each side of an attention map that reads well.


class Attended(JobResult):
    """A model's attention on the test sets, as arrays in one safetensors file.

    `first` and `last` have, for each sentence, the share of attention on its first and its last source token, and
    `length` has its number of tokens. The whole map of one sentence of each domain is under that line's number.
    """

    arrays: Digest


class Attend(Spec[Attended]):
    """Read the test references with a model, and keep its attention."""

    kind = "attend"
    verb = "probing"
    version = 1
    result = Attended

    network: Network
    weights: Digest
    examples: Examples
    domains: tuple[int, ...]  # Each one's number of lines.

    @classmethod
    def for_model(cls, model: TestedModel) -> Self | None:
        """For the variants with a tag in the source, or for the first variant if there are none."""
        searched = model.study.searched
        measured = [name for name in searched if VARIANTS[name].place] or searched[:1]
        if not (model.study.probes and model.cell.model.has_attention and model.variant in measured):
            return None
        return cls(
            network=model.network,
            weights=model.weights,
            examples=model.data.encoding(model.cell).corpora[model.variant]["test"].ids,
            domains=tuple(model.data.sizes("test").values()),
        )

    def run(self, context: Context) -> Attended:
        from tagbench.engine.attention import attention_maps
        from tagbench.engine.batches import Dataset
        from tagbench.engine.loading import load_architecture

        blobs = context.blobs
        architecture = load_architecture(self.network, self.weights, blobs, context.device)
        dataset = Dataset.load(self.examples, blobs, self.network.channel)
        maps = attention_maps(architecture, dataset, context.tick)  # Each is [target, source].
        shares = np.array([each[:, [0, -1]].mean(0) for each in maps])  # [sentences, first and last source token]
        first, last = shares.T.copy()
        arrays = {"first": first, "last": last, "length": dataset.source.lengths}

        # Of each domain, keep the whole map of the sentence whose two sides are nearest to MAP_TOKENS long.
        distance = abs(dataset.source.lengths - MAP_TOKENS) + abs(dataset.target.lengths - MAP_TOKENS)
        domain_starts = np.cumsum(self.domains)[:-1]
        for lines in np.split(np.arange(len(maps)), domain_starts):
            nearest = lines[distance[lines].argmin()]
            arrays[str(nearest)] = maps[nearest].copy()
        return Attended(arrays=blobs.write(safetensors.numpy.save(arrays)))
