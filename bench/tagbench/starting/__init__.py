"""Writing a first study file, sized for the user's own corpora."""

import itertools
import json
import os
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np
import regex

from tagbench.corpus.index import build_index
from tagbench.corpus.sources import DOCUMENT_SUFFIXES, PACKED_KINDS, kind_of, locate
from tagbench.errors import UsageError
from tagbench.progress import Progress, silent
from tagbench.study.schema import POOLED, Slice, languages, read_pair

MOST_TRAIN, MOST_HELD_OUT, FEWEST = 23_000, 1000, 100  # Sentence pairs of a domain.
TRAIN_SHARE, HELD_OUT_SHARE = 0.6, 0.05  # Shards and leaks use up some of the rest.
LARGE = 50_000  # Training pairs from which the larger model pays.

_PAIR = re.compile(r"(?<=\.)[a-z]{2,3}-[a-z]{2,3}(?=\.|$)")


def _guess_pair(paths: Sequence[Path]) -> str:
    names = [path.name for given in paths for path in (given.iterdir() if given.is_dir() else [given])]
    found: set[str] = {match for name in names for match in _PAIR.findall(name)}
    if len(found) != 1:
        raise UsageError(f"say which languages with --pair, as in --pair {min(found, default='de-en')}")
    return found.pop()


def _is_foreign(name: str, pair: str) -> bool:
    """Hidden, or named for another pair."""
    named = _PAIR.search(name)
    return name.startswith(".") or bool(named and set(languages(named[0])) != set(languages(pair)))


def _places(paths: Sequence[Path], pair: str) -> list[Path]:
    """A folder stands for the corpora in it, and either file of a Moses pair for both."""
    sides, places = {f".{code}" for code in languages(pair)}, []
    for given in paths:
        for path in sorted(given.iterdir()) if given.is_dir() else [given]:
            plain = path.with_name(path.name.removesuffix(".gz"))
            has_both = all(
                any(Path(f"{plain.parent / plain.stem}{side}{end}").is_file() for end in ("", ".gz")) for side in sides
            )
            if plain.suffix[1:] in (*languages(pair), *DOCUMENT_SUFFIXES) and (has_both or path == given):
                places.append(plain.with_suffix(""))
            elif path == given or (kind_of(path) in PACKED_KINDS and not _is_foreign(path.name, pair)):
                places.append(path)
    return list(dict.fromkeys(places))


def _names(places: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for place in places:
        stem = regex.sub(r"[^\w-]+|^-", "_", place.name.partition(".")[0])[:36] or "Domain"
        taken = {POOLED, *map(str.lower, names)}
        numbered = (f"{stem}{number}" for number in itertools.count(2))
        names.append(next(name for name in itertools.chain([stem], numbered) if name.lower() not in taken))
    return names


def _distinct_pairs(place: Path, pair: str, progress: Progress) -> int:
    progress(f"Reading {place}", None)
    keys = build_index(locate(str(place), pair, progress).rows(), Slice(train=1)).keys
    if (size := min(len(np.unique(side)) for side in keys.T)) < FEWEST:
        raise UsageError(f"{place} has {size} usable and distinct {pair} pairs, and a domain needs at least {FEWEST}")
    return size


def _rounded(size: float) -> int:
    return int(float(f"{size:.2g}"))


def init(
    corpora: Sequence[Path | str], out: Path | str = "study.yaml", pair: str | None = None, progress: Progress = silent
) -> dict[str, int]:
    """Write a commented study with a domain for each corpus. Gives each domain's usable sentence pairs."""
    out, paths = Path(out), [*map(Path, corpora)]
    if out.exists():
        raise UsageError(f"{out} is there already: name another file with --out")
    try:
        pair = read_pair(pair or _guess_pair(paths))
    except ValueError as error:
        raise UsageError(f"--pair: {error}") from None
    if not (places := _places(paths, pair)):
        raise UsageError(f"there is no {pair} corpus in {paths[0]}: name .tmx, .tsv or .zip files, or Moses pairs")
    named = dict(zip(_names(places), places, strict=True))
    sizes = {name: _distinct_pairs(place, pair, progress) for name, place in named.items()}
    train = min(MOST_TRAIN, _rounded(TRAIN_SHARE * min(sizes.values())))
    total = train * len(sizes)
    quoted = (json.dumps(os.path.relpath(place, out.parent.resolve()), ensure_ascii=False) for place in places)
    lines = (f"  {name}: {path}    # {sizes[name]:,} usable pairs" for name, path in zip(named, quoted, strict=True))
    text = Template(resources.files(__package__).joinpath("starter.yaml").read_text("utf-8")).substitute(
        pair=pair,
        domains="\n".join(lines),
        train=train,
        held_out=min(MOST_HELD_OUT, _rounded(HELD_OUT_SHARE * min(sizes.values()))),
        subwords=16_000 if total >= LARGE else 4000,
        layers=2 if total >= LARGE else 1,
        width=500 if total >= LARGE else 256,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, "utf-8")
    return sizes
