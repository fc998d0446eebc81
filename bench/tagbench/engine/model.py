"""Building, initialising and storing an OpenNMT-py model."""

import copy
import hashlib
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from onmt import opts
from onmt.inputters.inputter import dict_to_vocabs
from onmt.model_builder import build_base_model
from onmt.utils.parse import ArgumentParser

from tagbench.jobs import Network
from tagbench.text.vocabulary import BOS, SPECIALS, Vocabulary

Model = Any  # onmt.models.NMTModel, which has no types


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed of its own for each use, so that no use depends on the draws made before it."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:7])


@cache
def _defaults() -> Namespace:
    parser = ArgumentParser()
    opts.train_opts(parser)
    return Namespace(**{action.dest: action.default for action in parser._actions})


def onmt_options(network: Network) -> Namespace:
    namespace = copy.deepcopy(_defaults())
    vars(namespace).update(network.options.model_dump(), dropout=[network.options.dropout])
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


def build_model(network: Network, vocabulary: Vocabulary) -> Model:
    """A model on the CPU whose weights are still to be initialised or loaded."""
    return build_base_model(onmt_options(network), dict_to_vocabs(onmt_vocabulary(network, vocabulary)))


@torch.no_grad()
def initialise(model: Model, bound: float, seed: int) -> None:
    """OpenNMT's uniform initialisation. Seeding by name gives a seed's variants the same weights."""
    for name, parameter in model.named_parameters():
        parameter.uniform_(-bound, bound, generator=torch.Generator().manual_seed(derive_seed(seed, name)))


def save_weights(model: Model, path: Path) -> None:
    safetensors.torch.save_file({name: p.detach().cpu() for name, p in model.named_parameters()}, path)


@torch.no_grad()
def load_weights(model: Model, path: Path) -> None:
    with safetensors.safe_open(path, "pt") as file:
        for name, parameter in model.named_parameters():
            parameter.copy_(file.get_tensor(name))
