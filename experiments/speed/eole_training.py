"""A Transformer trained by Eole, OpenNMT-py's successor. It is no dependency, and is measured only if installed."""

from importlib.util import find_spec
from pathlib import Path

import yaml

from speed.processes import ON_GPU, measure
from speed.training import Race, second_pass_rate

HAS_EOLE = find_spec("eole") is not None


def eole_rate(race: Race, stock_config: Path) -> float:
    """Target tokens a second, on the text and with the sizes that `onmt_train` was given in `stock_config`."""
    stock = yaml.safe_load(stock_config.read_text())
    same_data = "data", "src_vocab", "tgt_vocab", "src_vocab_size", "tgt_vocab_size", "report_every", "seed"
    same_training = "optim", "learning_rate", "batch_size", "bucket_size", "num_workers", "train_steps", "valid_steps"
    sizes = {name: stock[name] for name in ("layers", "hidden_size", "heads", "transformer_ff")}
    training = {name: stock[name] for name in same_training} | {
        "model_path": str(race.folder / "eole"),
        "label_smoothing": stock["label_smoothing"],
        "dropout": [race.cell.model.dropout],
        "compute_dtype": "bf16" if ON_GPU else "fp32",
        "gpu_ranks": [0] if ON_GPU else [],
    }
    model = {"architecture": "transformer", **sizes, "embeddings": {"word_vec_size": stock["word_vec_size"]}}
    config = race.folder / "eole.yaml"
    config.write_text(
        yaml.safe_dump({name: stock[name] for name in same_data} | {"model": model, "training": training})
    )
    return second_pass_rate(measure("python", "-m", "eole.bin.run.train", "-config", config, threads=1).output)
