"""A change that would set finished runs aside needs --replace."""

import pytest

import tagbench
from support import contents, result_rows, tagbench_command, unpack_stored, write_study
from tagbench.cli.main import main
from tagbench.runner import loop
from tagbench.store.manifest import stored_manifest


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack_stored(tmp_path)


def refusal(out, capsys, *arguments):
    before = contents(out)
    assert main([*arguments, "--out", str(out)]) == 2
    assert contents(out) == before
    return capsys.readouterr().err


@pytest.mark.parametrize("command", [["run"], ["run", "--detach"], ["prepare"]], ids=" ".join)
@pytest.mark.parametrize(
    ("arguments", "count", "difference"),
    [
        (["demo"], "8 of the 8", "pairs was [qaa-en], and is now [qaa-en, qab-en]"),
        (["study.yaml", "--set", "domains.News=Law.{pair}"], "8 of the 8", "domains.News is new: Law.{pair}"),
        (["study.yaml", "--set", "seeds=1"], "4 of the 8", "seeds was [1, 2], and is now [1]"),
        (["study.yaml", "--set", "subwords.size=99"], "8 of the 8", "and is now 99"),
        (["study.yaml", "--set", "precision=bf16"], "8 of the 8", "precision was fp32, and is now bf16"),
    ],
)
def test_it_says_what_differs_and_changes_nothing(out, capsys, command, arguments, count, difference):
    message = refusal(out, capsys, *command, *arguments)
    assert f"would set aside {count} finished runs" in message
    assert difference in message and "--replace" in message


def test_an_edited_corpus_is_named_and_with_replace_its_old_results_leave(out, capsys):
    corpus, rows = out.with_name("Law.qaa-en.en"), result_rows(out)
    text = corpus.read_text()
    corpus.write_text(text.replace("judge", "jurist"))
    assert f"{corpus} has changed" in refusal(out, capsys, "prepare", "study.yaml")

    assert main(["prepare", "study.yaml", "--out", "out", "--replace"]) == 0
    assert "jurist" in (out / "data/qaa-en/train.Law.en").read_text()
    assert not [*out.glob("results.csv"), *out.glob("outputs/*"), *out.glob("report/*")]
    assert tagbench.read_status(out).activity == "Stopped"

    corpus.write_text(text)
    assert main(["prepare", "study.yaml", "--out", "out"]) == main(["report", "out"]) == 0
    assert result_rows(out) == rows


@pytest.mark.parametrize(
    "override", ["seeds=[1, 2, 3]", "final_seeds=4", "variants=[clean, tagged, feature]", "grid.batch_size=[32, 8]"]
)
def test_a_study_grows_without_a_flag_and_keeps_its_results(out, override):
    rows = result_rows(out)
    tagbench.prepare(tagbench.load_study("study.yaml", [override]), out)
    assert result_rows(out) == rows
    assert len([run for run in tagbench.load_results(out).runs if run.status == "finished"]) == 8


def test_halving_may_not_prune_finished_cells_without_a_word(tmp_path):
    path = write_study(tmp_path, variants="clean", probes=False, grid={"learning_rate": [0.1, 0.01, 0.001, 0.0001]})
    tagbench.run(tagbench.load_study(path), tmp_path / "out", workers=1)
    with pytest.raises(tagbench.UsageError, match=r"(?s)2 of the 4 finished runs.*search was grid, and is now halving"):
        tagbench.prepare(tagbench.load_study(path, ["search=halving"]), tmp_path / "out")


def test_a_dropped_precision_override_does_not_stick(tmp_path, monkeypatch):
    path, out = write_study(tmp_path, variants="clean", probes=False), tmp_path / "out"
    assert tagbench_command("run", path, "--out", out, "--workers", 1, "--set", "precision=fp32").returncode == 0
    monkeypatch.setattr(loop, "_best_precision", lambda *_: "bf16")  # As on a machine that has it.
    before = contents(out)
    with pytest.raises(tagbench.UsageError, match="precision was fp32, and is now bf16"):
        tagbench.run(tagbench.load_study(path), out, workers=1)
    assert contents(out) == before

    monkeypatch.setattr(loop, "_best_precision", lambda *_: "fp32")
    layout = tagbench.run(tagbench.load_study(path), out, workers=1).layout
    tagbench.prepare(tagbench.load_study(path, ["precision=bf16"]), out, replace=True)
    assert stored_manifest(layout).precision == "bf16"
    tagbench.prepare(tagbench.load_study(path), out)
    assert [run.status for run in tagbench.load_results(out).runs] == ["finished"]
