"""From a study's terms to the recipe of each model."""

from dataclasses import replace

from tagbench.data.prepared import PairData
from tagbench.engine.recipe import Network, Recipe, TagDropout
from tagbench.study.cell import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import Finetune, Study
from tagbench.study.variants import VARIANTS, corpus_of
from tagpool.blobs import Digest


def finetuning_cell(cell: Cell, finetune: Finetune) -> Cell:
    """The cell, under its own name, with the schedule of the further epochs."""
    rate = finetune.rate_factor * cell.train.rates[0]
    schedule = {"epochs": finetune.epochs, "learning_rate": rate, "decay_start": None, "warmup_steps": 0}
    return replace(cell, train=cell.train.model_copy(update=schedule))


def epoch_size(study: Study, variant: str, cell: Cell, domain: str | None) -> int:
    """The sentences of an epoch: as many in every setup, so that all take the same number of updates."""
    real = study.real_pairs(cell)
    if VARIANTS[variant].parent:  # Each model that goes on from another takes an average domain's.
        return sum(real.values()) // len(real)
    return study.epoch_size * real[domain] // sum(real.values()) if domain else study.epoch_size


def recipe(
    study: Study,
    data: PairData,
    variant: str,
    cell: Cell,
    seed: int,
    precision: Precision,
    domain: str | None = None,
    origin: Digest | None = None,
) -> Recipe:
    """For all domains, or for one. `origin` is the weights of the variant's parent."""
    size, real = epoch_size(study, variant, cell, domain), study.real_pairs(cell)
    whole = real[domain] if domain else sum(real.values())
    encoding, train = data.encoding(cell), cell.train.effective(cell.model, size)
    corpus = encoding.corpora[corpus_of(variant)]
    examples = encoding.by_domain[domain] if domain else {split: corpus[split].ids for split in corpus}
    tuned, untagged = train.step == "tuned" and cell.model.has_tuned_step, corpus["train"].untagged
    return Recipe(
        network=Network(
            options=cell.model.effective,
            vocabulary=encoding.vocabulary,
            tuned=tuned,
            precision=precision if train.step == "tuned" else "fp32",
            channel=VARIANTS[variant].channel,
        ),
        train=examples["train"],
        valid=examples["valid"],
        optim=train.optim,
        batch_size=train.batch_size,
        max_grad_norm=train.max_grad_norm,
        param_init=train.param_init,
        warmup_steps=train.warmup_steps,
        label_smoothing=train.label_smoothing,
        seed=seed,
        origin=origin,
        epoch_size=size if VARIANTS[variant].parent or size != whole else None,
        draws=encoding.draws,
        tag_dropout=TagDropout(rate=train.tag_dropout, untagged=untagged) if train.tag_dropout and untagged else None,
    )
