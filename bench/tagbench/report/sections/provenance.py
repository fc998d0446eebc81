"""The section "Reproducing": the settings, devices, versions and files that the results came from."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from tagbench.common.progress import duration
from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.document import Block, Listing, Paragraph, Table
from tagbench.report.lookup import distinct
from tagbench.report.settings import Options, Settings, as_study_file, options_of, settings_of
from tagbench.report.wording import counted, series, spaced
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.cell import show, spelt
from tagbench.study.variants import VARIANTS


def blocks(results: Results) -> Iterator[Block]:
    settings = settings_of(results)
    yield _overview(results)
    yield from _fixed_choices(results)
    yield _devices(results)
    yield _signatures(results)
    yield _corpus_files(results)
    yield _study_file(results, settings)
    yield from _settings_by_cell(settings)
    yield from _further_models(results, settings)


def _overview(results: Results) -> Paragraph:
    """The time spent, and how the runs were decoded."""
    runs = results.runs
    spent = f"Workers spent {duration(results.seconds)} in this directory, which holds {counted(len(runs), 'run')}."
    if not runs:
        return Paragraph(spent)
    caps = {run.max_length for run in runs}
    beams = {run.cell.decode.beam_size for run in runs}
    return Paragraph(
        f"{spent} Each run is scored at its epoch of lowest validation loss, with a beam of {_range_text(beams)}. "
        f"The cap on output tokens is {_range_text(caps)}."
    )


def _range_text(numbers: Collection[int]) -> str:
    """The range of some numbers, such as `1 to 5`, or `5` if they are all the same."""
    lowest, highest = min(numbers), max(numbers)
    return str(lowest) if lowest == highest else f"{lowest} to {highest}"


def _fixed_choices(results: Results) -> Iterator[Paragraph]:
    """Facts about Transformers and schedules that a paper should state, and that no setting of the study shows."""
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
    if any(recipe.linear_schedule for recipe in recipes):
        sentences.append(
            "With decay_method: linear, the rate rises from 0 to learning_rate over the first warmup_share of the "
            "steps, and falls to 0 over the last decay_share."
        )
    if sentences:
        yield Paragraph(" ".join(sentences))


def _devices(results: Results) -> Table:
    """How many runs were trained with each combination of device, precision, step and library versions."""
    counts: Counter[tuple[str, ...]] = Counter()
    for run in results.everything:
        machine = run.latest.machine
        if not machine:
            continue
        step: str = machine.step
        fallback_share = run.latest.fallback_share(run.recipe.network)
        if fallback_share:
            step = f"fell back to stock in fp32 for {100 * fallback_share:.3g}% of the steps"
        versions = ", ".join(f"{package} {version}" for package, version in machine.versions.items())
        counts[machine.device, machine.precision, step, str(machine.threads), versions] += 1
    rows = [(*combination, str(count)) for combination, count in counts.items()]
    heading = ("Device", "Precision", "Step", "Threads", "Versions", "Runs")
    return Table("devices", "Where the runs were trained", heading, rows)


def _signatures(results: Results) -> Table:
    """Each metric's signature: the settings and versions that someone needs to get the same score."""
    rows = []
    for run in results.runs:
        for evaluation in run.evaluations.values():
            for metric, signature in evaluation.scored.signatures.items():
                rows.append((run.pair, TITLES[metric], signature))
    return Table("signatures", "How the scores were computed", ("Pair", "Metric", "Signature"), distinct(rows))


def _corpus_files(results: Results) -> Table:
    """The checksum of each corpus file. Of its path, only the name and the folder that holds it are shown."""
    rows = []
    for path, digest in results.data.sources.items():
        folder_and_name = Path(path).parts[-2:]
        rows.append(("/".join(folder_and_name), digest))
    return Table("sources", "The corpus files", ("File", "SHA-256"), rows, folded=True)


def _study_file(results: Results, settings: Settings) -> Listing:
    values = as_study_file(results.study, settings)
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return Listing("The study, with its settings as they were used, and without those that had no bearing", text)


def _settings_by_cell(settings: Settings) -> Iterator[Table]:
    """A table of the settings that differ between cells, if there are any."""
    names = distinct(name for options in settings.by_cell.values() for name in options)
    if not names:
        return
    rows = []
    for cell, options in settings.by_cell.items():
        values = [show(options[name]) if name in options else "" for name in names]
        rows.append((spaced(cell), *values))
    caption = "The settings that differ between cells, as they were used. A blank has no bearing on that cell"
    yield Table("settings", caption, ("Cell", *names), rows, folded=len(rows) > 12)


def _further_models(results: Results, settings: Settings) -> Iterator[Table]:
    """A table of the variants, such as `finetuned`, that are trained at the matched cell only and in their own way."""
    descriptions = {}  # The seeds of a model share one row.
    for run in results.runs:
        variant = VARIANTS[run.variant]
        if variant.is_searched:
            continue
        cell_options = {**settings.shared, **settings.by_cell[run.cell.name]}
        start = f"the {variant.parent} model" if variant.parent else "random weights"
        for model in run.models:
            trained_on = model.domain if model.domain else "all domains"
            changes = _changed_options(model, cell_options)
            descriptions[run.pair, run.variant, trained_on] = start, f"{model.sentences:,}", changes
    if not descriptions:
        return
    rows = [(*labels, *description) for labels, description in descriptions.items()]
    heading = ("Pair", "Variant", "Trained on", "Starts from", "Sentences an epoch", "What else differs")
    yield Table("further-models", "The models that are not trained as the matched cell's are", heading, rows)


def _changed_options(model: Run, cell_options: Options) -> str:
    """The options in which a model differs from its cell, such as `epochs=3, warmup_steps=0`."""
    changed = {name: value for name, value in options_of(model).items() if value != cell_options.get(name)}
    return spaced(spelt(changed)) if changed else "nothing"
