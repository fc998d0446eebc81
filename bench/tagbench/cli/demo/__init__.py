"""A small synthetic study that needs no network: a positive control, on which tags must win."""

from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from tagbench.cli.demo.grammar import DOMAINS, SOURCES, sentence_pairs
from tagbench.common.destinations import write_folder
from tagbench.common.lines import as_bytes
from tagbench.store.layout import Layout
from tagbench.study.file import load_study
from tagbench.study.schema import Study

PAIRS_IN_CORPUS = 2500
STUDY_FILE = "demo.yaml"


def write_demo(folder: Path) -> Path:
    """Write the demo's corpora and its study file into a folder, and give the study file's path."""
    files = {STUDY_FILE: resources.files(__package__).joinpath(STUDY_FILE).read_bytes()}
    for domain in DOMAINS:
        for language in SOURCES:
            pairs = list(sentence_pairs(domain, language, PAIRS_IN_CORPUS))
            prefix = f"{domain}.{language}-en"
            files[f"{prefix}.{language}"] = as_bytes(source for source, _ in pairs)
            files[f"{prefix}.en"] = as_bytes(target for _, target in pairs)
    write_folder(folder, "demo", files)
    return folder / STUDY_FILE


def demo_study(out: Path | str, overrides: Iterable[str] = ()) -> Study:
    """The demo study, with its corpora written to `out/demo`."""
    Layout(out).check_available()
    study_file = write_demo(Path(out) / "demo")
    return load_study(study_file, overrides)
