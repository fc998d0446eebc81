"""Studies that grow, and searches and pairs side by side, with real training."""

from collections import Counter

import pytest

import tagbench
from support import fingerprint, jobs, lines, result_rows, small_study

QUICK = {"probes": False, "precision": "fp32"}


def epochs_trained(out, since=()):
    trainings = [
        each.job.payload for each in jobs(out, "done") if each.job.kind == "train" and each.job.id not in since
    ]
    return sum(len(job["rates"]) - len(job["start"]["curve"]) for job in trainings)


def done(out):
    return {entry.job.id for entry in jobs(out, "done")}


def test_more_epochs_continue_the_runs_as_if_they_had_been_trained_in_one_go(tmp_path):
    def run(epochs, out):
        train = {"epochs": epochs, "learning_rate": 0.01, "decay_start": 2}
        study = small_study(tmp_path, train=train, grid={"optim": ["sgd", "adam", "adadelta"]}, **QUICK)
        tagbench.run(study, out, workers=1)

    grown, direct = tmp_path / "grown", tmp_path / "direct"
    run(2, grown)
    before = done(grown)
    run(3, grown)
    run(3, direct)
    assert epochs_trained(grown, since=before) == 6
    assert fingerprint(grown) == fingerprint(direct)


def test_more_epochs_are_refused_where_no_state_was_kept(tmp_path):
    study = small_study(tmp_path, variants="clean", keep_optimizer="none", **QUICK)
    tagbench.run(study, tmp_path / "out", workers=1)
    longer = tagbench.load_study(tmp_path / "study.yaml", ["train.epochs=3"])
    with pytest.raises(tagbench.UsageError, match=r"(?s)1 of the 1 finished runs.*keep_optimizer"):
        tagbench.run(longer, tmp_path / "out", workers=1)


def test_runs_that_wait_for_more_epochs_are_still_not_set_aside_without_a_word(tmp_path):
    def prepare(*changes):
        tagbench.prepare(tagbench.load_study(tmp_path / "study.yaml", changes), tmp_path / "out")

    tagbench.run(small_study(tmp_path, **QUICK), tmp_path / "out", workers=1)
    prepare("train.epochs=4")
    with pytest.raises(tagbench.UsageError, match="2 of the 2 finished runs"):
        prepare("train.epochs=4", "model.hidden_size=32")
    prepare("train.epochs=3")
    prepare()
    assert {run.status for run in tagbench.load_results(tmp_path / "out").runs} == {"finished"}


def test_a_larger_test_set_and_an_unseen_corpus_train_nothing(tmp_path):
    domains, out = {name: f"{name}.{{pair}}" for name in ("Finance", "Law")}, tmp_path / "out"
    tagbench.run(small_study(tmp_path, domains=domains), out, workers=1)
    before, references = done(out), lines(out / "data/qaa-en/test.Law.en")

    grown = small_study(
        tmp_path, domains=domains, unseen={"Medicine": "Medicine.{pair}"}, slice={"train": 64, "valid": 8, "test": 30}
    )
    results = tagbench.run(grown, out, workers=1)
    assert epochs_trained(out, since=before) == 0
    assert set(references) < set(lines(out / "data/qaa-en/test.Law.en"))
    assert {len(lines(path)) for path in out.glob("outputs/*/test.Law.en")} == {30}
    assert all("Medicine" in probe.scored.scores for run in results.runs for probe in run.probes.values())

    # What the report now has may not be lost without a word.
    for changes, lost in [
        (["slice.test=8"], "the test scores"),
        (["unseen={}"], "the scores on Medicine"),
        (["probes=false", "unseen={}"], "the probes"),
    ]:
        with pytest.raises(tagbench.UsageError, match=f"would set aside {lost} of the finished runs"):
            tagbench.prepare(tagbench.load_study(tmp_path / "study.yaml", changes), out)


def test_the_refusal_says_how_far_a_test_set_can_grow(tmp_path):
    study = small_study(tmp_path, domains={"Law": "Law.{pair}"}, variants="clean", **QUICK)
    size = len(lines(tmp_path / "Law.qaa-en.en"))
    (tmp_path / "Law.qaa-en.docs").write_text("".join(f"{number // 50}\n" for number in range(size)))
    tagbench.run(study, tmp_path / "out", workers=1)
    with pytest.raises(tagbench.UsageError, match=r"too few sentences to spare.* can grow to [\d,]+ at most"):
        tagbench.prepare(tagbench.load_study(tmp_path / "study.yaml", ["slice.test=2300"]), tmp_path / "out")


def test_a_second_pair_joins_a_finished_study_and_each_gets_its_own_answer(tmp_path):
    settings, out = {"grid": {"learning_rate": [0.01, 0.001]}, "seeds": [1, 2], **QUICK}, tmp_path / "out"
    tagbench.run(small_study(tmp_path, **settings), out, workers=1)
    before, first_rows = done(out), result_rows(out)

    results = tagbench.run(small_study(tmp_path, pairs=["qaa-en", "qab-en"], **settings), out)
    assert epochs_trained(out, since=before) == 8 * 2
    assert Counter((run.pair, run.status) for run in results.runs) == {
        ("qaa-en", "finished"): 8,
        ("qab-en", "finished"): 8,
    }
    assert [row for row in result_rows(out) if row["pair"] == "qaa-en"] == first_rows
    assert len({run.checkpoint.best for run in results.runs}) == 16
    assert [comparison.pair for comparison in tagbench.compare(results)] == ["qaa-en", "qab-en"]
    assert (out / "report/figures/effects-qab-en.svg").exists() and (out / "report/tables/pairs.csv").exists()

    run = next(run for run in results.runs if run.pair == "qab-en" and "test" in run.evaluations)
    translated = tagbench.Translator(out, run=run.name).translate(lines(out / "data/qab-en/test.Law.qab"), "Law")
    assert translated == lines(out / "outputs" / run.name / "test.Law.en")


def test_halving_prunes_real_runs_and_its_finalists_are_the_grids(tmp_path):
    def run(search):
        grid, train = {"learning_rate": [0.03, 0.003, 1e-4, 1e-5, 1e-6, 1e-7]}, {"epochs": 8, "optim": "adam"}
        study = small_study(tmp_path, grid=grid, train=train, search=search, **QUICK)
        return tagbench.run(study, tmp_path / search, workers=1)

    halved, whole = run("halving"), run("grid")
    of_grid = {run.name: run for run in whole.runs}
    finished = [run for run in halved.runs if run.status == "finished"]
    pruned = [run for run in halved.runs if run.status == "pruned"]
    assert finished and pruned and len(finished) + len(pruned) == 12
    assert all(run.checkpoint.best == of_grid[run.name].checkpoint.best for run in finished)
    assert all(0 < len(run.checkpoint.curve) < 8 for run in pruned)
    assert halved.choices["qaa-en"].matched == whole.choices["qaa-en"].matched
    assert epochs_trained(tmp_path / "halving") < epochs_trained(tmp_path / "grid") == 12 * 8
