"""`tagbench prepare` at Europarl's size, and beside the subword-nmt commands at the reference study's."""

import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import pyonmttok
import yaml

from speed.processes import Measured, measure, table, together
from speed.setting import CORPORA
from tagbench.common.lines import File, as_bytes

STEMS = {"de": ("Europarl", "JRC-Acquis", "EMEA"), "cs": ("Europarl", "JRC-Acquis", "EMEA")}


def _enlarged(prefix: Path, language: str, name: str, size: int) -> None:
    """Synthetic text of any size: halves of real sentences, joined at random."""
    sides = [File(CORPORA / f"{language}-en/{name}.{language}-en.{suffix}").lines() for suffix in (language, "en")]
    pairs = [[line.split() for line in pair] for pair in zip(*sides, strict=True)]
    for side, suffix in enumerate((language, "en")):
        heads, tails = zip(
            *((" ".join(p[side][: len(p[side]) // 2]), " ".join(p[side][len(p[side]) // 2 :])) for p in pairs),
            strict=True,
        )
        draw = random.Random(0)
        with Path(f"{prefix}.{language}-en.{suffix}").open("w") as file:
            file.writelines(f"{draw.choice(heads)} {draw.choice(tails)}\n" for _ in range(size))


def _prepare(folder: Path, name: str, pairs: list[str], domains: tuple[str, ...], merges: int) -> Measured:
    study = {
        "pairs": pairs,
        "domains": {domain: f"{domain}.{{pair}}" for domain in domains},
        "slice": {"train": 23000, "valid": 1000, "test": 1000},
        "subwords": {"size": merges},
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study))
    return measure("tagbench", "prepare", folder / f"{name}.yaml", "--out", folder / name)


def _with_subword_nmt(data: Path) -> None:
    """Tokenise, learn and apply, from finished slices."""
    tokenizer = pyonmttok.Tokenizer("aggressive")
    for name, pattern in {"train": "train.*.*", "all": "*.*.*"}.items():
        lines = (line for path in sorted(data.glob(pattern)) for line in File(path).lines())
        (data / name).write_bytes(as_bytes(" ".join(tokenizer(line)) for line in lines))
    measure("subword-nmt", "learn-bpe", "-s", 32000, "-i", data / "train", "-o", data / "theirs")
    measure("subword-nmt", "apply-bpe", "-c", data / "theirs", "-i", data / "all", "-o", data / "segmented")


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    folder.mkdir()
    rows = []
    for size in (200_000, 2_000_000):
        _enlarged(folder / f"Large{size}", "de", "Europarl", size)
        took = _prepare(folder, f"large{size}", ["de-en"], (f"Large{size}",), 100)
        rows.append((f"Slicing {size:,} pairs", f"{took.seconds:.1f} s", f"{took.megabytes:,.0f} MB"))

    for language, names in STEMS.items():
        for name in names:
            _enlarged(folder / name, language, name, 35_000)
    first, second = (_prepare(folder, "reference", ["de-en", "cs-en"], STEMS["de"], 32000) for _ in range(2))
    began = time.perf_counter()
    together(lambda language: _with_subword_nmt(folder / f"reference/data/{language}-en"), STEMS)
    theirs = time.perf_counter() - began
    rows += [
        ("The reference study's slices and subwords", f"{first.seconds:.1f} s", f"{first.megabytes:,.0f} MB"),
        ("The same again", f"{second.seconds:.1f} s", f"{second.megabytes:,.0f} MB"),
        (
            "Its subwords alone by subword-nmt, a pair on each core",
            f"{theirs:.1f} s ({theirs / first.seconds:.1f}× ours)",
            "",
        ),
    ]
    yield table(("Work", "Time", "Peak memory"), rows)
    same = [
        path.read_bytes() == path.with_name("theirs").read_bytes() for path in folder.glob("reference/data/*/bpe.codes")
    ]
    yield f"The codes are identical to subword-nmt's for {sum(same)} of {len(same)} pairs."
