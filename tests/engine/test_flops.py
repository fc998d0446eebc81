"""The speed benchmark's count of a model's operations, against torch's count of OpenNMT's own pass."""

import numpy as np
import pytest
from torch.utils.flop_counter import FlopCounterMode

from speed.flops import training_flops
from tagbench.engine.device import CPU


@pytest.mark.parametrize(
    "options", [{"rnn_type": "GRU"}, {"rnn_type": "GRU", "global_attention": "none"}, {"encoder_type": "transformer"}]
)
def test_it_is_torchs_count_for_a_sentence_without_padding(trainer, options):
    """torch cannot see into its fused LSTM, so the GRU stands for both."""
    trainer = trainer(tuned=False, hidden_size=128, word_vec_size=128, **options)
    dataset, rows = trainer.train_set, np.arange(1)
    with FlopCounterMode(display=False) as counter:
        trainer.architecture.loss(dataset.batch(rows, CPU))
    model, vocabulary = trainer.recipe.network.options, len(trainer.architecture.vocabulary.target)
    counted = training_flops(model, vocabulary, dataset.source.lengths[rows], dataset.target.lengths[rows] + 1)
    assert counted == pytest.approx(3 * counter.get_total_flops(), rel=0.02)  # Backwards takes twice the forward pass.
