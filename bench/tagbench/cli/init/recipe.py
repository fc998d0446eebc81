"""The model and the training that a first study gets, by the amount of its text. docs/study.md gives the evidence."""

from string import Template

import yaml

from tagbench.study.options import ModelOptions
from tagbench.sweep.sizes import VocabularySizes, parameters

MIN_PAIRS_FOR_LARGE_MODEL = 50_000  # Training pairs of all domains together.
SMALL_MODEL = {"layers": 1, "width": 256, "rate": 0.004, "bound": 0.3}
LARGE_MODEL = {"layers": 2, "width": 500, "rate": 0.001, "bound": 0.2}
SMALL_SUBWORDS, LARGE_SUBWORDS = 4000, 16_000
MIN_PARAMETERS_TO_SAVE_DISK = 10_000_000  # 40 MB for each run.

# A small corpus gets more epochs, so that a run reads about this many sentence pairs.
PAIRS_READ = 75_000
MIN_EPOCHS, MAX_EPOCHS = 7, 30

RECIPE = Template("""\
# OpenNMT-py's own option names, where it has the option. The size suits this much text.
model:
  encoder_type: brnn
  layers: $layers
  hidden_size: $width
  word_vec_size: $width
  share_embeddings: true            # One matrix serves the source, the target
  share_decoder_embeddings: true    # and the output layer.
  dropout: 0.25
train:
  epochs: $epochs
  batch_size: 32
  optim: adam
  adam_beta2: 0.98
  learning_rate: $rate
  decay_method: linear    # The rate rises over the first 5% of the run, and falls to 0 over the last 40%.
  label_smoothing: 0.1
  tgt_word_vec_init: $bound    # The embeddings start larger than the other weights.
""")


def recipe_text(pairs: int) -> str:
    """The sections `model` and `train` for so many training pairs."""
    model = LARGE_MODEL if pairs >= MIN_PAIRS_FOR_LARGE_MODEL else SMALL_MODEL
    epochs = min(max(round(PAIRS_READ / pairs), MIN_EPOCHS), MAX_EPOCHS)
    return RECIPE.substitute(model, epochs=epochs)


def keep_weights_text(recipe: str, pairs: int) -> str:
    """The line that saves disk, if the model in a recipe's text is a large one."""
    model = ModelOptions.model_validate(yaml.safe_load(recipe)["model"])
    size = subword_size(pairs)
    if parameters(model, VocabularySizes(size, size)) < MIN_PARAMETERS_TO_SAVE_DISK:
        return ""
    return "\nkeep_weights: chosen    # A cell's weights go once it cannot be chosen. all keeps every run's.\n"


def subword_size(pairs: int) -> int:
    """The merges of BPE for so many training pairs."""
    return LARGE_SUBWORDS if pairs >= MIN_PAIRS_FOR_LARGE_MODEL else SMALL_SUBWORDS
