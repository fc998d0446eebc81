"""A study's directory with a damaged file, or one that cannot be written to."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

import tagbench
from support import contents, lines, program, result_rows, unpack_stored
from tagbench.cli.main import main
from tagbench.store.results import read_results


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack_stored(tmp_path)


def execute(statement):
    def damage(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)

    return damage


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "overwritten": lambda path: path.write_bytes(b"\xff\x00 not this" * 500),
}
LEDGER_DAMAGE = DAMAGE | {
    "without results": execute("DELETE FROM results"),
    "garbled": execute("UPDATE results SET result = '{' WHERE serial = 3"),
}


@pytest.mark.parametrize("damage", LEDGER_DAMAGE)
@pytest.mark.parametrize(
    "command",
    [
        "report out",
        "export out",
        "translate out --domain Law",
        "ui out --no-browser",
        "run study.yaml --out out --replace",
        "prepare study.yaml --out out",
    ],
)
def test_before_its_migration_a_lost_ledger_is_named_and_nothing_is_touched(out, capsys, command, damage):
    LEDGER_DAMAGE[damage](out / "ledger.sqlite")
    before = contents(out)
    assert main(command.split()) == 2
    assert "out/ledger.sqlite is " in capsys.readouterr().err
    assert contents(out) == before


@pytest.mark.parametrize("damage", LEDGER_DAMAGE)
def test_results_on_record_outlast_the_ledger(out, capsys, damage):
    runs = tagbench.load_results(out).runs
    LEDGER_DAMAGE[damage](out / "ledger.sqlite")
    before = contents(out)
    assert main(["run", "study.yaml", "--out", "out", "--replace", "--workers", "1"]) == 2
    assert "out/ledger.sqlite is " in capsys.readouterr().err
    assert contents(out) == before
    assert tagbench.load_results(out).runs == runs
    assert main(["export", "out", "--out", "exported"]) == 0


@pytest.mark.parametrize("damage", [*DAMAGE.values(), execute("UPDATE runs SET run = '{' WHERE rowid = 2")])
def test_a_lost_record_is_made_again_from_the_ledger(out, damage):
    before = tagbench.load_results(out)
    damage(out / "record.sqlite")
    after = tagbench.load_results(out)
    assert (after.runs, after.helpers, after.choices) == (before.runs, before.helpers, before.choices)
    assert read_results(after.layout) == after


@pytest.mark.parametrize("command", ["logs out", "retry out"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_steering_makes_no_new_ledger(out, capsys, command, damage):
    DAMAGE[damage](out / "ledger.sqlite")
    before = contents(out)
    assert main(command.split()) == 2
    assert "out/ledger.sqlite is " in capsys.readouterr().err
    assert contents(out) == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_status_is_read_from_the_ledger(out, damage):
    before = tagbench.read_status(out)
    DAMAGE[damage](out / "status.json")
    after = tagbench.read_status(out)
    assert (after.study, after.activity, after.runs) == (before.study, "Finished", before.runs)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_cache_is_made_again(out, damage):
    data = contents(out / "data")
    for path in out.glob("cache/*"):
        DAMAGE[damage](path)
    tagbench.prepare(tagbench.load_study("study.yaml"), out)
    assert contents(out / "data") == data
    assert not tagbench.load_results(out).open_jobs


def test_damaged_files_of_the_prepared_data_are_made_again(out):
    data = tagbench.load_results(out).data.pairs["qaa-en"]
    ids = next(iter(data.encodings.values())).corpora["tagged"]["train"].ids.source
    before = contents(out / "blobs")
    for digest in (ids, data.pooled["test"].target, data.domains["Law"].texts["train"].source):
        DAMAGE["cut short"](out / "blobs" / digest)
    tagbench.prepare(tagbench.load_study("study.yaml"), out)
    assert contents(out / "blobs") == before


def test_a_run_makes_every_derived_file_again_and_trains_nothing(out):
    rows, seconds = result_rows(out), tagbench.load_results(out).seconds
    derived = ["record.sqlite", "study.json", "status.json", "results.csv", "optuna.sqlite", "mlflow/mlflow.sqlite"]
    for path in [*out.glob("cache/*"), *(out / name for name in derived)]:
        DAMAGE["overwritten"](path)
    with pytest.raises(tagbench.UsageError, match=r"study\.json is missing or damaged: the study's `run`"):
        tagbench.load_results(out)
    with pytest.raises(tagbench.UsageError, match=r"study\.json is missing .* set aside \d+ of the finished runs"):
        tagbench.run(tagbench.load_study("study.yaml", ["seeds=1"]), out, workers=1)
    results = tagbench.run(tagbench.load_study("study.yaml", ["precision=auto"]), out, workers=1)
    assert (result_rows(out), results.seconds) == (rows, seconds)
    assert not tagbench.read_status(out).warnings


def test_without_its_record_and_its_manifest_a_study_may_not_change_its_test_sets(out):
    (out / "study.json").unlink()
    (out / "data/qaa-en/test.Law.en").write_text("A sentence of a test set that had grown.\n")
    with pytest.raises(tagbench.UsageError, match=r"would not keep the test sentences in .*test\.Law\.en"):
        tagbench.prepare(tagbench.load_study("study.yaml"), out)


def test_status_names_the_loss_of_both_the_record_and_the_manifest(out):
    tagbench.load_results(out)
    for name in ("record.sqlite", "study.json"):
        (out / name).unlink()
    with pytest.raises(tagbench.UsageError, match=r"study\.json is missing"):
        tagbench.read_status(out)


def test_a_result_or_a_job_of_another_form_is_no_damage(out):
    execute("UPDATE results SET result = '{}' WHERE kind = 'attend'")(out / "ledger.sqlite")
    execute("UPDATE jobs SET job = json_remove(job, '$.payload.domains') WHERE job LIKE '%\"attend\"%'")(
        out / "ledger.sqlite"
    )
    results = tagbench.load_results(out)
    assert {run.status for run in results.runs} == {"finished"}
    assert results.open_jobs and not any(run.analyses for run in results.runs)


def test_a_metric_that_this_tagbench_lacks_is_named(out):
    (out / "study.json").write_text((out / "study.json").read_text().replace('"metric":"bleu"', '"metric":"wer"'))
    with pytest.raises(tagbench.UsageError, match=r"cannot read the study.* metric: "):
        tagbench.load_results(out)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_read_only_study_translates_exports_and_reports_elsewhere(out, tmp_path, is_migrated):
    if is_migrated:
        tagbench.load_results(out)
    without_privileges = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if without_privileges and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere, and setpriv is not installed")
    for path in [out, *out.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)

    def command(text):
        return subprocess.run(
            [*without_privileges, *program("tagbench", *text.split())], capture_output=True, text=True
        )

    before = contents(out)
    for text in [
        "translate out --domain Law --input out/data/qaa-en/test.Law.qaa --output translated",
        "export out --out exported",
        "report out --out reported",
        "status out",
        "logs out",
    ]:
        done = command(text)
        assert done.returncode == 0, done.stderr
    for text in ["report out", "export out", "run study.yaml --out out"]:
        assert "out is read-only" in command(text).stderr
    assert contents(out) == before
    assert len(lines(tmp_path / "translated")) == len(lines(out / "data/qaa-en/test.Law.qaa"))
    assert (tmp_path / "exported/model.pt").exists()
    assert "The corpus files" in (tmp_path / "reported/index.html").read_text()
