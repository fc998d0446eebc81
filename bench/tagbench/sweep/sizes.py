"""How large a study's models are, estimated from its settings alone, and whose optimizer states are kept."""

from typing import Literal

from tagbench.study.cell import Cell
from tagbench.study.consistency import count_runs
from tagbench.study.schema import Study

VOCABULARY_SHARE = 0.65  # Each language uses about this share of the joint merges.
BYTES_A_WEIGHT = 4
OPTIMIZER_COPIES = {"sgd": 0, "adam": 2, "adadelta": 2}  # How many numbers it keeps for each weight.
ROOM_FOR_ALL = 2e9  # Bytes. Up to here, all runs' states stay.
ROOM_FOR_CHOSEN = 20e9  # Up to here, they stay until the cells are chosen.

KeptStates = Literal["all", "chosen", "none"]


def multiplied_weights(cell: Cell) -> float:
    """How many weights a token is multiplied with: all but the embeddings."""
    width, embedding = cell.model.hidden_size, cell.model.word_vec_size
    first_layers = 8 * width * embedding
    recurrent = (14 * cell.model.layers - 1) * width**2
    generator = VOCABULARY_SHARE * cell.subwords.size * width
    return first_layers + recurrent + generator


def model_bytes(cell: Cell) -> int:
    embeddings = 2 * VOCABULARY_SHARE * cell.subwords.size * cell.model.word_vec_size
    return round(BYTES_A_WEIGHT * (multiplied_weights(cell) + embeddings))


def optimizer_bytes(cell: Cell) -> int:
    return OPTIMIZER_COPIES[cell.train.optim] * model_bytes(cell)


def kept_states(study: Study) -> KeptStates:
    """Which runs keep their last weights and their optimizer's state: what `keep_optimizer` says, or `auto` means."""
    if study.keep_optimizer != "auto":
        return study.keep_optimizer
    total = count_runs(study) * max(model_bytes(cell) + optimizer_bytes(cell) for cell in study.cells)
    if total <= ROOM_FOR_ALL:
        return "all"
    return "chosen" if total <= ROOM_FOR_CHOSEN else "none"
