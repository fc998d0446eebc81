"""How long each of the other commands takes, on small and large inputs."""

import itertools
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.numpy
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

import tagbench
from speed.processes import measure, table
from speed.quality import trained
from speed.setting import CORPORA, SAMPLE, sample
from tagbench.common.lines import File, as_bytes, as_lines
from tagbench.common.values import Frozen
from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.evaluation.scorer import Scorer
from tagbench.jobs.decode import Decode, Decoded
from tagbench.jobs.registry import KINDS
from tagbench.jobs.score import Score, Scored
from tagbench.jobs.train import Train
from tagbench.store.layout import Layout
from tagbench.store.manifest import read_manifest
from tagbench.store.results import Journal, Results, results_of
from tagpool.blobs import Blobs
from tagpool.ledger import Ledger

STEERING: dict[str, Callable[[Path], object] | None] = {
    "status": tagbench.read_status,
    "logs": None,
    "cancel": tagbench.stop,
    "retry": tagbench.retry,
}


def _best(*command: object, repeats: int = 3) -> float:
    return min(measure(str(command[0]), *command[1:]).seconds for _ in range(repeats))


def _spoilt(lines: list[str], seed: int) -> list[str]:
    draw = random.Random(seed)
    return [
        " ".join(word if draw.random() > 0.3 else draw.choice(words) for word in words)
        for words in map(str.split, lines)
    ]


def _made_up_study(folder: Path) -> Results:
    """The reference grid's 432 runs on the sample's text, with made-up results: only their size matters."""
    grid = "grid={optim: [sgd, adam, adadelta], learning_rate: [1, 0.1, 0.01, 0.001], decay_start: [off, 5, 10]}"
    tagbench.prepare(
        sample(
            grid, "train.epochs=18", "seeds=[1, 2, 3]", "probes=false", "slice={train: 2000, valid: 1000, test: 1000}"
        ),
        folder,
    )
    layout, blobs, draw = Layout(folder), Blobs(Layout(folder).blobs), random.Random(0)
    texts: dict[str, tuple[str, str]] = {}

    def result(spec: object) -> Frozen:
        if isinstance(spec, Train):
            tallies = [
                Tally(nats=draw.uniform(2, 6), correct=draw.randrange(99), tokens=100, seconds=1) for _ in spec.rates
            ]
            curve = tuple(Epoch(step=n, rate=1, train=tally, valid=tally, time=0) for n, tally in enumerate(tallies))
            weights = blobs.write(spec.id.encode())
            return Checkpoint(curve=curve, best=weights, state=State(weights=weights, optimizer=weights))
        if isinstance(spec, Decode):
            references = next(iter(manifest.data.pairs.values())).pooled["test"].target
            return Decoded(text=made(references)[0], capped=0)
        assert isinstance(spec, Score)
        scores = {name: dict.fromkeys(spec.metrics, draw.uniform(0, 30)) for name in (*dict(spec.domains), "all")}
        return Scored(scores=scores, novel=scores, signatures={}, statistics=made(spec.references)[1])

    def made(references: str) -> tuple[str, str]:
        if references not in texts:
            lines = as_lines(blobs.read(references))
            tables = Scorer(lines, "en").statistics(output := _spoilt(lines, 0))
            texts[references] = (
                blobs.write(as_bytes(output)),
                blobs.write(safetensors.numpy.save(tables | {"ter": tables["rouge1"]})),
            )
        return texts[references]

    manifest = read_manifest(layout)
    with closing(Ledger(layout.ledger)) as ledger:
        journal = Journal(ledger, blobs.__contains__)
        while (results := results_of(layout, manifest, journal)).plan.jobs:
            for job in results.plan.jobs:
                ledger.finish(job, result(KINDS[job.kind].model_validate(job.payload)).model_dump(mode="json"), 0)
    return results


