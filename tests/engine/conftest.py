import os

import numpy as np
import pytest
import torch

from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import SPECIALS, Sequences, Vocabulary
from tagbench.engine import training_loop
from tagbench.engine.checkpoint import Checkpoint
from tagbench.engine.device import CPU
from tagbench.engine.recipe import Network, Recipe
from tagbench.engine.training_step import Trainer
from tagbench.jobs.train import Train
from tagbench.study.options import ModelOptions
from tagpool.blobs import Blobs

torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported.


class Monitor:
    def __init__(self, wants_snapshot=False):
        self.wants_snapshot, self.snapshots = wants_snapshot, []

    def report(self, progress):
        pass

    def save(self, snapshot):
        self.snapshots.append(Checkpoint.model_validate_json(snapshot.model_dump_json()))


@pytest.fixture
def monitor():
    return Monitor(wants_snapshot=True)


@pytest.fixture
def train(blobs):
    return lambda monitor=None, device=CPU, **job: training_loop.train(
        Train(**job), blobs, device, monitor or Monitor()
    )


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


@pytest.fixture
def recipe(blobs):
    """Makes recipes over 40 random pairs of 1 to 12 tokens."""
    random = np.random.default_rng(0)
    tokens = (*SPECIALS, *(f"w{number}" for number in range(26)))

    def side():
        lengths = random.integers(1, 13, 40)
        return blobs.write(Sequences(random.integers(4, 30, lengths.sum()), lengths).to_bytes())

    examples = Examples(source=side(), target=side())
    vocabulary = blobs.write(Vocabulary(source=tokens, target=tokens).model_dump_json().encode())

    def recipe(optim="adam", tuned=True, precision="fp32", seed=1, param_init=0.3, max_grad_norm=5, **model):
        extras = {name: model.pop(name) for name in set(model) & set(Recipe.model_fields)}
        options = ModelOptions(**{"layers": 2, "hidden_size": 12, "word_vec_size": 10, "dropout": 0} | model)
        network = Network(options=options, vocabulary=vocabulary, tuned=tuned, precision=precision)
        settings = {"optim": optim, "batch_size": 8, "param_init": param_init, "seed": seed} | extras
        return Recipe(**{"train": examples} | settings, network=network, valid=examples, max_grad_norm=max_grad_norm)

    return recipe


@pytest.fixture
def trainer(recipe, blobs):
    return lambda **settings: Trainer(recipe(**settings), None, blobs, CPU)
