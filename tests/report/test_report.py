import copy
import csv
import io
import json
import os
import re
import shutil
import subprocess

import lxml.html
import pytest
from markdown_it import MarkdownIt

import tagbench
from support import lines, tagbench_command
from tagbench.report.caveats import stalled
from tagbench.report.document import Document, Example, Examples, Paragraph, Section, Table
from tagbench.report.formats.files import render

HOSTILE = [
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "@ECB@",
    "-2+cmd|x",
    r"50% & $x_1^2$ \input{x} #~",
    "*a* `b` [c](d) _e_ &amp;",
    "[x]",
]


@pytest.fixture
def hostile():
    table = Table("t", HOSTILE[0], ("Text", "Effect"), [(text, "-1.25") for text in HOSTILE])
    examples = Examples("c", [Example("e", {"source": [(text, True) for text in HOSTILE]})])
    return render(Document(HOSTILE[0], [Section("s", [table, examples, *map(Paragraph, HOSTILE)])]))


@pytest.mark.parametrize("name", ["index.html", "report.md"])
def test_text_stays_text_in_html_and_markdown(hostile, name):
    text = hostile[name].decode()
    page = lxml.html.fromstring(MarkdownIt().enable("table").render(text) if name.endswith(".md") else text)
    assert [cell.text_content() for cell in page.xpath("//td[1]")] == HOSTILE
    assert [marked.text_content() for marked in page.xpath("//mark | //strong")] == HOSTILE
    assert not page.xpath("//script")


def test_text_stays_text_and_numbers_stay_numbers_in_csv(hostile):
    rows = list(csv.reader(io.StringIO(hostile["tables/t.csv"].decode())))[1:]
    assert [text for text, _ in rows[1:4]] == ["'=SUM(A1)", "'@ECB@", "'-2+cmd|x"]
    assert {number for _, number in rows} == {"-1.25"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_tables_compile(finished, hostile, tmp_path):
    tables = [
        hostile["tables/t.tex"].decode(),
        *(path.read_text() for path in finished.layout.report.glob("tables/*.tex")),
    ]
    assert len(tables) > 10
    (tmp_path / "paper.tex").write_text(
        "\n\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_opens_in_a_browser_with_no_error_and_no_request(finished, tmp_path):
    page = shutil.copy(finished.layout.report / "index.html", tmp_path)  # Alone, without the files beside it.
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom enable-logging=stderr"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), *["--no-sandbox"] * (os.geteuid() == 0)]
    command += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
        f"--log-net-log={tmp_path}/net.json",
    ]
    done = subprocess.run([*command, f"file://{page}"], capture_output=True, text=True, timeout=120)
    dom = lxml.html.fromstring(done.stdout)
    assert dom.xpath("//h2/text()") == [
        "Answer",
        "Scores",
        "Grid",
        "Training",
        "Probes",
        "Attention",
        "Changes",
        "Data",
        "Reproducing",
    ]
    assert "CONSOLE" not in done.stderr
    assert all(link.startswith(("data:", "#")) for link in dom.xpath("//@src | //@href"))
    events = json.loads((tmp_path / "net.json").read_text())["events"]
    assert {event.get("params", {}).get("initiator") for event in events} <= {None, "not an origin"}


def test_the_report_opens_with_the_answer_and_hides_no_run(finished):
    page = lxml.html.parse(finished.layout.report / "index.html")
    assert re.match(r"On qaa-en, tagged helps over all domains: \+\d+\.\d\d BLEU", page.xpath("//p")[0].text)
    assert page.xpath("//table[@id='unscored']//td[2]/text()") == ["diverged"] * 6
    assert page.xpath("//table[@id='ranking-qaa-en']//tr[3]/td[last()]/text()") == ["6 diverged"]
    assert "lies on the grid's edge: learning_rate 0.01 is the lowest tried" in page.getroot().text_content()
    terms = set(page.xpath("//table[@id='terms-qaa-en-tagged']//td[2]/text()"))
    assert terms and not terms & {"the", "report", "letter", "new"}
    assert {path.suffix for path in finished.layout.report.glob("figures/effects-*")} == {".svg", ".pdf"}
    assert str(finished.layout.root.parent) not in page.getroot().text_content()


def test_the_effect_is_the_mean_difference_of_the_written_scores(finished):
    (comparison,) = tagbench.compare(finished)
    for domain, metric in [("Law", "bleu"), ("all", "chrf"), ("Finance", "ter"), ("all", "rougeL")]:
        pairs = zip(comparison.baselines, comparison.systems, strict=True)
        expected = [b.score("test", domain, metric) - a.score("test", domain, metric) for a, b in pairs]
        assert comparison.effect(domain, metric).by_seed == pytest.approx(expected)


def test_a_stalled_run_is_pointed_out(finished):
    runs = [copy.deepcopy(run) for run in tagbench.compare(finished)[0].systems]
    assert stalled(runs) == []
    runs[1].evaluations["valid"].scored.scores["all"]["bleu"] *= 0.4
    assert stalled(runs) == [runs[1]]


def test_without_quotes_the_report_holds_no_corpus_text_and_studies_can_be_compared(finished, tmp_path):
    out = shutil.copytree(finished.layout.root, tmp_path / "copy")
    sources = [line for path in out.glob("data/*/test.*.qaa") for line in lines(path)]
    assert any(line in (out / "report/report.md").read_text() for line in sources)
    tagbench.prepare(finished.study.model_copy(update={"metric": "chrf"}), out)
    assert tagbench_command("report", out, "--no-quotes").returncode == 0
    assert not any(line in (out / "report/report.md").read_text() for line in sources)
    assert not list(out.glob("report/tables/terms*"))

    page = tagbench.write_comparison([finished, tagbench.load_results(out)], tmp_path / "both")
    assert lxml.html.parse(page).xpath("//table[@id='differences']//td/text()") == ["metric", "bleu", "chrf"]
