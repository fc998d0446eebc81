"""The plan command: what a study would take, and how sure its answer is likely to be."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

import tagbench
from tagbench.cli.display import console, live_progress
from tagbench.cli.studies import open_study
from tagbench.common.progress import duration
from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.widths import remedy
from tagbench.report.wording import counted, series
from tagbench.study.schema import Study
from tagbench.sweep.forecast import Forecast, Width
from tagbench.sweep.speed import Speed, saved_speed
from tagpool.devices import cores, slots
from tagpool.gpus import Gpu, usable_gpus

Row = tuple[str, str]  # A heading, and what it says.


def plan(options: Namespace) -> None:
    """`tagbench plan`: print the work, disk and time that a study would take, and the likely width of its intervals."""
    directory = options.directory
    has_begun = directory is not None and directory.exists()
    hardware = slots(options.workers)
    workers = len(hardware)
    gpus = [gpu for gpu in usable_gpus() if any(slot.uuid == gpu.uuid for slot in hardware)]
    speeds = _saved_speeds(gpus)
    has_demo = has_begun and (directory / "demo").exists()
    with (
        TemporaryDirectory() as scratch,
        open_study(options, directory if has_demo else Path(scratch)) as study,
        live_progress() as progress,
    ):
        if has_begun:
            work = tagbench.remaining(study, directory, progress, workers)
        else:
            work = tagbench.forecast(study, workers=workers)
    is_done = not (work.training_jobs or work.decodes)
    rows = [("Study", _dimensions(study))]
    if is_done:
        rows.append(("Runs", f"none has anything left to train or decode in {directory}"))
    else:
        rows.append(("Runs", f"{work.runs:,} with work left in {directory}" if has_begun else f"{work.runs:,}"))
        rows += _costs(work, workers)
        rows.append(("Time", _time(work, speeds, gpus, options.workers if options.workers else cores())))
    rows += _widths(study, work)
    for heading, text in rows:
        console().print(f"{heading:6} {text}")
    if directory and not has_begun:
        console().print(f"{directory} does not exist, so this is the whole study.")
    if not is_done:
        for note in (*_notes(study, work), *_time_notes(study, speeds, gpus)):
            console().print(note)


def _dimensions(study: Study) -> str:
    """What a study varies, as in `2 pairs, 2 variants, 1 setup, 4 cells, 3 seeds`."""
    counts = {"pair": len(study.pairs), "variant": len(study.variants), "setup": len(study.setups)}
    if study.search == "tpe":
        counts["trial"] = study.trials * len(study.setups)
    else:
        counts["cell"] = len(study.cells)
    counts["seed"] = len(study.seeds)
    return ", ".join(counted(number, noun) for noun, number in counts.items())


def _costs(work: Forecast, workers: int) -> list[Row]:
    end, peak = (f"{size / 1e9:,.2f} GB" for size in (work.disk, work.peak_disk))
    return [
        ("Jobs", f"{work.training_jobs:,} to train, {work.decodes:,} to decode and {work.scores:,} to score"),
        ("Steps", f"{work.steps:,}, in place of {work.steps_unshared:,} without sharing or pruning"),
        ("Disk", f"up to {end} at the end, and {peak} on the way with {counted(workers, 'worker')}"),
    ]


def _saved_speeds(gpus: list[Gpu]) -> list[Speed]:
    """What `doctor` has measured: a speed for each of the GPUs that has one, or without GPUs for a core."""
    speeds = [saved_speed(gpu) for gpu in gpus] if gpus else [saved_speed(None)]
    return [speed for speed in speeds if speed is not None]


def _time(work: Forecast, speeds: list[Speed], gpus: list[Gpu], cpu_cores: int) -> str:
    if not speeds:
        bf16_time = duration(work.core_seconds("bf16") / cpu_cores)
        fp32_time = duration(work.core_seconds("fp32") / cpu_cores)
        return f"about {bf16_time} on {cpu_cores} CPU cores with bf16, or {fp32_time} without"
    basis = f"at the speed that `doctor` measured in {speeds[0].precision}"
    if not gpus:
        return f"about {duration(speeds[0].seconds(work) / cpu_cores)} on {counted(cpu_cores, 'CPU core')}, {basis}"
    seconds = harmonic_mean([speed.seconds(work) for speed in speeds]) / len(speeds)
    return f"about {duration(seconds)} on {counted(len(speeds), 'GPU')} with one run at a time on each, {basis}"


def _time_notes(study: Study, speeds: list[Speed], gpus: list[Gpu]) -> Iterator[str]:
    if not speeds:
        hardware = "GPU" if gpus else "CPU"
        yield f"The time is that of a fast CPU. Run `tagbench doctor` once for an estimate on this {hardware}."
        return
    yield "The time is scaled from a BiLSTM's training steps, and leaves out starting jobs and saving weights."
    if len(speeds) < len(gpus):
        unmeasured = next(gpu.number for gpu in gpus if saved_speed(gpu) is None)
        yield f"It also leaves out GPU {unmeasured}. To measure it: CUDA_VISIBLE_DEVICES={unmeasured} tagbench doctor"
    if study.precision == "fp32" and speeds[0].precision == "bf16":
        yield "This study runs in fp32, and so takes longer."
    if any(cell.train.step == "stock" for cell in study.cells):
        yield "Runs with `step: stock` take longer."


def _widths(study: Study, work: Forecast) -> Iterator[Row]:
    """A row for each width, with the pairs that have it, and what would narrow one that is too wide to be of use."""
    if study.contrasts and not work.widths:
        yield "Width", "one seed gives no verdict: set final_seeds: auto"
    pairs_by_width: dict[Width, list[str]] = {}
    for pair, width in work.widths.items():
        pairs_by_width.setdefault(width, []).append(pair)
    for width, pairs in pairs_by_width.items():
        noise = width.noise
        unit = TITLES[study.metric] if width.is_measured else "BLEU"
        basis = "by the noise measured so far" if width.is_measured else "if the noise is typical and no run stalls"
        text = (
            f"a pooled interval of about ±{noise.margin:.2f} {unit} on {series(pairs)}, "
            f"from {noise.seeds} seeds and {width.sentences:,} test sentences, {basis}."
        )
        if noise.margin > study.margin:
            text += f" {remedy(noise, study.margin, width.sentences)}"
        yield "Width", text


def _notes(study: Study, work: Forecast) -> Iterator[str]:
    if work.retrained_runs:
        yield (
            f"The weights of {counted(work.retrained_runs, 'run')} were removed and are needed again. "
            "The counts have that training in them, and `run` does it only with --retrain."
        )
    pace = ", for workers of one pace" if study.keep_weights == "chosen" else ""
    yield f"Disk counts weights and optimizer states{pace}. Until the data is prepared, the vocabulary is a guess."
    if study.search != "grid":
        yield f"Which cells {study.search} keeps is not known yet, so the counts and the disk are estimates."
    if study.final_seeds == "auto":
        yield f"The counts assume the seeds under Width. The study adds as many as it needs, up to {study.max_seeds}."
