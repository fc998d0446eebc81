"""Writing a model as the checkpoint that `onmt_translate` loads."""

import io
from collections.abc import Sequence
from pathlib import Path

import torch

from tagbench.data.text.vocabulary import Vocabulary
from tagbench.data.text.words import ONMT_OPTIONS
from tagbench.engine.model import onmt_options, onmt_vocabulary, trained_model
from tagbench.engine.recipe import Network
from tagbench.study.variants import Variant

SEGMENTED = {"mode": "space", "joiner_annotate": True, "no_substitution": True}


def onmt_checkpoint(network: Network, vocabulary: Vocabulary, weights: Path) -> bytes:
    """The content of the model's `.pt` file."""
    tensors = trained_model(network, vocabulary, weights, torch.device("cpu")).state_dict()  # With its buffers.
    generator = {name: tensors.pop(f"generator.{name}") for name in ("weight", "bias")}
    checkpoint = {
        "model": tensors,
        "generator": generator,
        "vocab": onmt_vocabulary(network, vocabulary),
        "opt": onmt_options(network),
    }
    content = io.BytesIO()
    torch.save(checkpoint, content)
    return content.getvalue()


def onmt_config(
    checkpoint: Path, codes: Sequence[Path], variant: Variant, tag: str, beam_size: int, max_length: int
) -> dict[str, object]:
    """The options with which `onmt_translate` takes one domain's text, and searches as we do.

    With the BPE `codes` of one or both sides it takes raw text, and without them segmented text.
    """
    transforms = ["onmt_tokenize"]
    config: dict[str, object] = {
        "model": str(checkpoint),
        "transforms": transforms,
        "beam_size": beam_size,
        "max_length": max_length,
        "max_length_ratio": 0,
        "ban_unk_token": True,
    }
    for side, number in (("src", 0), ("tgt", -1)):
        config[f"{side}_onmttok_kwargs"] = repr(ONMT_OPTIONS if codes else SEGMENTED)
        if codes:
            config |= {f"{side}_subword_type": "bpe", f"{side}_subword_model": str(codes[number])}
    if variant.place:
        transforms.append("prefix" if variant.is_in_front else "suffix")
        config[f"src_{transforms[-1]}"] = tag
    elif variant.channel == "feature":
        transforms += ["inferfeats"] if codes else []
        config |= {"n_src_feats": 1, "src_feats_defaults": tag}
    elif variant.channel == "target":
        transforms.append("prefix")
        config |= {"tgt_prefix": tag, "tgt_file_prefix": True}
    return config
