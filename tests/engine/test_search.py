import numpy as np
import pytest
import torch

from tagbench.data.text.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Sequences, Vocabulary
from tagbench.engine.device import CPU
from tagbench.engine.model import build_model, initialise, save_weights
from tagbench.engine.search import Searcher

TAGS = ("@A@", "@B@", "@:synthetic:@")
TOKENS = (*SPECIALS, *TAGS, "one", "two")


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("channel", [None, "feature", "target"])
def test_no_tag_reaches_the_output_of_a_model_that_likes_nothing_better(recipe, tmp_path, channel, tuned):
    network = recipe(tuned=tuned).network.model_copy(update={"channel": channel})
    vocabulary = Vocabulary(source=TOKENS, target=TOKENS)
    model = build_model(network, vocabulary)
    initialise(model, 0.1, seed=1)
    with torch.no_grad():
        model.generator.bias[[UNK, PAD, BOS, *map(TOKENS.index, TAGS)]] = 9
        model.generator.bias[TOKENS.index("two")] = 4
        model.generator.bias[EOS] = -99
    save_weights(model, tmp_path / "weights")
    tags = np.array([TOKENS.index("@B@"), UNK])
    source = Sequences(np.array([7, 8, 7]), np.array([2, 1]), tags if channel else None)
    told, untold = Searcher(network, vocabulary, tmp_path / "weights", CPU).translate(source, 3, 4)
    assert told.tokens == untold.tokens == ["two"] * 4
    assert told.is_capped
    assert (told.tag, untold.tag in TAGS) == (("@B@", True) if channel == "target" else ("", False))
