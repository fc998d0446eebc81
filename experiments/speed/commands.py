"""How long each of the other commands takes, on small and large inputs."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

import tagbench
from speed.made_up import made_up_sweep, spoilt
from speed.processes import measure, table
from speed.quality import trained
from speed.setting import CORPORA, SAMPLE
from tagbench.common.lines import File, as_bytes

STEERING: dict[str, Callable[[Path], object] | None] = {
    "status": tagbench.read_status,
    "logs": None,
    "cancel": tagbench.stop,
    "retry": tagbench.retry,
}


def _best(*command: object, repeats: int = 3) -> float:
    return min(measure(str(command[0]), *command[1:]).seconds for _ in range(repeats))


def _scoring(folder: Path) -> Iterator[tuple[str, str]]:
    news = list(File(CORPORA / "ru-en/WMT-News.ru-en.en").lines())
    for size in (100, 3000):
        reference, *outputs = paths = [folder / f"{name}{size}" for name in ("reference", "a", "b")]
        texts = [news[:size], spoilt(news[:size], 1), spoilt(news[:size], 2)]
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
    made_up_sweep(folder / "large", seeds=3)
    studies = small, folder / "large"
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
        **{name: ("4 runs", [small], lambda d: (d,), call) for name, call in STEERING.items()},
        "report": (
            "4 and 432 runs",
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
