"""Exporting a model for `onmt_translate`: the checkpoint that it loads, and the options to run it with."""

import io
from collections.abc import Sequence
from pathlib import Path

import torch

from tagbench.common.errors import UsageError
from tagbench.data.text.words import ONMT_OPTIONS
from tagbench.engine.architecture import Architecture
from tagbench.engine.model import onmt_options, onmt_vocabulary
from tagbench.study.options import DecodeOptions
from tagbench.study.variants import Variant

# The options of OpenNMT's tokenizer for text that is already cut into subwords.
SEGMENTED = {"mode": "space", "joiner_annotate": True, "no_substitution": True}


def onmt_checkpoint(architecture: Architecture) -> bytes:
    """The content of the `.pt` file of a trained model that is on the CPU."""
    tensors = architecture.model.state_dict()  # The parameters, and buffers such as position encodings.
    generator = {name: tensors.pop(f"generator.{name}") for name in ("weight", "bias")}
    checkpoint = {
        "model": tensors,
        "generator": generator,
        "vocab": onmt_vocabulary(architecture.network, architecture.vocabulary),
        "opt": onmt_options(architecture.network),
    }
    content = io.BytesIO()
    torch.save(checkpoint, content)
    return content.getvalue()


def onmt_config(
    checkpoint: Path, codes: Sequence[Path], variant: Variant, tag: str, decode: DecodeOptions, max_length: int
) -> dict[str, object]:
    """The options with which `onmt_translate` takes one domain's text, and searches as we do.

    With the BPE `codes` of one or both sides it takes raw text, and without them segmented text.
    """
    transforms = ["onmt_tokenize"]
    config: dict[str, object] = {
        "model": str(checkpoint),
        "transforms": transforms,
        "beam_size": decode.beam_size,
        "length_penalty": decode.penalty.name,
        "alpha": decode.penalty.alpha,
        "max_length": max_length,
        "max_length_ratio": 0,
        "ban_unk_token": True,
    }
    for side, codes_index in (("src", 0), ("tgt", -1)):  # A single file of codes serves both sides.
        config[f"{side}_onmttok_kwargs"] = repr(ONMT_OPTIONS if codes else SEGMENTED)
        if codes:
            config[f"{side}_subword_type"] = "bpe"
            config[f"{side}_subword_model"] = str(codes[codes_index])

    if variant.place:  # The tag is a token of the source.
        if not variant.tag_ends:
            raise UsageError(
                "this variant cannot be exported, because onmt_translate adds a tag only at the ends of a source: "
                "use tagbench translate"
            )
        for end in variant.tag_ends:
            transform = "prefix" if end == "first" else "suffix"
            transforms.append(transform)
            config[f"src_{transform}"] = tag
    elif variant.channel == "feature":  # The tag is a feature of every source word.
        if codes:
            transforms.append("inferfeats")  # It copies a word's feature to each of its subwords.
        config["n_src_feats"] = 1
        config["src_feats_defaults"] = tag
    elif variant.channel == "target":  # The translation is made to begin with the tag.
        # OpenNMT also puts an empty token before the source, which the tokenizer drops if it comes afterwards.
        transforms.insert(0, "prefix")
        # The target's tokenizer then has only to join the output, and to leave the tag whole.
        config["tgt_onmttok_kwargs"] = repr(ONMT_OPTIONS | {"mode": "space"} if codes else SEGMENTED)
        config.pop("tgt_subword_type", None)
        config.pop("tgt_subword_model", None)
        config["tgt_prefix"] = tag
        config["tgt_file_prefix"] = True
    return config
