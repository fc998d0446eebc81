"""Stock `onmt_train` and `onmt_translate`, given the data and options of a tagbench run."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import yaml

from speed.processes import ON_GPU, WARM_UP_LINES, Measured, measure
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.encoding import Encoding
from tagbench.data.examples import Examples
from tagbench.data.prepared import PairData
from tagbench.data.text.marks import join
from tagbench.data.text.vocabulary import SPECIALS, Vocabulary
from tagbench.evaluation.scorer import Scorer
from tagbench.study.cell import Cell
from tagbench.study.schema import Split
from tagpool.blobs import Blobs


@dataclass(frozen=True)
class Stock:
    folder: Path
    data: PairData
    blobs: Blobs
    variant: str = "clean"
    dtype: str = "fp32"  # Of training. fp16 takes a GPU.
    variables: Mapping[str, str] = field(default_factory=dict)  # For its environment.

    @property
    def _encoding(self) -> Encoding:
        (only,) = self.data.encodings.values()
        return only

    def text(self, split: Split) -> dict[str, str]:
        return self._paths(self._encoding.corpora[self.variant][split].text)

    def _paths(self, text: Examples) -> dict[str, str]:
        return {"path_src": str(self.blobs.path(text.source)), "path_tgt": str(self.blobs.path(text.target))}

    def train(self, cell: Cell, seed: int, threads: int, only: Examples | None = None) -> Measured:
        """Train for the same updates as tagbench would, reporting after each epoch.

        With `only`, that is the training text, and there is no validation.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        vocabulary = Vocabulary.model_validate_json(self.blobs.read(self._encoding.vocabulary))
        for side, tokens in vocabulary:
            (self.folder / f"{side}.vocab").write_bytes(as_bytes(tokens[len(SPECIALS) :]))
        text = only or self._encoding.corpora[self.variant]["train"].text
        size, validate = self.blobs.read(text.source).count(b"\n"), not only
        train = cell.train.effective(cell.model, size)
        epoch = math.ceil(size / train.batch_size)
        steps = epoch * train.epochs
        config = cell.model.for_onmt | {
            "data": {"corpus": self._paths(text)} | ({"valid": self.text("valid")} if validate else {}),
            "src_vocab": str(self.folder / "source.vocab"),
            "tgt_vocab": str(self.folder / "target.vocab"),
            "src_vocab_size": len(vocabulary.source),
            "tgt_vocab_size": len(vocabulary.target),
            "vocab_size_multiple": 1,
            "save_model": str(self.folder / "model"),
            "seed": seed,
            "optim": train.optim,
            "learning_rate": train.rates[0],
            "start_decay_steps": epoch * (train.decay_start or train.epochs) + 1,
            "decay_steps": epoch * train.decay_epochs,
            "batch_size": train.batch_size,
            "label_smoothing": train.label_smoothing or 0,
            "train_steps": steps,
            "valid_steps": epoch if validate else steps + 1,
            "report_every": epoch,
            "save_checkpoint_steps": steps,
            # Its default bucket would hold many copies of a small corpus, and batch them together.
            "bucket_size": size,
            "num_workers": 0,  # Loader processes only take cores and memory from training here.
        }
        if ON_GPU:  # There a loader process prepares the next batches meanwhile.
            config |= {"gpu_ranks": [0], "model_dtype": self.dtype, "num_workers": 1}
            config["self_attn_type"] = "scaled-dot-flash"  # Its default, which has fused kernels there.
        if train.early_stopping:
            config |= {"early_stopping": train.early_stopping, "early_stopping_criteria": ["ppl"]}
        if cell.model.is_transformer:
            config |= {"param_init": 0, "param_init_glorot": True}
        if train.warmup_steps:  # Noam's schedule takes its rate as a factor, where ours takes the peak.
            factor = train.rates[0] * math.sqrt(train.warmup_steps * cell.model.hidden_size)
            config |= {"decay_method": "noam", "warmup_steps": train.warmup_steps, "learning_rate": factor}
        (self.folder / "train.yaml").write_text(yaml.safe_dump(config))
        return measure("onmt_train", "-config", self.folder / "train.yaml", threads=threads, **self.variables)

    def translate(self, model: Path, source: Path | str, max_length: int, threads: int) -> float:
        """The seconds of beam-5 decoding into `output` in the folder. On a GPU they are fp16's if that is faster."""
        self.folder.mkdir(parents=True, exist_ok=True)
        warm_up = self.folder / "warm-up"
        warm_up.write_bytes(as_bytes(as_lines(Path(source).read_bytes())[:WARM_UP_LINES]))

        def seconds(*options: object) -> float:
            run = measure(
                *("python", "-m", "speed.onmt_translating", warm_up),
                *("-model", model, "-src", source, "-output", self.folder / "output", "-report_time"),
                *("-beam_size", 5, "-ban_unk_token", "-max_length", max_length, "-max_length_ratio", 0, *options),
                threads=threads,
                TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1",
                **self.variables,
            )
            return float(re.findall(r"Total translation time \(s\): (\S+)", run.output)[-1])

        if not ON_GPU:  # On both, a batch has as many sentences as tagbench's.
            return seconds("-batch_size", 64)
        return min(seconds("-batch_size", 320, "-gpu", 0, "-precision", precision) for precision in ("fp16", "fp32"))


def bleu_and_chrf(outputs: Sequence[str], references: Sequence[str]) -> tuple[float, float]:
    """The scores of lines of subwords against English references."""
    scorer = Scorer(references, "en", ("bleu", "chrf"))
    scores = scorer.scores(scorer.statistics([join(line.split(" ")) for line in outputs]))
    return scores["bleu"], scores["chrf"]


class Validation(NamedTuple):
    perplexity: float
    time: float  # When it ended, in Unix time.


def validations(log: str) -> list[Validation]:
    """Those in the output of `onmt_train`."""
    lines = re.findall(r"\[(.*) INFO\] Validation perplexity: (\S+)", log)
    return [Validation(float(perplexity), datetime.fromisoformat(moment).timestamp()) for moment, perplexity in lines]
