"""Planning the jobs that a run with synthetic pairs waits for."""

from collections.abc import Callable
from dataclasses import replace

from tagbench.data.corpus.monolingual import Sample
from tagbench.data.examples import Examples
from tagbench.data.prepared import PairData
from tagbench.engine.recipe import TagDropout
from tagbench.jobs.decode import Decoded
from tagbench.jobs.induce import Induce
from tagbench.jobs.mix import Heads, Mix, Mixed
from tagbench.jobs.reverse_nmt import NeuralReverse
from tagbench.jobs.reverse_usmt import StatisticalReverse
from tagbench.jobs.score import Score
from tagbench.jobs.spans import Span
from tagbench.jobs.spec import Spec
from tagbench.study.schema import Study, languages
from tagbench.study.variants import BASELINE, VARIANTS
from tagbench.sweep import chains
from tagbench.sweep.agenda import Agenda, Result
from tagbench.sweep.evaluation import length_cap
from tagbench.sweep.runs import FATAL, Run

REVERSE = "reverse"  # In place of a variant, in the name of a reverse model.
FIRST = 1e30  # The priority of jobs that whole runs wait for.
LINES = 10_000  # Translated in one job, so that a pool shares the work and little is lost when it stops.

Translating = Callable[[Span], Spec[Decoded] | None]


def _turned(examples: Examples) -> Examples:
    return Examples(source=examples.target, target=examples.source)


