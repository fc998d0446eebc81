"""From a study's terms to how each model is trained and decoded."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from tagbench.data.prepared import PairData
from tagbench.engine.recipe import LinearSchedule, Network, Recipe, TagDropout
from tagbench.jobs.train import Train
from tagbench.study.cell import Cell
from tagbench.study.options import Precision, TrainOptions
from tagbench.study.schema import Finetune, Study
from tagbench.study.variants import VARIANTS, corpus_of
from tagpool.blobs import Digest


@dataclass(frozen=True)
class Training:
    """All that decides one model."""

    recipe: Recipe
    rates: tuple[float, ...]  # The learning rate of each epoch.
    sentences: int  # In an epoch.
    steps_an_epoch: int  # An estimate, if batches are counted in tokens.

    @cached_property
    def ids(self) -> list[str]:
        """The id of the job that ends at each epoch, from epoch 0."""
        return Train.prefix_ids(self.recipe, self.rates)


def finetuning_cell(cell: Cell, finetune: Finetune) -> Cell:
    """The cell, under its own name, with the schedule of the further epochs."""
    rate = finetune.rate_factor * cell.train.rates[0]
    constant_rate = {"learning_rate": rate, "decay_method": "none", "decay_start": None, "warmup_steps": 0}
    schedule = {"epochs": finetune.epochs, **constant_rate}
    return replace(cell, train=cell.train.model_copy(update=schedule))


def length_cap(cell: Cell, data: PairData, side: int = 1) -> int:
    """The cap on output tokens, which is one for all of a pair's models that cut their text alike.

    `side` is the language that is written: 1 for the target, or 0 for a reverse model.
    """
    if cell.decode.max_length:
        return cell.decode.max_length
    return math.ceil(1.25 * data.encoding(cell).longest[side]) + 5


def epoch_size(study: Study, variant: str, cell: Cell, domain: str | None) -> int:
    """The sentences that a model reads in an epoch.

    That is as many in every setup, so that all take the same number of updates. A model of one domain reads that
    domain's share of them. A model that goes on from another reads as many as an average domain has.
    """
    real = study.real_pairs(cell)
    if VARIANTS[variant].parent:
        return sum(real.values()) // len(real)
    if domain:
        return study.epoch_size * real[domain] // sum(real.values())
    return study.epoch_size


def training_of(
    study: Study,
    data: PairData,
    variant: str,
    cell: Cell,
    seed: int,
    precision: Precision,
    domain: str | None = None,
    origin: Digest | None = None,
) -> Training:
    """A model's training on the real pairs of all domains, or of one. `origin` is the weights of its parent."""
    sentences = epoch_size(study, variant, cell, domain)
    encoding, options = data.encoding(cell), cell.train.effective(cell.model, sentences)
    corpus = encoding.corpora[corpus_of(variant)]
    real = study.real_pairs(cell)
    if domain:
        train, valid = encoding.by_domain[domain]["train"], encoding.by_domain[domain]["valid"]
        reads_its_corpus_once = sentences == real[domain]
    else:
        train, valid = corpus["train"].ids, corpus["valid"].ids
        reads_its_corpus_once = sentences == sum(real.values())

    tag_dropout = None
    if options.tag_dropout and corpus["train"].untagged:
        tag_dropout = TagDropout(rate=options.tag_dropout, untagged=corpus["train"].untagged)
    has_tuned_step = study.tuned_models != "lstm" or cell.model.is_plain_lstm
    network = Network(
        options=cell.model.effective,
        vocabulary=encoding.vocabulary,
        tuned=options.step == "tuned" and has_tuned_step,
        precision=precision if options.step == "tuned" else "fp32",
        channel=VARIANTS[variant].channel,
    )
    recipe = Recipe(
        network=network,
        train=train,
        valid=valid,
        optim=options.optim,
        batch_size=options.batch_size,
        max_grad_norm=options.max_grad_norm,
        param_init=options.param_init,
        warmup_steps=options.warmup_steps,
        label_smoothing=options.label_smoothing,
        seed=seed,
        origin=origin,
        epoch_size=None if reads_its_corpus_once and not VARIANTS[variant].parent else sentences,
        draws=encoding.draws,
        tag_dropout=tag_dropout,
        batch_type=options.batch_type,
        accum_count=options.accum_count,
        normalization=options.normalization,
        adam_beta2=options.adam_beta2 if options.optim == "adam" else TrainOptions().adam_beta2,
        linear_schedule=_linear_schedule(options),
        src_word_vec_init=options.tgt_word_vec_init if cell.model.share_embeddings else options.src_word_vec_init,
        tgt_word_vec_init=options.tgt_word_vec_init,
        early_stopping=options.early_stopping,
        average_checkpoints=None if options.average_checkpoints == 1 else options.average_checkpoints,
    )
    return Training(recipe, cell.train.rates, sentences, options.steps(sentences))


def _linear_schedule(options: TrainOptions) -> LinearSchedule | None:
    if not options.is_linear:
        return None
    return LinearSchedule(epochs=options.epochs, warmup_share=options.warmup_share, decay_share=options.decay_share)
