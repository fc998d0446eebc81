"""Writing a model as the checkpoint that `onmt_translate` loads."""

from pathlib import Path

import torch

from tagbench.engine.model import onmt_options, onmt_vocabulary, trained_model
from tagbench.jobs import Network
from tagbench.text.subwords import TOKENIZER_OPTIONS
from tagbench.text.variants import Variant
from tagbench.text.vocabulary import Vocabulary


def write_checkpoint(network: Network, vocabulary: Vocabulary, weights: Path, path: Path) -> None:
    tensors = trained_model(network, vocabulary, weights, torch.device("cpu")).state_dict()  # With its buffers.
    generator = {name: tensors.pop(f"generator.{name}") for name in ("weight", "bias")}
    checkpoint = {
        "model": tensors,
        "generator": generator,
        "vocab": onmt_vocabulary(network, vocabulary),
        "opt": onmt_options(network),
    }
    torch.save(checkpoint, path)


def onmt_config(
    checkpoint: Path, codes: Path, variant: Variant, tag: str, beam_size: int, max_length: int
) -> dict[str, object]:
    """The options with which `onmt_translate` takes raw text of one domain, and searches as we do."""
    transforms = ["onmt_tokenize"]
    config: dict[str, object] = {
        "model": str(checkpoint),
        "transforms": transforms,
        "beam_size": beam_size,
        "max_length": max_length,
        "max_length_ratio": 0,
        "ban_unk_token": True,
    }
    for side in ("src", "tgt"):
        config |= {
            f"{side}_subword_type": "bpe",
            f"{side}_subword_model": str(codes),
            f"{side}_onmttok_kwargs": repr(TOKENIZER_OPTIONS),
        }
    if variant.place:
        transforms.append("prefix" if variant.place([""], tag)[0] else "suffix")
        config[f"src_{transforms[-1]}"] = tag
    elif variant.channel == "feature":
        transforms.append("inferfeats")
        config |= {"n_src_feats": 1, "src_feats_defaults": tag}
    elif variant.channel == "target":
        transforms.append("prefix")
        config |= {"tgt_prefix": tag, "tgt_file_prefix": True}
    return config
