import numpy as np
import pytest
import torch

from tagbench.data.text.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Sequences, Vocabulary
from tagbench.engine.device import CPU
from tagbench.engine.loading import build_architecture
from tagbench.engine.model import initialise
from tagbench.engine.search import Searcher

TAGS = ("@A@", "@B@", "@:synthetic:@")
TOKENS = (*SPECIALS, *TAGS, "one", "two")


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("channel", [None, "feature", "target"])
def test_no_tag_reaches_the_output_of_a_model_that_likes_nothing_better(recipe, blobs, channel, tuned):
    vocabulary = blobs.write(Vocabulary(source=TOKENS, target=TOKENS).model_dump_json().encode())
    network = recipe(tuned=tuned).network.model_copy(update={"channel": channel, "vocabulary": vocabulary})
    architecture = build_architecture(network, blobs, CPU)
    model = architecture.model.eval()
    initialise(model, recipe(param_init=0.1))
    with torch.no_grad():
        model.generator.bias[[UNK, PAD, BOS, *map(TOKENS.index, TAGS)]] = 9
        model.generator.bias[TOKENS.index("two")] = 4
        model.generator.bias[EOS] = -99
    tags = np.array([TOKENS.index("@B@"), UNK])
    source = Sequences(np.array([7, 8, 7]), np.array([2, 1]), tags if channel else None)
    told, untold = Searcher(architecture).translate(source, 3, 4)
    assert told.tokens == untold.tokens == ["two"] * 4
    assert told.is_capped
    assert (told.tag, untold.tag in TAGS) == (("@B@", True) if channel == "target" else ("", False))
