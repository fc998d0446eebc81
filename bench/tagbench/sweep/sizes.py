"""How large a study's models and their files are, and whose optimizer states are kept."""

from typing import Literal, NamedTuple

from tagbench.study.cell import Cell
from tagbench.study.consistency import count_runs
from tagbench.study.options import ModelOptions
from tagbench.study.schema import Study

VOCABULARY_SHARE = 0.65  # Each language uses about this share of the joint merges.
BYTES_A_WEIGHT = 4
GATES = {"LSTM": 4, "GRU": 3}
OPTIMIZER_COPIES = {"sgd": 0, "adam": 2, "adadelta": 2}  # How many numbers it keeps for each weight.
ROOM_FOR_ALL = 2e9  # Bytes. Up to here, all runs' states stay.
ROOM_FOR_CHOSEN = 20e9  # Up to here, they stay until the cells are chosen.

KeptStates = Literal["all", "chosen", "none"]


class VocabularySizes(NamedTuple):
    """The rows of a model's embeddings."""

    source: int
    target: int
    features: int = 0  # Of the tags' own embedding, if a tag is a word feature.


def likely_vocabulary(cell: Cell) -> VocabularySizes:
    """The sizes to expect before the subwords are learnt."""
    subwords = cell.subwords
    is_joint = subwords.joint and subwords.method != "whole"
    if cell.model.share_embeddings:
        size = subwords.size if is_joint else 2 * subwords.size
    else:
        size = round(VOCABULARY_SHARE * subwords.size) if is_joint else subwords.size
    return VocabularySizes(size, size)


def parameters(model: ModelOptions, vocabulary: VocabularySizes) -> int:
    """How many parameters OpenNMT's model has. A shared matrix counts once."""
    model = model.effective
    rows = vocabulary.source + vocabulary.features + (0 if model.share_embeddings else vocabulary.target)
    output_matrix = 0 if model.share_decoder_embeddings else vocabulary.target * model.hidden_size
    return rows * model.word_vec_size + _layer_parameters(model) + output_matrix + vocabulary.target


def multiplied_weights(cell: Cell) -> int:
    """How many weights a token is multiplied with: those of the layers, and the output matrix, shared or not."""
    return _layer_parameters(cell.model.effective) + likely_vocabulary(cell).target * cell.model.hidden_size


def _layer_parameters(model: ModelOptions) -> int:
    """Those of the encoder and the decoder, without their embeddings."""
    return source_side_weights(model) + target_side_weights(model)


def source_side_weights(model: ModelOptions) -> int:
    """The parameters that a source token meets after its embedding: the encoder's, and those that make keys of it."""
    width = model.hidden_size
    if model.is_transformer:
        return _transformer_side(model, norms=2)
    directions = 2 if model.encoder_type == "brnn" else 1
    keys = width**2 if model.global_attention == "mlp" else 0
    return directions * _recurrent_parameters(model, model.word_vec_size, width // directions) + keys


def target_side_weights(model: ModelOptions) -> int:
    """The parameters that a target token meets between its embedding and the output matrix."""
    width = model.hidden_size
    if model.is_transformer:
        return _transformer_side(model, norms=3)
    decoder = _recurrent_parameters(model, model.word_vec_size + (width if model.input_feed else 0), width)
    by_attention = {"none": 0, "dot": 2 * width**2, "general": 3 * width**2, "mlp": 3 * width**2 + 3 * width}
    return decoder + by_attention[model.global_attention]


def _transformer_side(model: ModelOptions, norms: int) -> int:
    """With so many normalisations in a layer. Each side has two of the four matrices of attention to the source."""
    assert model.transformer_ff
    width = model.hidden_size
    attention, feed_forward, norm = 4 * width**2, 2 * width * model.transformer_ff, 2 * width
    return model.layers * (attention + attention // 2 + feed_forward + norms * norm) + norm


def _recurrent_parameters(model: ModelOptions, first_inputs: int, units: int) -> int:
    """Those of a stack of layers in one direction. Each gate has two biases."""
    inputs = first_inputs + (model.layers - 1) * model.hidden_size
    return GATES[model.rnn_type] * units * (inputs + model.layers * (units + 2))


def file_bytes(cell: Cell, vocabulary: VocabularySizes) -> dict[str, int]:
    """The size of each file of a checkpoint that training can go on from, by its name in `Checkpoint` or `State`."""
    model = BYTES_A_WEIGHT * parameters(cell.model, vocabulary)
    earlier_epochs = (cell.train.average_checkpoints or 1) - 1
    optimizer = OPTIMIZER_COPIES[cell.train.optim] * model
    return {"best": model, "weights": model, "optimizer": optimizer, "recent": earlier_epochs * model}


def kept_states(study: Study) -> KeptStates:
    """Which runs keep their last weights and their optimizer's state: what `keep_optimizer` says, or `auto` means."""
    if study.keep_optimizer != "auto":
        return study.keep_optimizer
    sizes = [file_bytes(cell, likely_vocabulary(cell)) for cell in study.cells]
    total = count_runs(study) * max(each["weights"] + each["optimizer"] for each in sizes)
    if total <= ROOM_FOR_ALL:
        return "all"
    return "chosen" if total <= ROOM_FOR_CHOSEN else "none"
