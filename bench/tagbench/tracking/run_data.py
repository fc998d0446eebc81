"""What MLflow shows of a run: its parameters, tags and metrics."""

import re
import time
from collections.abc import Iterator, Mapping

from mlflow.entities import Metric

from tagbench.engine.checkpoint import Epoch
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import AXES, SECTIONS, UNSET, show
from tagbench.study.schema import POOLED


def metric_suffix(domain: str) -> str:
    """What follows a score's name, as in `test_bleu/EMEA`. No two domains have the same.

    A character that MLflow refuses stands between colons, which no domain's name has: `a+b` is `a:plus:b`.
    """
    if domain == POOLED:
        return ""
    names = {"+": "plus", ".": "dot"}
    return "/" + re.sub(r"\.(?=\.|$)|[^\w.-]", lambda found: f":{names.get(found[0], ord(found[0]))}:", domain)


# The options that release 0.1.0 did not have.
LATER_OPTIONS = {
    *("share_decoder_embeddings", "share_embeddings", "src_word_vec_init", "tgt_word_vec_init"),
    *("early_stopping", "average_checkpoints", "batch_type", "accum_count", "normalization", "adam_beta2"),
    *("decay_method", "length_penalty", "alpha"),
}


def run_params(run: Run) -> dict[str, str]:
    """The run's options, with the value that was used in place of each `auto`."""
    used = run.recipe.model_dump(include={"warmup_steps", "label_smoothing"}) | run.recipe.network.options.model_dump()
    options = dict(run.cell.options)
    for name in UNSET.keys() & options.keys() & used.keys():
        options[name] = 0 if used[name] is None else used[name]
    options.update(pair=run.pair, variant=run.variant, seed=run.seed, domain=run.domain or POOLED)
    return {name: show(value, name) for name, value in options.items()}


def identifying_params(run: Run) -> dict[str, str]:
    """The params by which a run's copy in MLflow is found again.

    A later option is among them only if it is set, so that a run which was logged before there was such an option
    keeps its copy.
    """
    params = run_params(run)
    for name in LATER_OPTIONS & params.keys():
        section, option = AXES[name]
        if run.cell.options[name] == SECTIONS[section].model_fields[option].default:
            del params[name]
    return params


def run_tags(run: Run, results: Results) -> dict[str, str]:
    """What a user may filter on beside the options, and where and how the run was computed."""
    choice = results.choices.get(run.pair)
    is_chosen = choice is not None and choice.matched.name == run.cell.name
    tags = {"mlflow.runName": run.name, "status": run.status, "cell": run.cell.name, "chosen": str(is_chosen).lower()}
    if machine := run.latest.machine:
        tags |= {name: str(value) for name, value in machine if name != "versions"}
        tags |= {f"version.{package}": version for package, version in machine.versions.items()}
    if "valid" in run.evaluations:
        tags |= {f"signature.{name}": text for name, text in run.evaluations["valid"].scored.signatures.items()}
    return tags


def run_metrics(run: Run, logged_epochs: int, shown: Mapping[str, float]) -> Iterator[Metric]:
    """The curves after the epochs that are logged, and the scores that differ from those that MLflow has `shown`.

    A point that is sent twice is stored once, since it carries the time of its epoch and not of its sending. A
    score that replaces another, as on a larger test set, carries the present time: MLflow shows the latest.
    """
    curve = run.latest.curve
    for epoch, point in enumerate(curve[logged_epochs:], logged_epochs + 1):
        for name, value in _epoch_metrics(point).items():
            yield Metric(name, value, milliseconds(point.time), epoch)
    for name, value in _final_metrics(run).items():
        if name not in shown:
            yield Metric(name, value, milliseconds(end_time(run)), len(curve))
        elif shown[name] != value:
            yield Metric(name, value, milliseconds(time.time()), len(curve))


def end_time(run: Run) -> float:
    """When the run's last epoch ended, or now if it has had none."""
    return max((model.latest.curve[-1].time for model in run.models if model.latest.curve), default=time.time())


def milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _epoch_metrics(point: Epoch) -> dict[str, float]:
    metrics = {"learning_rate": point.rate, "tokens_per_second": point.train.tokens / point.train.seconds}
    for name, tally in (("train", point.train), ("valid", point.valid)):
        metrics |= {f"{name}_loss": tally.loss, f"{name}_perplexity": tally.perplexity}
        metrics[f"{name}_accuracy"] = tally.accuracy
    return metrics


def _final_metrics(run: Run) -> dict[str, float]:
    metrics: dict[str, float] = {}
    if run.status == "finished" and run.checkpoint.best_epoch:
        metrics["best_epoch"] = run.checkpoint.best_epoch
    if run.reverse:
        metrics["reverse_test_bleu"] = run.reverse.scores[POOLED]["bleu"]
    for split, evaluation in run.evaluations.items():
        metrics[f"{split}_capped"] = evaluation.capped
        for domain, scores in evaluation.scored.scores.items():
            metrics |= {f"{split}_{metric}{metric_suffix(domain)}": score for metric, score in scores.items()}
    return metrics
