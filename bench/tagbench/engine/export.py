"""Writing a model as the checkpoint that `onmt_translate` loads."""

from pathlib import Path

import safetensors.torch
import torch

from tagbench.engine.model import onmt_options, onmt_vocabulary
from tagbench.study.options import ModelOptions
from tagbench.text.vocabulary import Vocabulary


def write_checkpoint(options: ModelOptions, vocabulary: Vocabulary, weights: Path, path: Path) -> None:
    tensors = safetensors.torch.load_file(weights)
    generator = {name: tensors.pop(f"generator.{name}") for name in ("weight", "bias")}
    checkpoint = {
        "model": tensors,
        "generator": generator,
        "vocab": onmt_vocabulary(vocabulary),
        "opt": onmt_options(options),
    }
    torch.save(checkpoint, path)
