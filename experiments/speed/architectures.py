"""Each architecture's training speed beside `onmt_train`, at the sample study's size."""

from collections.abc import Iterator
from pathlib import Path

from speed.processes import CORES, table
from speed.training import HEADING, Case, compare

ARCHITECTURES = {
    "LSTM, no attention": ("global_attention=none",),
    "LSTM, attention": ("input_feed=false",),
    "LSTM, attention and input feeding": (),
    "The same, one direction": ("encoder_type=rnn",),
    "The same, dot attention": ("global_attention=dot",),
    "The same, mlp attention": ("global_attention=mlp",),
    "GRU, no attention": ("rnn_type=GRU", "global_attention=none"),
    "GRU, attention and input feeding": ("rnn_type=GRU",),
    "Transformer, 2 layers": ("encoder_type=transformer", "layers=2"),
}


def run(folder: Path) -> Iterator[str]:
    """A process on each core, which is the faster layout for both tools in the training benchmark."""
    cases = [
        Case(name, tuple(f"model.{option}" for option in options), "adam", 12, ("bf16", "fp32"), ((CORES, 1),))
        for name, options in ARCHITECTURES.items()
    ]
    yield table(HEADING, [row for case in cases for row in compare(case, folder)])
