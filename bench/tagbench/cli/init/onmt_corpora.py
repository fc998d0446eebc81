"""The corpora of an OpenNMT config, as a study's domains."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tagbench.cli.init.domains import Domain
from tagbench.cli.init.onmt_config import OnmtConfig
from tagbench.cli.init.places import place_of
from tagbench.common.errors import UsageError
from tagbench.common.languages import is_language
from tagbench.common.progress import silent
from tagbench.data.corpus import names
from tagbench.data.corpus.sources import locate
from tagbench.study.schema import Split

VALIDATION = "valid"  # The name that OpenNMT reserves for the validation set.
PATH_KEYS = ("path_src", "path_tgt")

Files = tuple[Path, Path]  # The source's and the target's.


def guess_onmt_pair(config: OnmtConfig) -> str:
    """The pair that the first corpus's files end in, as `train.de` and `train.en` do."""
    files = next(iter(_corpora(config).values()))
    _, source = names.split_suffix(files[0].name)
    _, target = names.split_suffix(files[1].name)
    if source != target and is_language(source) and is_language(target) and source != "src":
        return f"{source}-{target}"
    raise UsageError(f"{files[0].name} and {files[1].name} end in no language: say which with --pair, as in de-en")


def onmt_domains(config: OnmtConfig, pair: str) -> tuple[list[Domain], list[str]]:
    """A domain for each training corpus, and notes on what was not taken over."""
    corpora = _corpora(config)
    validation = corpora.pop(VALIDATION, None)
    if not corpora:
        raise UsageError(f"{config.path} has no training corpus under data: name the corpora")
    notes = []
    if validation and len(corpora) > 1:
        validation = None
        notes.append("Its validation set is not divided by domain, so one is cut from each domain.")
    unused = {key for corpus in config.options["data"].values() for key in corpus if key not in PATH_KEYS}
    if unused:
        keys = ", ".join(sorted(unused))
        notes.append(f"The corpora are read as raw text, and each once in an epoch, without their {keys}.")

    domains = []
    for name, files in corpora.items():
        places: dict[Split, Path] = {"train": _place(files, pair)}
        if validation:
            places["valid"] = _place(validation, pair)
        domains.append(Domain(name, places))
    return domains, notes


def _corpora(config: OnmtConfig) -> dict[str, Files]:
    data = config.options.get("data")
    if not isinstance(data, dict) or not data:
        raise UsageError(f"{config.path} lists no corpus under data: name the corpora")
    return {name: _files(config, name, corpus) for name, corpus in data.items()}


def _files(config: OnmtConfig, name: str, corpus: Any) -> Files:
    """A corpus's two files. OpenNMT's paths start from the current folder, and the config's own is tried next."""
    files = []
    for key in PATH_KEYS:
        written = corpus.get(key) if isinstance(corpus, dict) else None
        if not written or not isinstance(written, str):
            raise UsageError(f"{config.path}: data.{name} has no {key}")
        found = [path for path in (Path(written), config.path.parent / written) if path.is_file()]
        if not found:
            raise UsageError(f"{config.path}: data.{name}.{key}: {written} is neither here nor beside the config")
        files.append(Path(os.path.abspath(found[0])))  # noqa: PTH100 - `resolve` would change a link's name.
    return files[0], files[1]


def _place(files: Files, pair: str) -> Path:
    """The place that gives just these two files: their Moses prefix, or else both of them in braces."""
    prefix = place_of(files[0], pair)
    with suppress(UsageError):
        if tuple(file.path for file in locate(str(prefix), pair, silent).files[:2]) == files:
            return prefix
    folder = Path(os.path.commonpath([file.parent for file in files]))
    source, target = (str(file.relative_to(folder)) for file in files)
    if any(character in source + target for character in "{},"):
        raise UsageError(f"{files[0]} and {files[1]} have a comma or a brace in their names: rename them")
    return folder / f"{{{source},{target}}}"
