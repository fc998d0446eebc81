"""Planning the decoding, scoring and analysis of a trained run."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagbench.evaluation.metrics.names import CONTENT_METRICS, METRICS
from tagbench.jobs.decode import Decode, Decoded
from tagbench.jobs.registry import KINDS
from tagbench.jobs.score import Score
from tagbench.jobs.spec import TestedModel
from tagbench.store.runs import Evaluation
from tagbench.study.schema import Split
from tagbench.study.variants import corpus_of
from tagbench.sweep.chains import Chain
from tagbench.sweep.context import PairContext
from tagbench.sweep.goals import Goal
from tagbench.sweep.recipes import length_cap
from tagbench.sweep.requests import Requests
from tagpool.blobs import Digest

Models = Mapping[str | None, Chain]  # A run's models: one under None, or one for each domain.


class RunEvaluator:
    """Asks for the jobs that evaluate one run. Each method gives what the ledger already has of their results."""

    def __init__(self, context: PairContext, goal: Goal, models: Models, requests: Requests) -> None:
        self._context, self._goal, self._models, self._requests = context, goal, models, requests
        self._encoding = context.data.encoding(goal.cell)
        self.lost_weights: set[str | None] = set()  # The models that must be trained again before they can decode.

    def evaluate(self, split: Split) -> Evaluation | None:
        """The run's translations of a held-out set, with their scores."""
        context = self._context
        outputs = [self._output(domain, split) for domain in self._models]
        metrics = context.study.test_metrics if split == "test" else METRICS
        references = context.data.pooled[split].target
        return self._score(outputs, references, context.sizes[split], metrics, context.near_repeats[split])

    def noise_test(self) -> Evaluation | None:
        """The test scores of a run at a like cell. The study can do without them, so no lost model is trained again.

        One whose weights were removed is, since no result may depend on `keep_weights`.
        """
        context = self._context
        output = self.noise_output()
        if output is None and self._has_removed_weights(self._models[None]):
            self.lost_weights.add(None)
        sizes, near_repeats = context.sizes["test"], context.near_repeats["test"]
        references, metrics = context.data.pooled["test"].target, context.study.test_metrics
        return self._score([output], references, sizes, metrics, near_repeats, is_optional=True)

    def noise_output(self) -> Decoded | None:
        """The translation that `noise_test` scores. It is asked for only while the weights are there."""
        decode = self._decode_job(self._models[None], self._encoding.corpora[self._goal.variant]["test"].ids.source)
        if not self._requests.ledger.has(decode.weights):
            return self._requests.known(decode)
        return self._requests.need(decode, is_optional=True, sentences=self._context.data.size("test"))

    def restore_weights(self) -> None:
        """Have the models whose weights were removed trained again, although no job may need them."""
        self.lost_weights.update(domain for domain, chain in self._models.items() if self._has_removed_weights(chain))

    def _has_removed_weights(self, chain: Chain) -> bool:
        ledger, weights = self._requests.ledger, chain.checkpoint.best
        return weights is not None and weights in ledger.removed and not ledger.has(weights)

    def probes(self) -> dict[str, Evaluation]:
        """The test sets, and those of unseen domains, under each tag that the run's variant can be given."""
        data, probes = self._context.data, self._encoding.probes
        sizes = {name: domain.texts["test"].size for name, domain in (data.domains | data.unseen).items()}
        metrics = (self._context.study.metric,)
        evaluations = {}
        for name, source in probes.sources.get(self._goal.variant, {}).items():
            decode = self._decode_job(self._models[None], source)
            output = self._requests.need(decode, is_optional=True, sentences=sum(sizes.values()))
            if evaluation := self._score([output], probes.references, sizes, metrics, (), is_optional=True):
                evaluations[name] = evaluation
        return evaluations

    def analyses(self, test: Evaluation) -> dict[str, dict[str, Any]]:
        """By kind, the results of the jobs that analyse a tested model."""
        context, goal, chain = self._context, self._goal, self._models[None]
        assert chain.checkpoint.best
        model = TestedModel(
            study=context.study,
            pair=context.pair,
            data=context.data,
            variant=goal.variant,
            cell=goal.cell,
            network=chain.training.recipe.network,
            weights=chain.checkpoint.best,
            output=test.outputs[0].text,
        )
        results = {}
        for kind, spec_type in KINDS.items():
            spec = spec_type.for_model(model)
            result = self._requests.need(spec, is_optional=True) if spec else None
            if result:
                results[kind] = result.model_dump(mode="json")
        return results

    def _output(self, domain: str | None, split: Split) -> Decoded | None:
        """One model's translation of its held-out set."""
        context, chain = self._context, self._models[domain]
        if domain and chain.checkpoint.diverged:
            return Decoded(text=context.data.blanks[domain][split], capped=0)
        if domain:
            source, sentences = self._encoding.by_domain[domain][split].source, context.sizes[split][domain]
        else:
            source = self._encoding.corpora[corpus_of(self._goal.variant)][split].ids.source
            sentences = sum(context.sizes[split].values())
        decode = self._decode_job(chain, source)
        # A tested model is one that users translate with, so it needs its weights even once it has decoded.
        if not self._requests.ledger.has(decode.weights) and (split == "test" or not self._requests.known(decode)):
            self.lost_weights.add(domain)
            return None
        return self._requests.need(decode, sentences=sentences)

    def _decode_job(self, chain: Chain, source: Digest) -> Decode:
        assert chain.checkpoint.best
        network = chain.training.recipe.network
        return Decode(
            network=network,
            weights=chain.checkpoint.best,
            source=source,
            beam_size=self._goal.cell.decode.beam_size,
            max_length=length_cap(self._goal.cell, self._context.data),
            length_penalty=self._goal.cell.decode.penalty,
            bans_tags=True if network.channel == "target" else None,
        )

    def _score(
        self,
        outputs: Sequence[Decoded | None],
        references: Digest,
        sizes: Mapping[str, int],
        metrics: tuple[str, ...],
        near_repeats: tuple[int, ...],
        is_optional: bool = False,
    ) -> Evaluation | None:
        decoded = tuple(output for output in outputs if output)
        if len(decoded) < len(outputs):
            return None
        score = Score(
            hypotheses=tuple(output.text for output in decoded),
            references=references,
            language=self._context.languages[1],
            metrics=metrics,
            domains=tuple(sizes.items()),
            near_repeats=near_repeats,
            stopwords=self._context.data.stopwords if set(metrics) & set(CONTENT_METRICS) else None,
            tokenization=self._context.tokenizations[1],
        )
        scored = self._requests.need(score, is_optional=is_optional)
        return Evaluation(decoded, scored) if scored else None
