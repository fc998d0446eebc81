"""From a study's terms to the recipe of each model."""

from dataclasses import replace

from tagbench.data import PairData
from tagbench.jobs import Network, Recipe, TagDropout
from tagbench.study.grid import Cell
from tagbench.study.options import Precision
from tagbench.study.schema import Finetune
from tagbench.text.variants import VARIANTS, corpus_of
from tagpool.blobs import Digest


def finetuning_cell(cell: Cell, finetune: Finetune) -> Cell:
    """The cell, under its own name, with the schedule of the further epochs."""
    rate = finetune.rate_factor * cell.train.rates[0]
    schedule = {"epochs": finetune.epochs, "learning_rate": rate, "decay_start": None}
    return replace(cell, train=cell.train.model_copy(update=schedule))


def recipe(
    data: PairData, variant: str, cell: Cell, seed: int, precision: Precision, domain: str | None, origin: Digest | None
) -> Recipe:
    """For all domains, or for one. `origin` is the weights of the variant's parent."""
    encoding, train = data.encoding, cell.train
    corpus = encoding.corpora[corpus_of(variant)]
    examples = encoding.by_domain[domain] if domain else {split: corpus[split].ids for split in corpus}
    tuned, untagged = train.step == "tuned" and cell.model.tunable, corpus["train"].untagged
    return Recipe(
        network=Network(
            options=cell.model,
            vocabulary=encoding.vocabulary,
            tuned=tuned,
            precision=precision if tuned else "fp32",
            channel=VARIANTS[variant].channel,
        ),
        train=examples["train"],
        valid=examples["valid"],
        optim=train.optim,
        batch_size=train.batch_size,
        max_grad_norm=train.max_grad_norm,
        param_init=train.param_init,
        seed=seed,
        origin=origin,
        # Every model that goes on from another takes the same number of updates: an average domain's.
        epoch_size=data.size("train") // len(data.domains) if VARIANTS[variant].parent else None,
        tag_dropout=TagDropout(rate=train.tag_dropout, untagged=untagged) if train.tag_dropout and untagged else None,
    )
