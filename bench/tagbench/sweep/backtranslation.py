"""Planning the jobs that make a run's synthetic pairs.

Each seed has its own reverse system, so that the intervals cover that system's noise too.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tagbench.data.corpus.monolingual import Sample
from tagbench.engine.recipe import TagDropout
from tagbench.jobs.decode import Decoded
from tagbench.jobs.induce import Induce
from tagbench.jobs.mix import Heads, Mix, Mixed
from tagbench.jobs.reverse_nmt import NeuralReverse
from tagbench.jobs.reverse_usmt import StatisticalReverse
from tagbench.jobs.score import Score, Scored
from tagbench.jobs.spans import Span
from tagbench.store.runs import REVERSE
from tagbench.study.text_options import Backtranslation
from tagbench.study.variants import BASELINE, VARIANTS
from tagbench.sweep.chains import Chain, furthest_checkpoint
from tagbench.sweep.context import PairContext
from tagbench.sweep.goals import Goal, run_name
from tagbench.sweep.recipes import Training, length_cap
from tagbench.sweep.requests import Requests

FIRST = 1e30  # The priority of jobs that whole runs wait for.
LINES_A_JOB = 10_000  # So that a pool shares the translating, and little is lost when it stops.

MakeJob = Callable[[Span], NeuralReverse | StatisticalReverse]  # The job that back-translates some lines.


@dataclass(frozen=True)
class SyntheticPairs:
    """How a run's synthetic pairs stand."""

    training: Training | None  # The run's training with them. None while they are still to be made.
    reverse_model: Chain | None = None  # For the method `nmt`.
    reverse_scores: Scored | None = None  # The reverse system's own, on the test sets.
    has_leaky_placebo: bool = False


def plan_synthetic_pairs(context: PairContext, goal: Goal, real: Training, requests: Requests) -> SyntheticPairs:
    """Ask for what the run's synthetic pairs still need. `real` is its training on the real pairs alone."""
    sizes = context.study.synthetic_pairs(goal.cell)
    method = goal.cell.backtranslation.method
    if method == "own":
        samples = {name: context.data.supplements[name].synthetic for name in sizes}
        return _mixed(context, goal, real, _heads(samples, sizes, 0), _heads(samples, sizes, 1), requests)

    targets = _heads({name: context.data.supplements[name].target for name in sizes}, sizes, 0)
    reverse_model = _reverse_model(context, goal, real, requests) if method == "nmt" else None
    make_job = _neural(context, goal, reverse_model) if reverse_model else _statistical(context, goal, requests)
    if make_job is None:
        return SyntheticPairs(None, reverse_model)

    test_job = make_job((context.data.pooled["test"].target, 0, context.data.size("test")))
    jobs = [make_job(span) for span in _spans(targets)]
    if reverse_model and _lacks_weights_for([test_job, *jobs], reverse_model, requests):
        reverse_model = replace(reverse_model, has_lost_weights=True)  # So it is trained again.
        if not all(requests.known(job) for job in jobs):
            return SyntheticPairs(None, reverse_model)
        scores = None
    else:
        scores = _reverse_scores(context, test_job, requests)

    outputs = []
    for job in jobs:
        _, start, end = job.lines
        outputs.append(requests.need(job, priority=FIRST, sentences=end - start))
    sources = tuple((output.text, LINES_A_JOB) for output in outputs if output)
    if len(sources) < len(jobs):
        return SyntheticPairs(None, reverse_model, scores)
    mixed = _mixed(context, goal, real, sources, targets, requests)
    return replace(mixed, reverse_model=reverse_model, reverse_scores=scores)


def _spans(texts: Heads) -> Iterator[Span]:
    """The lines that are to be back-translated, in parts of one job each."""
    for text, size in texts:
        for start in range(0, size, LINES_A_JOB):
            yield text, start, min(start + LINES_A_JOB, size)


def _lacks_weights_for(jobs: Sequence[NeuralReverse | StatisticalReverse], model: Chain, requests: Requests) -> bool:
    """Whether the reverse model's weights are gone, although some of these jobs still need them."""
    weights = model.checkpoint.best
    if weights is None or requests.ledger.has(weights) or requests.is_cancelled:
        return False
    return not all(requests.known(job) for job in jobs)


def _heads(samples: Mapping[str, Sample | None], sizes: Mapping[str, int], side: int) -> Heads:
    """As many first lines of each domain's sample as the run takes from it. Monolingual text has only side 0."""
    return tuple((sample.sides[side], sizes[name]) for name, sample in samples.items() if sample)


