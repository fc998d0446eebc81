"""A finished study, as its user finds it."""

import json
import re
import subprocess
import sys

import pytest

import tagbench
from support import lines, program, result_rows, tagbench_command, write_study
from tagbench.cli.main import main
from tagbench.data.text.vocabulary import EOS
from tagbench.engine import search


def test_a_model_learns_the_demo_task_and_tags_beat_clean(finished):
    (comparison,) = tagbench.compare(finished)
    assert all(run.score("test") > 95 for run in comparison.systems)
    assert all(50 < run.score("test") < 85 for run in comparison.baselines)
    assert comparison.verdict("all") == "helps"


def test_the_terminal_ends_with_the_headline_and_the_reports_path(finished):
    printed = (finished.layout.root.parent / "printed").read_text()
    assert re.search(r"qaa-en +tagged +all domains .* helps", printed)
    assert printed.endswith(f"Report: {finished.layout.root}/report/index.html\n")


def test_results_csv_keeps_its_contract(finished):
    rows = result_rows(finished.layout.root)
    assert ",".join(rows[0]).startswith(
        "run,pair,variant,seed,learning_rate,decay_start,status,split,domain,bleu,chrf,"
    )
    assert {row["domain"] for row in rows} == {"Finance", "Law", "Medicine", "all"}
    assert len([row for row in rows if row["split"] == "valid"]) == 18 * 4
    assert {(row["status"], row["bleu"]) for row in rows if row["learning_rate"] == "50"} == {("diverged", "")}
    choice = finished.choices["qaa-en"]
    chosen = {cell.name for cell in (choice.matched, *choice.best.values())}
    assert len([row for row in rows if row["split"] == "test"]) == len(chosen) * 6 * 4


@pytest.mark.parametrize("domain", ["Law", "all"])
def test_scores_equal_the_sacrebleu_commands_on_the_written_files(finished, domain):
    root = finished.layout.root
    row = next(r for r in result_rows(root) if (r["variant"], r["split"], r["domain"]) == ("clean", "test", domain))
    parts = finished.study.domains if domain == "all" else [domain]
    references = root.parent / f"references.{domain}"
    references.write_bytes(b"".join((root / f"data/qaa-en/test.{part}.en").read_bytes() for part in parts))
    command = program("sacrebleu", references, "-i", root / row["hypotheses"], "-m", "bleu", "chrf", "-w", 4)
    page = (root / "report/index.html").read_text()
    for metric, theirs in zip(("bleu", "chrf"), json.loads(subprocess.check_output(command)), strict=True):
        assert float(row[metric]) == theirs["score"]
        assert theirs["signature"] in page


def test_translate_takes_raw_text_and_follows_the_domain(finished):
    root = finished.layout.root
    source, expected = (lines(root / f"data/qaa-en/test.Law.{language}")[:30] for language in ("qaa", "en"))
    done = tagbench_command("translate", root, "--domain", "Law", input="\ufeff" + "\r\n".join(["", *source]))
    blank, *law = done.stdout.splitlines()
    assert blank == ""
    assert sum(map(str.__eq__, law, expected)) >= 28
    medicine = " ".join(tagbench.Translator(root).translate(source, "Medicine"))
    assert "doctor" in medicine and "judge" not in medicine


def test_a_long_line_gets_room_for_its_translation_and_a_cut_is_told(finished, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(search.BeamSearch, "ensure_min_length", lambda _, scores: scores[:, EOS].fill_(-1e4))  # No end.
    root = finished.layout.root
    short = lines(root / "data/qaa-en/test.Law.qaa")[0]
    (tmp_path / "in").write_text(f"\n{short}\n{' '.join([short] * 12)}\n")
    assert main(["translate", str(root), "--domain", "Law", "--input", str(tmp_path / "in")]) == 0
    printed = capsys.readouterr()
    _, one, twelve = printed.out.splitlines()
    assert len(twelve.split()) > 3 * len(one.split())
    assert "the translation of line 2, 3 was cut" in printed.err


def test_export_says_how_to_use_what_it_wrote(finished, tmp_path):
    printed = tagbench_command("export", finished.layout.root, "--out", tmp_path).stdout
    assert f"onmt_translate -config {tmp_path}/Law.yaml" in printed
    assert (tmp_path / "model.pt").exists()


@pytest.mark.parametrize(("domain", "message"), [(None, "say which domain"), ("law", "did you mean Law")])
def test_a_tagged_model_needs_a_known_domain(finished, domain, message):
    with pytest.raises(tagbench.UsageError, match=message):
        tagbench.Translator(finished.layout.root).translate(["a"], domain)


def test_a_mistake_in_the_study_stops_the_command_before_any_work(tmp_path):
    done = tagbench_command("run", write_study(tmp_path, sedes=[1]), "--out", tmp_path / "out")
    assert done.returncode == 2
    assert re.fullmatch(r"tagbench: .*study.yaml, line \d+: sedes: no such key: did you mean seeds\?\n", done.stderr)
    assert not (tmp_path / "out").exists()


def test_looking_at_a_study_loads_no_heavy_library(finished):
    script = """
import sys
from tagbench.cli.main import main
assert main(["status", sys.argv[1]]) == main(["plan", sys.argv[2]]) == 0
assert not {"torch", "onmt", "mlflow", "optuna", "matplotlib"} & set(sys.modules)
"""
    root = finished.layout.root
    printed = subprocess.check_output([sys.executable, "-c", script, root, root.parent / "study.yaml"], text=True)
    assert "Finished | runs: 6 diverged, 12 finished" in printed
    assert "Steps  3,150, in place of 4,050" in printed


def test_a_directory_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "format").write_text("tagbench study 99\n")
    with pytest.raises(tagbench.UsageError, match="has format 99"):
        tagbench.load_results(tmp_path)
