"""A study of a Transformer, a GRU and mlp attention by release 0.1.0, which had no tuned step for them.

Its text is synthetic. Never make it again.
"""

import pytest

import tagbench
from support import jobs, result_rows, unpack_stored
from tagbench.store.guard import WouldSetAside


@pytest.fixture
def out(tmp_path):
    return unpack_stored(tmp_path, "format-1-architectures")


def study_of(out, *overrides):
    return tagbench.load_study(out.with_name("study.yaml"), overrides)


def test_it_grows_by_the_step_that_it_began_with_and_trains_nothing_again(out):
    rows, done = result_rows(out), {entry.job.id for entry in jobs(out, "done")}
    results = tagbench.run(study_of(out, "seeds=[1, 2]"), out, workers=1)
    new = [entry.job for entry in jobs(out, "done") if entry.job.id not in done]
    assert sum(job.kind == "train" for job in new) == 3
    assert all(job.label.endswith("seed2") for job in new if job.kind in ("train", "decode"))
    assert [run.checkpoint.machine.step for run in results.runs] == ["stock"] * 6
    assert len(result_rows(out)) == 2 * len(rows)


def test_taking_the_tuned_step_there_must_be_asked_for(out):
    study = study_of(out, "tuned_models=all")
    with pytest.raises(WouldSetAside, match="tuned_models was lstm, and is now all"):
        tagbench.prepare(study, out)
    tagbench.prepare(study, out, replace=True)
    assert all(run.recipe.network.tuned for run in tagbench.load_results(out).runs)


def test_a_new_directory_takes_the_tuned_step(out, tmp_path):
    results = tagbench.run(study_of(out), tmp_path / "new", workers=1)
    assert [run.checkpoint.machine.step for run in results.runs] == ["tuned"] * 3
    assert tagbench.load_results(tmp_path / "new").study.tuned_models == "auto"
