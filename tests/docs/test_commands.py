"""The manual's commands, run as they are written, on the demo's text and with its studies made small."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from tagbench.cli.arguments import build_parser
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common.lines import as_bytes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = ["model={layers: 1, hidden_size: 8, word_vec_size: 8}", "train.epochs=1", "probes=no", "decode.max_length=9"]
SMALL += ["slice={train: 40, valid: 5, test: 5}"]
SMALL_DEMO = ["pairs=qaa-en", "seeds=1", "final_seeds=1", "grid={learning_rate: 0.01}"]


def blocks(page, language):
    """A page's code blocks, each with whether it can be run here. A comment before a block says why it cannot."""
    found = re.findall(rf"(<!-- needs .*? -->\n)?```{language}\n((?s:.*?))```", page.read_text())
    return [(code, not excuse) for excuse, code in found]


def runnable_blocks(language):
    return [code for page in PAGES for code, can_run in blocks(page, language) if can_run]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_tagbench_command_in_the_manual_is_well_formed(page):
    for code, _ in blocks(page, "sh"):
        for arguments in re.findall(r"(?m)(?:^|bin/)tagbench ([^<#\n]*)", code):
            assert build_parser().parse_args(shlex.split(arguments)).handler


def write_corpora(folder):
    folder.mkdir()
    finance, law, medicine = (list(sentence_pairs(name, "qaa", 200)) for name in ("Finance", "Law", "Medicine"))
    for code, side in zip(("de", "en"), zip(*finance, strict=True), strict=True):
        (folder / f"Finance.de-en.{code}").write_bytes(as_bytes(side))
    unit = '<tu><tuv xml:lang="de"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    (folder / "Law.tmx").write_bytes(
        as_bytes(["<tmx><body>", *(unit.format(*map(escape, p)) for p in law), "</body></tmx>"])
    )
    (folder / "Medicine.tsv").write_bytes(as_bytes(map("\t".join, medicine)))
    references = ["test", "test.A", "test.B"]
    for name in (*references, "new", "new1", "new2", "new3"):
        (folder.parent / f"{name}.en").write_bytes(as_bytes(english for _, english in finance))
    for name in ("base", "base1", "base2", "base3"):
        (folder.parent / f"{name}.en").write_bytes(as_bytes(english for _, english in law))


def test_the_commands_run(tmp_path):
    def flags(settings):
        return shlex.join(f"--set={setting}" for setting in settings)

    write_corpora(tmp_path / "corpora")
    shrinking = f"""tagbench() {{
        case $1 in
            run | plan) command tagbench "$@" {flags(SMALL)};;
            demo) command tagbench "$@" {flags(SMALL + SMALL_DEMO)};;
            *) command tagbench "$@";;
        esac
    }}"""
    script = [shrinking, *runnable_blocks("sh")]
    for code in runnable_blocks("python"):
        small = code.replace('load_study("study.yaml", [', f'load_study("study.yaml", [*{SMALL}, ')
        script.append(f"python -c {shlex.quote(small)}")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-exc", "\n".join(script)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Traceback" not in done.stderr and "\x1b" not in done.stdout + done.stderr
    assert "Finance (200 pairs), Law (" in done.stdout
    assert all(
        (tmp_path / name).stat().st_size for name in ("translated.en", "exported/Law.yaml", "runs/mine/results.csv")
    )