def _mixed(
    context: PairContext, goal: Goal, real: Training, sources: Heads, targets: Heads, requests: Requests
) -> SyntheticPairs:
    """The run's training with these synthetic pairs after its real ones."""
    study, encoding, recipe = context.study, context.data.encoding(goal.cell), real.recipe
    domains = tuple(study.synthetic_pairs(goal.cell))
    mix = Mix(
        real=Mixed(ids=recipe.train, untagged=recipe.tag_dropout.untagged if recipe.tag_dropout else None),
        sources=sources,
        targets=targets,
        domains=domains,
        variant=goal.variant,
        is_marked=goal.cell.backtranslation.tag,
        segmentation=encoding.segmentation,
        vocabulary=encoding.vocabulary,
    )
    has_leaky_placebo = False
    if VARIANTS[goal.variant].shuffled and len(domains) < len(study.domains):
        # Shuffling the tags of these domains alone would give them away. Release 0.1.0 did, and its runs stay.
        has_leaky_placebo = requests.was_done(mix)
        if not has_leaky_placebo:
            mix = mix.model_copy(update={"tag_shares": tuple(study.real_pairs(goal.cell).items())})

    mixed = requests.need(mix, priority=FIRST)
    if mixed is None:
        return SyntheticPairs(None, has_leaky_placebo=has_leaky_placebo)
    tag_dropout = TagDropout(rate=goal.cell.train.tag_dropout, untagged=mixed.untagged) if mixed.untagged else None
    changes = {"train": mixed.ids, "tag_dropout": tag_dropout, "epoch_size": study.epoch_size}
    training = replace(real, recipe=recipe.model_copy(update=changes))
    return SyntheticPairs(training, has_leaky_placebo=has_leaky_placebo)


def _reverse_scores(context: PairContext, job: NeuralReverse | StatisticalReverse, requests: Requests) -> Scored | None:
    """The reverse system's own scores, on the test sets read backwards. They choose nothing."""
    output: Decoded | None = requests.need(job, is_optional=True, sentences=context.data.size("test"))
    if output is None:
        return None
    score = Score(
        hypotheses=(output.text,),
        references=context.data.pooled["test"].source,
        language=context.languages[0],
        metrics=("bleu", "chrf"),
        domains=tuple(context.sizes["test"].items()),
        near_repeats=(),
        tokenization=context.tokenizations[0],
    )
    return requests.need(score, is_optional=True)


def _statistical(context: PairContext, goal: Goal, requests: Requests) -> MakeJob | None:
    """How lines are translated by an induced system, once there is one."""
    supplements, embeddings = context.data.supplements.values(), context.data.embeddings
    induce = Induce(
        sources=tuple(text for each in supplements if each.target for text in each.target.sides),
        targets=tuple(text for each in supplements if each.source for text in each.source.sides),
        embeddings=embeddings.reversed if embeddings else None,
        rounds=goal.cell.backtranslation.rounds,
        seed=goal.seed,
    )
    induced = requests.need(induce, priority=FIRST)
    if induced is None:
        return None
    return lambda lines: StatisticalReverse(lines=lines, system=induced.system)


def _neural(context: PairContext, goal: Goal, reverse_model: Chain) -> MakeJob | None:
    """How lines are translated by the reverse model, once that is trained."""
    weights = reverse_model.checkpoint.best
    if not reverse_model.is_at_last_epoch or weights is None:
        return None
    return lambda lines: NeuralReverse(
        lines=lines,
        network=reverse_model.training.recipe.network,
        weights=weights,
        segmentation=context.data.encoding(goal.cell).segmentation,
        beam_size=context.study.decode.beam_size,
        max_length=length_cap(goal.cell, context.data, side=0),
    )


def _reverse_model(context: PairContext, goal: Goal, real: Training, requests: Requests) -> Chain:
    """A model of the run's own cell and seed, without tags, trained on the real pairs from target to source."""
    encoding, recipe = context.data.encoding(goal.cell), real.recipe
    corpus = encoding.corpora[BASELINE]
    changes = {
        "network": recipe.network.model_copy(update={"vocabulary": encoding.reverse_vocabulary, "channel": None}),
        "train": corpus["train"].ids.reversed,
        "valid": corpus["valid"].ids.reversed,
        "draws": recipe.draws.reversed if recipe.draws else None,
        "tag_dropout": None,
    }
    training = replace(real, recipe=recipe.model_copy(update=changes))

    # Cells that differ only in what is done with its translations have one reverse model, under one name.
    own_axes = ("beam_size", "length_penalty", "alpha", "backtranslation")
    shared = [axis for axis in goal.cell.axes if not axis.startswith(own_axes)]
    cell = replace(goal.cell, axes={axis: goal.cell.axes[axis] for axis in shared}, backtranslation=Backtranslation())
    name = run_name(context.pair, REVERSE, cell, goal.seed)
    checkpoint = furthest_checkpoint(training, requests.ledger)
    chain = Chain(name, cell, training, checkpoint, goal_epoch=len(training.rates))
    if not chain.has_reached_goal and (requests.is_cancelled or name in requests.ledger.cancelled):
        return replace(chain, is_cancelled=True)
    return chain
