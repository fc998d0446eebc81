"""The init command: writing a first study file, sized for the user's own corpora."""

import json
import os
from collections.abc import Mapping, Sequence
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

# In sentence pairs of one domain.
MIN_CORPUS = 100
MAX_TRAIN = 23_000
MAX_HELD_OUT = 1000

# Of the smallest corpus. Cutting it into shards and removing leaks use up some of the rest.
TRAIN_SHARE = 0.6
HELD_OUT_SHARE = 0.05

SMALL_MODEL = {"subwords": 4000, "layers": 1, "width": 256}
LARGE_MODEL = {"subwords": 16_000, "layers": 2, "width": 500}
MIN_TRAIN_FOR_LARGE_MODEL = 50_000  # Training pairs of all domains together.

MAX_NAME = 36  # Characters. A study allows 40, and a number may be added.


def init(
    corpora: Sequence[Path | str], out: Path | str = "study.yaml", pair: str | None = None, progress: Progress = silent
) -> dict[str, int]:
    """Write a commented study with a domain for each corpus. Gives each domain's usable sentence pairs."""
    out = Path(out)
    paths = [Path(corpus) for corpus in corpora]
    if out.exists():
        raise UsageError(f"{out} is there already: name another file with --out")
    if not pair:
        pair = guess_pair(paths)
    try:
        pair = read_pair(pair)
    except ValueError as error:
        raise UsageError(f"--pair: {error}") from None

    domains = _by_unique_name(find_domains(paths, pair))
    if not domains:
        raise UsageError(f"there is no {pair} corpus in {paths[0]}: name Moses pairs, or {', '.join(KINDS)} files")
    sizes = {name: _count_usable_pairs(domain.places["train"], pair, progress) for name, domain in domains.items()}
    text = _study_text(pair, domains, sizes, out.parent)
    write_file(out, text.encode())
    return sizes


def _by_unique_name(domains: Sequence[Domain]) -> dict[str, Domain]:
    """The domains under names that a study allows. A name that is taken gets a number, as in `Law2`."""
    named = {}
    taken = {POOLED}  # In lower case.
    for domain in domains:
        stem = _allowed_name(domain.name)
        name = stem
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}{number}"
        taken.add(name.lower())
        named[name] = domain
    return named


def _allowed_name(name: str) -> str:
    """The name, shortened, and with `_` for the characters that a domain's name cannot have."""
    if not name:
        return "Domain"
    return regex.sub(r"[^\w-]+|^-", "_", name)[:MAX_NAME]


def _count_usable_pairs(place: Path, pair: str, progress: Progress) -> int:
    """How many pairs of a corpus pass cleaning, counted on the side that has fewer distinct sentences."""
    progress(f"Reading {place}", None)
    corpus = Unescaped(locate(str(place), pair, progress))
    index = build_index(corpus.rows(), Slice(train=1))
    source_keys, target_keys = index.keys.T
    size = min(len(np.unique(source_keys)), len(np.unique(target_keys)))
    if size < MIN_CORPUS:
        raise UsageError(
            f"{place} has {size} usable and distinct {pair} pairs, and a domain needs at least {MIN_CORPUS}"
        )
    return size


def _study_text(pair: str, domains: Mapping[str, Domain], sizes: Mapping[str, int], folder: Path) -> str:
    """The study file for `folder`, with slices that the smallest corpus can fill and a model that suits them."""
    smallest = min(sizes.values())
    train = min(MAX_TRAIN, _to_two_digits(TRAIN_SHARE * smallest))
    held_out = min(MAX_HELD_OUT, _to_two_digits(HELD_OUT_SHARE * smallest))
    model = LARGE_MODEL if train * len(domains) >= MIN_TRAIN_FOR_LARGE_MODEL else SMALL_MODEL

    lines = []
    for name, domain in domains.items():
        lines += _domain_lines(name, domain, sizes[name], folder)
    template = Template(resources.files(__package__).joinpath("starter.yaml").read_text("utf-8"))
    return template.substitute(model, pair=pair, domains="\n".join(lines), train=train, held_out=held_out)


def _to_two_digits(size: float) -> int:
    """The size rounded to two significant digits: 1,234 gives 1,200."""
    return int(float(f"{size:.2g}"))


def _domain_lines(name: str, domain: Domain, size: int, folder: Path) -> list[str]:
    """A domain's lines in the study file, with paths that start from `folder`."""
    comment = f"    # {size:,} usable pairs"
    if len(domain.places) == 1:
        return [f"  {name}: {_quoted_path(domain.places['train'], folder)}{comment}"]
    lines = [f"  {name}:{comment}"]
    for split, place in domain.places.items():
        lines.append(f"    {split}: {_quoted_path(place, folder)}")
    return lines


def _quoted_path(place: Path, folder: Path) -> str:
    """The path from the folder to the place, as a YAML string."""
    return json.dumps(os.path.relpath(place, folder.resolve()), ensure_ascii=False)