def _scoring(folder: Path) -> Iterator[tuple[str, str]]:
    news = list(File(CORPORA / "ru-en/WMT-News.ru-en.en").lines())
    for size in (100, 3000):
        reference, *outputs = paths = [folder / f"{name}{size}" for name in ("reference", "a", "b")]
        texts = [news[:size], _spoilt(news[:size], 1), _spoilt(news[:size], 2)]
        for path, lines in zip(paths, texts, strict=True):
            path.write_bytes(as_bytes(lines))
        ours = _best(
            "tagbench", "score", "--ref", reference, "--hyp", outputs[0], "--lang", "en", "--metrics", "bleu", "chrf"
        )
        theirs = _best("sacrebleu", reference, "-i", outputs[0], "-m", "bleu", "chrf")
        yield f"`score`, BLEU and chrF, {size:,} lines", f"{ours:.2f} s (`sacrebleu`: {theirs:.2f} s)"

    began = time.perf_counter()
    tagbench.score(reference, outputs, "en", metrics=["bleu"], resamples=10_000)
    middle = time.perf_counter()
    PairedTest(
        [("a", texts[1]), ("b", texts[2])], {"BLEU": BLEU(references=[texts[0]])}, None, "bs", n_samples=10_000
    )()
    ours, theirs = middle - began, time.perf_counter() - middle
    yield (
        "10,000 paired resamples of 3,000 lines, from text",
        f"{ours:.2f} s (sacreBLEU: {theirs:.1f} s, {theirs / ours:.0f}×)",
    )


def _seconds(call: Callable[[], object]) -> float:
    """The second time, when its libraries are loaded."""
    call()
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    small = trained(folder).layout.root
    studies = small, _made_up_study(folder / "large").layout.root
    texts = [list(File(CORPORA / "de-en/EMEA.de-en.de").lines())[:size] for size in (1, 2000)]
    inputs = [folder / f"input{len(lines)}" for lines in texts]
    for path, lines in zip(inputs, texts, strict=True):
        path.write_bytes(as_bytes(lines))
    corpora, files = [[CORPORA / "de-en/SAO-Audit.de-en"], [CORPORA / "de-en"]], [SAMPLE, "opus"]
    translator, fresh = tagbench.Translator(small), (folder / f"{number}.yaml" for number in itertools.count())
    translator.export(exported := folder / "export")

    # A row has its sizes, and for each size a command and what does the same in Python.
    rows: dict[str, tuple[str, list[Any], Callable[[Any], tuple[object, ...]], Callable[[Any], object] | None]] = {
        "--help": ("", [None], lambda _: (), None),
        "init": (
            "2,510 and 53,420 pairs",
            corpora,
            lambda c: (*c, "--out", next(fresh)),
            lambda c: tagbench.init(c, next(fresh)),
        ),
        "plan": ("the sample and `opus`", files, lambda s: (s,), lambda s: tagbench.forecast(tagbench.load_study(s))),
        **{name: ("3 runs", [small], lambda d: (d,), call) for name, call in STEERING.items()},
        "report": (
            "3 and 432 runs",
            [*studies],
            lambda d: (d,),
            lambda d: tagbench.write_report(tagbench.load_results(d)),
        ),
        "translate": (
            "1 and 2,000 lines",
            inputs,
            lambda p: (small, "--input", p),
            lambda p: translator.translate(File(p).lines()),
        ),
        "segment": ("1 and 2,000 lines", inputs, lambda p: (exported, "--input", p), None),
        "export": ("1 × 256", [small], lambda d: (d, "--out", exported), lambda _: translator.export(exported)),
    }
    yield table(
        ("Command", "Input", "As a command", "In Python, once loaded"),
        [
            (
                f"`{name}`",
                sizes,
                ", ".join(
                    f"{min(measure('tagbench', name, *arguments(case)).seconds for _ in range(2)):.2f} s"
                    for case in cases
                ),
                ", ".join(f"{_seconds(partial(call, case)):.2f} s" for case in cases) if call else "",
            )
            for name, (sizes, cases, arguments, call) in rows.items()
        ],
    )
    yield table(("Scoring", "Time"), list(_scoring(folder)))
