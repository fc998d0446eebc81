"""From a `Network` to its architecture: the one place that chooses stock or tuned, and that loads a trained model."""

import torch

from tagbench.data.text.vocabulary import Vocabulary
from tagbench.engine.architecture import Architecture
from tagbench.engine.model import build_model, load_weights
from tagbench.engine.recipe import Network
from tagbench.engine.stock import Stock
from tagbench.engine.tuned.multi_head import avoid_cudnn_attention
from tagbench.engine.tuned.recurrent import TunedRecurrent
from tagbench.engine.tuned.transformer import TunedTransformer
from tagpool.blobs import Blobs, Digest


def build_architecture(network: Network, blobs: Blobs, device: torch.device) -> Architecture:
    """The architecture that `network` asks for. Its weights are still to be initialised or loaded."""
    vocabulary = Vocabulary.model_validate_json(blobs.read(network.vocabulary))
    model = build_model(network, vocabulary).to(device)
    if not network.tuned:
        return Stock(network, vocabulary, model, device)
    if network.options.is_transformer:
        if device.type == "cuda":
            avoid_cudnn_attention()
        return TunedTransformer(network, vocabulary, model, device)
    return TunedRecurrent(network, vocabulary, model, device)


def load_architecture(network: Network, weights: Digest, blobs: Blobs, device: torch.device) -> Architecture:
    """A trained model without dropout, ready for beam search, attention maps or export."""
    architecture = build_architecture(network, blobs, device)
    load_weights(architecture.model, blobs.path(weights))
    architecture.model.eval()
    return architecture
