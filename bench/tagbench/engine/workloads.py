"""The models that `tagbench doctor` times, and what a timing gives. Reading these values needs no torch."""

from tagbench.common.values import Frozen
from tagbench.study.options import ModelOptions


class Workload(Frozen):
    """A model to train for a few steps, with Adam."""

    name: str
    model: ModelOptions
    vocabulary: int = 8000  # The tokens of each side.
    batch_size: int = 32  # In sentences.


class Timing(Frozen):
    """Some training steps of a workload, once everything has been compiled and captured."""

    steps: int
    sentences: int
    tokens: int  # Of the targets, with </s>.
    seconds: float
    is_tuned: bool  # The steps were tuned ones, which they are not after a fallback.
    warnings: tuple[str, ...] = ()  # What training logged, such as the reason for a fallback.

    @property
    def tokens_a_second(self) -> float:
        return self.tokens / self.seconds


BILSTM = Workload(name="BiLSTM 2 x 500", model=ModelOptions())
GRU = Workload(
    name="GRU 1 x 256, mlp attention",
    model=ModelOptions(rnn_type="GRU", global_attention="mlp", layers=1, hidden_size=256, word_vec_size=256),
)
TRANSFORMER = Workload(
    name="Transformer 2 x 256", model=ModelOptions(encoder_type="transformer", hidden_size=256, dropout=0.1)
)
# The model of the study `opus`, with the vocabulary that its 32,000 merges are likely to give.
REFERENCE = Workload(name="BiLSTM 2 x 1000 (opus)", model=ModelOptions(hidden_size=1000), vocabulary=20_800)

ON_A_CPU = (BILSTM, GRU, TRANSFORMER)
ON_A_GPU = (BILSTM, REFERENCE, GRU, TRANSFORMER)
