"""Writing a first study file, sized for the user's own corpora."""

import itertools
import json
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np
import regex

from tagbench.cli.init.domains import Domain, find_domains
from tagbench.cli.init.places import guess_pair
from tagbench.common.errors import UsageError
from tagbench.common.files import write_file
from tagbench.common.progress import Progress, silent
from tagbench.data.corpus.escapes import Unescaped
from tagbench.data.corpus.index import build_index
from tagbench.data.corpus.sources import KINDS, locate
from tagbench.study.schema import POOLED, Slice, read_pair

MOST_TRAIN, MOST_HELD_OUT, FEWEST = 23_000, 1000, 100  # Sentence pairs of a domain.
TRAIN_SHARE, HELD_OUT_SHARE = 0.6, 0.05  # Shards and leaks use up some of the rest.
LARGE = 50_000  # Training pairs from which the larger model pays.


def _names(domains: Sequence[Domain]) -> list[str]:
    """The domains' names as a study allows them. One that is taken gets a number."""
    names: list[str] = []
    for domain in domains:
        stem = regex.sub(r"[^\w-]+|^-", "_", domain.name)[:36] or "Domain"
        taken = {POOLED, *map(str.lower, names)}
        numbered = (f"{stem}{number}" for number in itertools.count(2))
        names.append(next(name for name in itertools.chain([stem], numbered) if name.lower() not in taken))
    return names


def _distinct_pairs(place: Path, pair: str, progress: Progress) -> int:
    progress(f"Reading {place}", None)
    corpus = Unescaped(locate(str(place), pair, progress))
    keys = build_index(corpus.rows(), Slice(train=1)).keys
    if (size := min(len(np.unique(side)) for side in keys.T)) < FEWEST:
        raise UsageError(f"{place} has {size} usable and distinct {pair} pairs, and a domain needs at least {FEWEST}")
    return size


def _rounded(size: float) -> int:
    return int(float(f"{size:.2g}"))


def _domain_lines(name: str, domain: Domain, size: int, folder: Path) -> list[str]:
    """A domain in the study file, with paths that start from `folder`."""
    paths = {
        split: json.dumps(os.path.relpath(place, folder.resolve()), ensure_ascii=False)
        for split, place in domain.places.items()
    }
    comment = f"    # {size:,} usable pairs"
    if len(paths) == 1:
        return [f"  {name}: {paths['train']}{comment}"]
    return [f"  {name}:{comment}", *(f"    {split}: {path}" for split, path in paths.items())]


def init(
    corpora: Sequence[Path | str], out: Path | str = "study.yaml", pair: str | None = None, progress: Progress = silent
) -> dict[str, int]:
    """Write a commented study with a domain for each corpus. Gives each domain's usable sentence pairs."""
    out, paths = Path(out), [*map(Path, corpora)]
    if out.exists():
        raise UsageError(f"{out} is there already: name another file with --out")
    try:
        pair = read_pair(pair or guess_pair(paths))
    except ValueError as error:
        raise UsageError(f"--pair: {error}") from None
    found = find_domains(paths, pair)
    if not found:
        raise UsageError(f"there is no {pair} corpus in {paths[0]}: name Moses pairs, or {', '.join(KINDS)} files")
    domains = dict(zip(_names(found), found, strict=True))
    sizes = {name: _distinct_pairs(domain.places["train"], pair, progress) for name, domain in domains.items()}
    train = min(MOST_TRAIN, _rounded(TRAIN_SHARE * min(sizes.values())))
    total = train * len(sizes)
    lines = [line for name, domain in domains.items() for line in _domain_lines(name, domain, sizes[name], out.parent)]
    text = Template(resources.files(__package__).joinpath("starter.yaml").read_text("utf-8")).substitute(
        pair=pair,
        domains="\n".join(lines),
        train=train,
        held_out=min(MOST_HELD_OUT, _rounded(HELD_OUT_SHARE * min(sizes.values()))),
        subwords=16_000 if total >= LARGE else 4000,
        layers=2 if total >= LARGE else 1,
        width=500 if total >= LARGE else 256,
    )
    write_file(out, text.encode())
    return sizes
