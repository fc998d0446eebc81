"""Each architecture's training speed beside `onmt_train`, at the sample study's size."""

from collections.abc import Iterator
from pathlib import Path

from speed.processes import CORES, table
from speed.training import HEADING, Case, compare

LAYOUT = ((CORES, 1),)  # The faster one for both tools in the training benchmark.
TUNED = {
    "LSTM, no attention": ("global_attention=none",),
    "LSTM, attention": ("input_feed=false",),
    "LSTM, attention and input feeding": (),
    "The same, one direction": ("encoder_type=rnn",),
    "The same, dot attention": ("global_attention=dot",),
}
STOCK_PASS = {
    "LSTM, mlp attention and input feeding": ("global_attention=mlp",),
    "GRU, no attention": ("rnn_type=GRU", "global_attention=none"),
    "GRU, attention and input feeding": ("rnn_type=GRU",),
    "Transformer, 2 layers": ("encoder_type=transformer", "layers=2"),
}


def run(folder: Path) -> Iterator[str]:
    """The stock pass is timed in fp32 too, where it gains least."""
    rows: list[tuple[object, ...]] = []
    for name, options in (TUNED | STOCK_PASS).items():
        overrides = tuple(f"model.{option}" for option in options)
        rows += compare(
            Case(name, overrides, "adam", 8, ("bf16",) if name in TUNED else ("bf16", "fp32"), LAYOUT), folder
        )
    yield table(HEADING, rows)
