"""Writing a trained model as the files that OpenNMT's `onmt_translate` reads."""

import os
from pathlib import Path

import yaml

from tagbench.common.destinations import write_folder
from tagbench.engine.device import CPU
from tagbench.engine.export import onmt_checkpoint, onmt_config
from tagbench.store.layout import SEGMENTATION
from tagbench.store.protected_files import STUDY_DIRECTORY
from tagbench.study.variants import tag
from tagbench.translation.trained_model import TrainedModel


def onmt_can_segment(model: TrainedModel) -> bool:
    """Whether `onmt_translate` can cut raw text into this model's subwords."""
    source = model.segmentation.source
    return source.words.method == "default" and source.method == "bpe"


def export_model(model: TrainedModel, folder: Path) -> list[Path]:
    """Write the subword models, the checkpoints, and a config for each domain. Gives the paths of the configs."""
    folder = folder.absolute()
    run = model.run
    subword_files = model.segmentation.files
    files = dict(subword_files)
    files[SEGMENTATION] = model.segmentation.model_dump_json().encode()
    files[STUDY_DIRECTORY] = os.fsencode(model.directory)  # So that `segment` can protect the study's files.

    for part in run.models:
        architecture = model.load(part.domain, CPU)
        files[_checkpoint_name(part.domain)] = onmt_checkpoint(architecture)

    bpe_codes = [folder / name for name in subword_files] if onmt_can_segment(model) else []
    configs = []
    for domain in model.domains:
        checkpoint = folder / _checkpoint_name(domain if model.variant.per_domain else None)
        config = onmt_config(checkpoint, bpe_codes, model.variant, tag(domain), run.cell.decode, run.max_length)
        name = f"{domain}.yaml"
        files[name] = yaml.safe_dump(config, allow_unicode=True).encode()
        configs.append(folder / name)
    write_folder(folder, "export", files)
    return configs


def _checkpoint_name(domain: str | None) -> str:
    """The file of one domain's weights, or of the weights that all domains share."""
    return f"model.{domain}.pt" if domain else "model.pt"
