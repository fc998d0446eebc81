"""Building, initialising and storing an OpenNMT-py model."""

import copy
import math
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
from torch.overrides import TorchFunctionMode

from tagbench.data.text.vocabulary import BOS, SPECIALS, Vocabulary
from tagbench.engine.recipe import Network, Recipe
from tagbench.engine.seeds import derive_seed

Model = Any  # onmt.models.NMTModel, which has no types


@cache
def _default_options() -> Namespace:
    """The default of every option of `onmt_train`."""
    parser = ArgumentParser()
    opts.train_opts(parser)
    return Namespace(**{action.dest: action.default for action in parser._actions})


def onmt_options(network: Network) -> Namespace:
    """The options from which OpenNMT builds this network, as `onmt_train` would have parsed them."""
    namespace = copy.deepcopy(_default_options())
    vars(namespace).update(network.options.for_onmt)
    if network.channel == "feature":  # The tag's embedding is added to the word's, so other weights keep their shape.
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


class _SkipInitialisation(TorchFunctionMode):
    """Within this context, torch leaves new parameters uninitialised.

    OpenNMT builds its layers from meta tensors. Initialising or copying those makes torch spend a second on
    importing SymPy.
    """

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if kwargs is None:
            kwargs = {}
        if getattr(function, "__module__", "") == "torch.nn.init":
            return kwargs["tensor"]
        if function is torch.empty_like and args[0].is_meta:
            return torch.empty(args[0].shape, dtype=args[0].dtype, device=kwargs["device"])
        return function(*args, **kwargs)


def build_model(network: Network, vocabulary: Vocabulary) -> Model:
    """A model on the CPU whose weights are still to be initialised or loaded."""
    options = onmt_options(network)
    vocabularies = dict_to_vocabs(onmt_vocabulary(network, vocabulary))
    with _SkipInitialisation():
        return build_base_model(options, vocabularies)


@torch.no_grad()
def initialise(model: Model, recipe: Recipe) -> None:
    """Draw every weight uniformly: within the recipe's bound for it, or for a Transformer by Glorot's rule.

    Each parameter is seeded by its name, so the variants of a seed start alike in all the parameters they share.
    """
    for name, parameter in model.named_parameters():
        bound = _stated_bound(recipe, name)
        if bound is None and parameter.dim() == 1:
            is_layer_norm_gain = name.endswith("weight")  # The other vectors are biases.
            parameter.fill_(1 if is_layer_norm_gain else 0)
            continue
        limit = _glorot_bound(model, name, parameter) if bound is None else bound
        generator = torch.Generator()  # The CPU's, so that all devices start alike.
        generator.manual_seed(derive_seed(recipe.seed, name))
        values = torch.empty(parameter.shape).uniform_(-limit, limit, generator=generator)
        parameter.copy_(values)


def _stated_bound(recipe: Recipe, name: str) -> float | None:
    """The bound that the recipe gives for a parameter, if any. A shared matrix has the name of its first use."""
    if name.startswith("encoder.embeddings") and recipe.src_word_vec_init:
        return recipe.src_word_vec_init
    if name.startswith("decoder.embeddings") and recipe.tgt_word_vec_init:
        return recipe.tgt_word_vec_init
    return None if recipe.network.options.is_transformer else recipe.param_init


def _glorot_bound(model: Model, name: str, parameter: torch.Tensor) -> float:
    """The bound for a matrix by Glorot and Bengio 2010: sqrt(6 / (rows + columns))."""
    shape = parameter.shape
    if name.startswith("encoder.embeddings"):
        # A tag feature's embedding has few rows, so by its own shape it would be far larger than the word's,
        # to which it is added.
        shape = model.encoder.embeddings.word_lut.weight.shape
    return math.sqrt(6 / sum(shape))


def save_weights(model: Model, path: Path) -> None:
    """Write the model's parameters as a safetensors file."""
    tensors = {name: parameter.detach().cpu() for name, parameter in model.named_parameters()}
    safetensors.torch.save_file(tensors, path)


@torch.no_grad()
def load_weights(model: Model, path: Path) -> None:
    """Copy saved weights into the model's parameters, which stay where they are in memory."""
    with safetensors.safe_open(path, "pt") as file:
        for name, parameter in model.named_parameters():
            parameter.copy_(file.get_tensor(name))