class Supplier:
    """For one pair. Each seed has its own reverse system, so that intervals cover that system's noise too."""

    def __init__(self, study: Study, pair: str, data: PairData, agenda: Agenda) -> None:
        self.study, self.pair, self.data, self.agenda = study, pair, data, agenda
        self._reverse: dict[str, Run] = {}

    @property
    def helpers(self) -> list[Run]:
        return list(self._reverse.values())

    def supply(self, run: Run) -> None:
        """Put the synthetic pairs in the run's recipe, or else leave it an orphan and plan what they need."""
        if not (sizes := self.study.synthetic_pairs(run.cell)):
            return
        run.is_orphan = True
        sources, targets = self._pairs(run, sizes)
        if not sources:
            return
        encoding, recipe = self.data.encoding(run.cell), run.recipe
        mix = Mix(
            real=Mixed(ids=recipe.train, untagged=recipe.tag_dropout and recipe.tag_dropout.untagged),
            sources=sources,
            targets=targets,
            domains=tuple(sizes),
            variant=run.variant,
            is_marked=run.cell.backtranslation.tag,
            segmentation=encoding.segmentation,
            vocabulary=encoding.vocabulary,
        )
        if VARIANTS[run.variant].shuffled and sizes.keys() != self.study.domains.keys():
            # Shuffling the tags of these domains alone would give them away. Release 0.1.0 did, and its runs stay.
            run.has_leaky_placebo = mix.id in self.agenda.record.results
            if not run.has_leaky_placebo:
                mix = mix.model_copy(update={"tag_shares": tuple(self.study.real_pairs(run.cell).items())})
        if mixed := self._need(mix, run):
            dropout = mixed.untagged and TagDropout(rate=run.cell.train.tag_dropout, untagged=mixed.untagged)
            changes = {"train": mixed.ids, "tag_dropout": dropout, "epoch_size": self.study.epoch_size}
            run.recipe, run.is_orphan = recipe.model_copy(update=changes), False

    def _need(self, job: Spec[Result], run: Run, is_aside: bool = False) -> Result | None:
        """A cancelled run keeps what it has, and asks for no more."""
        if run.name in self.agenda.record.cancelled:
            result = self.agenda.known(job)
        else:
            result = self.agenda.aside(job, run) if is_aside else self.agenda.need(job, [run], FIRST)
        run.supplies.update(getattr(result, "blobs", ()))
        return result

    def _pairs(self, run: Run, sizes: dict[str, int]) -> tuple[Heads, Heads]:
        """The synthetic sources, once they are there, and their targets."""
        method = run.cell.backtranslation.method

        def heads(kind: str, side: int) -> Heads:
            samples: list[Sample] = [getattr(self.data.supplements[name], kind) for name in sizes]
            return tuple((sample.sides[side], size) for sample, size in zip(samples, sizes.values(), strict=True))

        if method == "own":
            return heads("synthetic", 0), heads("synthetic", 1)
        translate, targets = self._neural(run) if method == "nmt" else self._statistical(run), heads("target", 0)
        if not translate:
            return (), targets
        self._score(run, translate)
        spans = [(text, start, min(start + LINES, size)) for text, size in targets for start in range(0, size, LINES)]
        outputs = [self._need(job, run) for job in map(translate, spans) if job]
        sources = tuple((output.text, LINES) for output in outputs if output)
        return sources if len(sources) == len(spans) else (), targets

    def _score(self, run: Run, translate: Translating) -> None:
        """The reverse system's own BLEU, on the test sets read backwards. It chooses nothing."""
        test = self.data.pooled["test"]
        job = translate((test.target, 0, self.data.size("test")))
        if job and (output := self._need(job, run, is_aside=True)):
            score = Score(
                hypotheses=(output.text,),
                references=test.source,
                language=languages(self.pair)[0],
                metrics=("bleu", "chrf"),
                domains=tuple(self.data.sizes("test").items()),
                near_repeats=(),
                tokenization=self.data.tokenizations[0],
            )
            run.reverse = self._need(score, run, is_aside=True)

    def _statistical(self, run: Run) -> Translating | None:
        supplements = self.data.supplements.values()
        induce = Induce(
            sources=tuple(digest for each in supplements if each.target for digest in each.target.sides),
            targets=tuple(digest for each in supplements if each.source for digest in each.source.sides),
            embeddings=self.data.embeddings and _turned(self.data.embeddings),
            rounds=run.cell.backtranslation.rounds,
            seed=run.seed,
        )
        if not (induced := self._need(induce, run)):
            return None
        return lambda lines: StatisticalReverse(lines=lines, system=induced.system)

    def _neural(self, run: Run) -> Translating | None:
        reverse, record = self._reverse_model(run), self.agenda.record
        if reverse.status in FATAL:
            run.status = reverse.status
            run.jobs.update(id for id in reverse.ids if id in record.states)  # So that `retry` and `logs` find them.
        if reverse.status in FATAL or not (chains.has_reached_goal(reverse) and (weights := reverse.checkpoint.best)):
            return None

        def translate(lines: Span) -> Spec[Decoded] | None:
            job: Spec[Decoded] = NeuralReverse(
                lines=lines,
                network=reverse.recipe.network,
                weights=weights,
                segmentation=self.data.encoding(run.cell).segmentation,
                beam_size=self.study.decode.beam_size,
                max_length=length_cap(run.cell, self.data, side=0),
            )
            if not (record.has(weights) or self.agenda.known(job) or run.name in record.cancelled):
                chains.train_again(reverse, record)
                run.status = reverse.status
                return None
            return job

        return translate

    def _reverse_model(self, run: Run) -> Run:
        """The run's own cell and seed, without tags, trained on the real pairs from target to source."""
        encoding, recipe, record = self.data.encoding(run.cell), run.recipe, self.agenda.record
        axes = {axis: value for axis, value in run.cell.axes.items() if not axis.startswith(("backtr", "beam_size"))}
        corpus = encoding.corpora[BASELINE]
        changes = {
            "network": recipe.network.model_copy(update={"vocabulary": encoding.reverse_vocabulary, "channel": None}),
            "train": _turned(corpus["train"].ids),
            "valid": _turned(corpus["valid"].ids),
            "draws": recipe.draws and _turned(recipe.draws),
            "tag_dropout": None,
        }
        cell = replace(run.cell, axes=axes, backtranslation=type(run.cell.backtranslation)())
        reverse = Run(self.pair, REVERSE, cell, run.seed, recipe.model_copy(update=changes), goal=cell.train.epochs)
        if reverse.name in self._reverse:
            return self._reverse[reverse.name]
        reverse.checkpoint = chains.furthest(reverse, record)
        if run.name not in record.cancelled or chains.has_reached_goal(reverse):
            self._reverse[reverse.name] = reverse
        if chains.has_reached_goal(reverse):
            reverse.status = "diverged" if reverse.checkpoint.diverged else "finished"
        elif reverse.name in record.cancelled:
            reverse.status = "cancelled"
        chains.have_stopped([reverse], record)
        return reverse
