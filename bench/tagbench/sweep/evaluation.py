"""Planning the decoding and scoring of trained runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tagbench.data.prepared import PairData
from tagbench.evaluation.metrics.names import CONTENT_METRICS, METRICS
from tagbench.jobs.attend import Attend
from tagbench.jobs.decode import Decode, Decoded
from tagbench.jobs.score import Score
from tagbench.study.cell import Cell
from tagbench.study.schema import Split, Study, languages
from tagbench.sweep import chains
from tagbench.sweep.agenda import Agenda
from tagbench.sweep.runs import Evaluation, Run
from tagpool.blobs import Digest


def length_cap(cell: Cell, data: PairData, side: int = 1) -> int:
    """One cap on output tokens for all of a pair's models that cut their text alike."""
    return cell.decode.max_length or math.ceil(1.25 * data.encoding(cell).longest[side]) + 5


@dataclass(frozen=True)
class Examiner:
    """For the runs of one pair."""

    study: Study
    data: PairData
    agenda: Agenda

    def evaluate(self, run: Run, split: Split) -> None:
        encoding = self.data.encoding(run.cell)

        def output(model: Run) -> Decoded | None:
            if model.domain and model.status == "diverged":
                return Decoded(text=self.data.blanks[model.domain][split], capped=0)
            ids = encoding.by_domain[model.domain][split] if model.domain else encoding.corpora[run.corpus][split].ids
            # A tested model is one that users translate with, so it keeps its weights even once it is decoded.
            return self._decode(run, model, ids.source, keep=split == "test")

        outputs = [*map(output, run.models)]
        metrics = self.study.test_metrics if split == "test" else METRICS
        evaluation = self._score(
            run, outputs, self.data.pooled[split].target, self.data.sizes(split), metrics, self.data.near_repeats(split)
        )
        if evaluation:
            run.evaluations[split] = evaluation
            for finished in (run, *run.parts):
                finished.status = "diverged" if finished.checkpoint.diverged else "finished"

    def probe(self, run: Run) -> None:
        """Decode and score the test sets under other tags. These jobs have no bearing on the run's status."""
        status = run.status
        probes = self.data.encoding(run.cell).probes
        sizes = {name: domain.texts["test"].size for name, domain in (self.data.domains | self.data.unseen).items()}
        for name, source in probes.sources.get(run.variant, {}).items():
            outputs = [self._decode(run, run, source, keep=True)]
            if evaluation := self._score(run, outputs, probes.references, sizes, (self.study.metric,), ()):
                run.probes[name] = evaluation
        run.status = status

    def attend(self, run: Run) -> None:
        assert run.checkpoint.best
        examples = self.data.encoding(run.cell).corpora[run.corpus]["test"].ids
        sizes = tuple(self.data.sizes("test").values())
        job = Attend(network=run.recipe.network, weights=run.checkpoint.best, examples=examples, domains=sizes)
        run.attention = self.agenda.aside(job, run)

    def _decode(self, run: Run, model: Run, source: Digest, keep: bool) -> Decoded | None:
        assert model.checkpoint.best
        decode = Decode(
            network=model.recipe.network,
            weights=model.checkpoint.best,
            source=source,
            beam_size=run.cell.decode.beam_size,
            max_length=length_cap(run.cell, self.data),
            bans_tags=True if self.data.bans_tags and model.recipe.network.channel == "target" else None,
        )
        if not self.agenda.record.has(decode.weights) and (keep or not self.agenda.known(decode)):
            run.status = "waiting"
            chains.train_again(model, self.agenda.record)
            return None
        return self.agenda.need(decode, [model, run])

    def _score(
        self,
        run: Run,
        outputs: list[Decoded | None],
        references: Digest,
        sizes: Mapping[str, int],
        metrics: tuple[str, ...],
        near_repeats: tuple[int, ...],
    ) -> Evaluation | None:
        decoded = tuple(output for output in outputs if output)
        if len(decoded) < len(outputs):
            return None
        score = Score(
            hypotheses=tuple(output.text for output in decoded),
            references=references,
            language=languages(run.pair)[1],
            metrics=metrics,
            domains=tuple(sizes.items()),
            near_repeats=near_repeats,
            stopwords=self.data.stopwords if set(metrics) & set(CONTENT_METRICS) else None,
            tokenization=self.data.tokenizations[1],
        )
        scored = self.agenda.need(score, [run])
        return Evaluation(decoded, scored) if scored else None
