"""Building, initialising and storing an OpenNMT-py model."""

import copy
import hashlib
import math
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from onmt import opts
from onmt.inputters.inputter import dict_to_vocabs
from onmt.model_builder import build_base_model
from onmt.utils.parse import ArgumentParser
from torch.overrides import TorchFunctionMode

from tagbench.data.text.vocabulary import BOS, SPECIALS, Vocabulary
from tagbench.engine.recipe import Network

Model = Any  # onmt.models.NMTModel, which has no types


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed of its own for each use, so that no use depends on the draws made before it."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:7])


def random_stream(seed: int, *purpose: object) -> np.random.RandomState:
    """Of the kind that NumPy has frozen."""
    return np.random.RandomState(derive_seed(seed, *purpose) % 2**32)


@cache
def _defaults() -> Namespace:
    parser = ArgumentParser()
    opts.train_opts(parser)
    return Namespace(**{action.dest: action.default for action in parser._actions})


def onmt_options(network: Network) -> Namespace:
    namespace = copy.deepcopy(_defaults())
    vars(namespace).update(network.options.for_onmt)
    if network.channel == "feature":  # Summed, so that every other weight keeps its shape.
        vars(namespace).update(n_src_feats=1, feat_merge="sum")
    ArgumentParser.update_model_opts(namespace)
    return namespace


def onmt_vocabulary(network: Network, vocabulary: Vocabulary) -> dict[str, Any]:
    """The vocabulary as an OpenNMT checkpoint holds it."""
    features = {"src_feats": [[*SPECIALS, *vocabulary.tags]]} if network.channel == "feature" else {}
    return {
        **features,
        "src": list(vocabulary.source),
        "tgt": list(vocabulary.target),
        "data_task": "seq2seq",
        "decoder_start_token": SPECIALS[BOS],
    }


class _Unfilled(TorchFunctionMode):
    """Skips torch's own initialisation. On the meta tensors that OpenNMT makes, it would load SymPy for a second."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(function, "__module__", "") == "torch.nn.init":
            return kwargs["tensor"]
        if function is torch.empty_like and args[0].is_meta:
            return torch.empty(args[0].shape, dtype=args[0].dtype, device=kwargs["device"])
        return function(*args, **kwargs)


def build_model(network: Network, vocabulary: Vocabulary) -> Model:
    """A model on the CPU whose weights are still to be initialised or loaded."""
    with _Unfilled():
        return build_base_model(onmt_options(network), dict_to_vocabs(onmt_vocabulary(network, vocabulary)))


@torch.no_grad()
def initialise(model: Model, bound: float | None, seed: int) -> None:
    """Uniform within the bound, or else by Glorot's rule. Seeding by name gives a seed's variants the same weights."""
    words = model.encoder.embeddings.word_lut.weight
    for name, parameter in model.named_parameters():
        if bound is None and parameter.dim() == 1:
            parameter.fill_(name.endswith("weight"))  # A layer norm's gain, or a bias.
            continue
        # By its own few rows, a tag feature would start large enough to drown the word it is added to.
        shape = words.shape if name.startswith("encoder.embeddings") else parameter.shape
        limit = bound or math.sqrt(6 / sum(shape))
        generator = torch.Generator().manual_seed(derive_seed(seed, name))  # The CPU's, on any device.
        parameter.copy_(torch.empty(parameter.shape).uniform_(-limit, limit, generator=generator))


def trained_model(network: Network, vocabulary: Vocabulary, weights: Path, device: torch.device) -> Model:
    model = build_model(network, vocabulary)
    load_weights(model, weights)
    return model.to(device).eval()


def save_weights(model: Model, path: Path) -> None:
    safetensors.torch.save_file({name: p.detach().cpu() for name, p in model.named_parameters()}, path)


@torch.no_grad()
def load_weights(model: Model, path: Path) -> None:
    with safetensors.safe_open(path, "pt") as file:
        for name, parameter in model.named_parameters():
            parameter.copy_(file.get_tensor(name))
