"""The init command: writing a first study file, sized for the user's own corpora."""

import json
import os
import textwrap
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np
import regex

from tagbench.cli.init.domains import Domain, find_domains
from tagbench.cli.init.onmt_config import OnmtConfig, read_onmt_config
from tagbench.cli.init.onmt_corpora import guess_onmt_pair, onmt_domains
from tagbench.cli.init.onmt_recipe import onmt_recipe
from tagbench.cli.init.places import guess_pair
from tagbench.cli.init.recipe import keep_weights_text, recipe_text, subword_size
from tagbench.cli.init.sizes import Sizes, sizes_of
from tagbench.common.errors import UsageError
from tagbench.common.files import write_file
from tagbench.common.progress import Progress, silent
from tagbench.data.corpus.escapes import Unescaped
from tagbench.data.corpus.index import build_index
from tagbench.data.corpus.sources import KINDS, locate
from tagbench.study.schema import POOLED, Slice, read_pair

MIN_CORPUS = 100  # Sentence pairs of one domain.
MAX_NAME = 36  # Characters. A study allows 40, and a number may be added.


class Written(NamedTuple):
    """What there is to tell about a new study file."""

    sizes: dict[str, int]  # Each domain's usable sentence pairs.
    notes: list[str]  # How it differs from the OpenNMT config that it was made from.


def init(
    corpora: Sequence[Path | str],
    out: Path | str = "study.yaml",
    pair: str | None = None,
    progress: Progress = silent,
    *,
    from_onmt: Path | str | None = None,
) -> dict[str, int]:
    """Write a commented study with a domain for each corpus. Gives each domain's usable sentence pairs.

    With `from_onmt`, the model and the training are those of that config, and so are the corpora if none is named.
    """
    config = read_onmt_config(Path(from_onmt)) if from_onmt else None
    return write_study([Path(corpus) for corpus in corpora], Path(out), pair, config, progress).sizes


def write_study(
    paths: Sequence[Path], out: Path, pair: str | None, config: OnmtConfig | None, progress: Progress
) -> Written:
    """The work of `init`."""
    if out.exists():
        raise UsageError(f"{out} is there already: name another file with --out")
    notes: list[str] = []
    if config and not paths:
        pair = _checked_pair(pair or guess_onmt_pair(config))
        found, notes = onmt_domains(config, pair)
    else:
        paths = paths or [Path()]
        pair = _checked_pair(pair or guess_pair(paths))
        found = find_domains(paths, pair)
        if not found:
            raise UsageError(f"there is no {pair} corpus in {paths[0]}: name Moses pairs, or {', '.join(KINDS)} files")

    domains = _by_unique_name(found)
    usable = {name: _count_usable_pairs(domain.places["train"], pair, progress) for name, domain in domains.items()}
    sizes = {name: sizes_of(domain, usable[name]) for name, domain in domains.items()}
    pairs = sum(each.train for each in sizes.values())
    recipe = recipe_text(pairs)
    if config:
        recipe, differences = onmt_recipe(config, pairs)
        notes += differences

    lines = [line for name, domain in domains.items() for line in _domain_lines(name, domain, usable[name], out.parent)]
    text = Template(resources.files(__package__).joinpath("starter.yaml").read_text("utf-8")).substitute(
        {key: _size_text(sizes, key) for key in ("valid", "test", "reserve")},
        notes=_comment(notes),
        pair=pair,
        domains="\n".join(lines),
        subwords=subword_size(pairs),
        recipe=recipe,
        keep_weights=keep_weights_text(recipe, pairs),
    )
    write_file(out, text.encode())
    return Written(usable, notes)


def _checked_pair(pair: str) -> str:
    try:
        return read_pair(pair)
    except ValueError as error:
        raise UsageError(f"--pair: {error}") from None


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


def _size_text(sizes: Mapping[str, Sizes], key: str) -> str:
    """One of the sizes as a study writes it: a number if all domains have the same, and otherwise one for each."""
    by_domain = {name: getattr(each, key) for name, each in sizes.items()}
    if len(set(by_domain.values())) == 1:
        return str(max(by_domain.values()))
    return "{" + ", ".join(f"{name}: {size}" for name, size in by_domain.items()) + "}"


def _comment(notes: Sequence[str]) -> str:
    """The notes as a paragraph of YAML comments."""
    if not notes:
        return ""
    lines = ["#", "# It differs from the OpenNMT config that it was made from:"]
    for note in notes:
        lines += textwrap.wrap(" ".join(note.split()), 118, initial_indent="# - ", subsequent_indent="#   ")
    return "\n".join(lines) + "\n"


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
