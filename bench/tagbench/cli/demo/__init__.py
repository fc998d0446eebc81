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


def write_demo(folder: Path) -> Path:
    """Write the corpora and the study file, and give the path of that."""
    files = {"demo.yaml": resources.files(__package__).joinpath("demo.yaml").read_bytes()}
    for domain in DOMAINS:
        for language in SOURCES:
            sides = zip(*sentence_pairs(domain, language, PAIRS_IN_CORPUS), strict=True)
            for suffix, lines in zip((language, "en"), sides, strict=True):
                files[f"{domain}.{language}-en.{suffix}"] = as_bytes(lines)
    write_folder(folder, "demo", files)
    return folder / "demo.yaml"


def demo_study(out: Path | str, overrides: Iterable[str] = ()) -> Study:
    """The demo, with its corpora written to `out/demo`."""
    Layout(out).check_available()
    return load_study(write_demo(Path(out) / "demo"), overrides)
