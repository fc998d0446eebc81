"""The sizes that `plan` counts with, against the real models."""

import pytest

from tagbench.data.text.vocabulary import SPECIALS, Vocabulary
from tagbench.engine.model import build_model
from tagbench.engine.recipe import Network
from tagbench.study.options import ModelOptions
from tagbench.sweep.sizes import VocabularySizes, parameters

ARCHITECTURES = [
    {},
    {"layers": 1},
    {"layers": 3, "encoder_type": "rnn"},
    {"rnn_type": "GRU"},
    {"rnn_type": "GRU", "encoder_type": "rnn", "input_feed": False},
    *({"global_attention": attention} for attention in ("dot", "mlp", "none")),
    {"encoder_type": "transformer"},
    {"encoder_type": "transformer", "layers": 3, "transformer_ff": 20, "heads": 2},
]
SHARING = [
    {},
    {"share_embeddings": True},
    {"share_decoder_embeddings": True, "word_vec_size": 12},
    {"share_embeddings": True, "share_decoder_embeddings": True, "word_vec_size": 12},
]


@pytest.mark.parametrize("channel", [None, "feature"])
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
def test_the_parameters_are_counted_exactly(architecture, channel):
    for sharing in SHARING:
        options = ModelOptions(**{"hidden_size": 12, "word_vec_size": 10} | architecture | sharing)
        vocabulary = Vocabulary.count([list("abcdefg")], [list("xyz")], tags=["@A@", "@B@"])
        if options.share_embeddings:
            vocabulary = vocabulary.shared()
        network = Network(options=options, vocabulary="0" * 64, tuned=False, precision="fp32", channel=channel)
        features = len(SPECIALS) + len(vocabulary.tags) if channel else 0
        sizes = VocabularySizes(len(vocabulary.source), len(vocabulary.target), features)
        real = sum(parameter.numel() for parameter in build_model(network, vocabulary).parameters())
        assert parameters(options, sizes) == real, sharing
