"""What it takes to reproduce the study."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from tagbench.common.progress import duration
from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.document import Block, Listing, Paragraph, Table, counted, series, spaced
from tagbench.report.settings import Settings, as_study_file, options_of, settings_of
from tagbench.store.results import Results
from tagbench.study.cell import show, spelt
from tagbench.study.variants import VARIANTS


def _span(numbers: set[int]) -> str:
    return f"{min(numbers)} to {max(numbers)}" if len(numbers) > 1 else str(*numbers)


def _overview(results: Results) -> Paragraph:
    runs = results.runs
    spent = f"Workers spent {duration(results.seconds)} in this directory, which holds {counted(len(runs), 'run')}."
    if not runs:
        return Paragraph(spent)
    caps = {run.max_length for run in runs}
    beams = {run.cell.decode.beam_size for run in runs}
    return Paragraph(
        f"{spent} Each run is scored at its epoch of lowest validation loss, with a beam of {_span(beams)}. "
        f"The cap on output tokens is {_span(caps)}."
    )


def _fixed_choices(results: Results) -> Iterator[Paragraph]:
    """What no setting states."""
    recipes = [run.recipe for run in results.runs]
    transformers = {recipe.network.options for recipe in recipes if recipe.network.options.is_transformer}
    sentences = []
    if transformers:
        dropouts = sorted({options.for_onmt["attention_dropout"][0] for options in transformers})
        sentences.append(
            "Transformers start from Glorot's uniform initialisation. They have sinusoidal position encodings, "
            f"embeddings as wide as hidden_size, and an attention dropout of {series(map(show, dropouts))}."
        )
    if any(recipe.warmup_steps for recipe in recipes):
        sentences.append(
            "The rate rises linearly to learning_rate over warmup_steps, and then falls with the inverse square root "
            "of the step."
        )
    if sentences:
        yield Paragraph(" ".join(sentences))


def _settings_by_cell(settings: Settings) -> Iterator[Table]:
    names = list(dict.fromkeys(name for options in settings.by_cell.values() for name in options))
    if not names:
        return
    rows = [
        (spaced(cell), *(show(options[name]) if name in options else "" for name in names))
        for cell, options in settings.by_cell.items()
    ]
    caption = "The settings that differ between cells, as they were used. A blank has no bearing on that cell"
    yield Table("settings", caption, ("Cell", *names), rows, folded=len(rows) > 12)


def _further_models(results: Results, settings: Settings) -> Iterator[Table]:
    """The variants that are trained at the matched cell only, and on a schedule of their own."""
    rows = {}
    for run in results.runs:
        variant = VARIANTS[run.variant]
        if variant.is_searched:
            continue
        of_cell = {**settings.shared, **settings.by_cell[run.cell.name]}
        for model in run.models:
            own = {name: value for name, value in options_of(model).items() if value != of_cell.get(name)}
            start = f"the {variant.parent} model" if variant.parent else "random weights"
            changes = spaced(spelt(own)) if own else "nothing"
            rows[run.pair, run.variant, model.domain or "all domains"] = start, f"{model.sentences:,}", changes
    if rows:
        heading = ("Pair", "Variant", "Trained on", "Starts from", "Sentences an epoch", "What else differs")
        caption = "The models that are not trained as the matched cell's are"
        yield Table("further-models", caption, heading, [(*key, *rest) for key, rest in rows.items()])


def _devices(results: Results) -> Table:
    counts: Counter[tuple[str, ...]] = Counter()
    for run in results.everything:
        if machine := run.latest.machine:
            step: str = machine.step
            if share := run.latest.fallback_share(run.recipe.network):
                step = f"fell back to stock in fp32 for {100 * share:.3g}% of the steps"
            versions = ", ".join(f"{package} {version}" for package, version in machine.versions.items())
            counts[machine.device, machine.precision, step, str(machine.threads), versions] += 1
    heading = ("Device", "Precision", "Step", "Threads", "Versions", "Runs")
    return Table("devices", "Where the runs were trained", heading, [(*key, str(n)) for key, n in counts.items()])


def _signatures(results: Results) -> Table:
    signatures = dict.fromkeys(
        (run.pair, TITLES[metric], signature)
        for run in results.runs
        for evaluation in run.evaluations.values()
        for metric, signature in evaluation.scored.signatures.items()
    )
    return Table("signatures", "How the scores were computed", ("Pair", "Metric", "Signature"), list(signatures))


def blocks(results: Results) -> Iterator[Block]:
    yield _overview(results)
    yield from _fixed_choices(results)
    yield _devices(results)
    yield _signatures(results)
    files = [("/".join(Path(path).parts[-2:]), digest) for path, digest in results.data.sources.items()]
    yield Table("sources", "The corpus files", ("File", "SHA-256"), files, folded=True)

    settings = settings_of(results)
    values = as_study_file(results.study, settings)
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Listing("The study, with its settings as they were used, and without those that had no bearing", text)
    yield from _settings_by_cell(settings)
    yield from _further_models(results, settings)
