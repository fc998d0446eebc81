"""A study that release 0.1.0 made under rules that have changed since. Never make it again.

Its text is synthetic. That release glued the words of its TMX at line breaks, dropped pairs for the short Chinese,
sampled BPE with another library, gave the placebo's synthetic pairs their true tag, and scored `zho` by words.
"""

import shutil

import pytest

import tagbench
from support import contents, jobs, result_rows, unpack_stored


@pytest.fixture
def out(tmp_path):
    return unpack_stored(tmp_path, "format-1-rules")


def study_of(out, *overrides):
    return tagbench.load_study(out.with_name("study.yaml"), overrides)


def test_it_opens_whole_and_its_placebo_is_known_to_leak(out):
    rows, results = result_rows(out), tagbench.load_results(out)
    tagbench.write_report(results)
    assert not results.open_jobs and result_rows(out) == rows
    assert {run.variant for run in results.runs if run.has_leaky_placebo} == {"shuffled"}


def test_a_new_directory_gets_other_slices(out, tmp_path):
    tagbench.prepare(study_of(out), tmp_path / "new")
    for name in ("train.Law.qaa", "train.Finance.qaa"):
        assert (tmp_path / "new/data/qaa-zho" / name).read_text() != (out / "data/qaa-zho" / name).read_text()


def test_running_it_again_keeps_its_slices_and_training_and_scores_it_anew(out):
    data, done = contents(out / "data"), {entry.job.id for entry in jobs(out, "done")}
    results = tagbench.run(study_of(out), out, workers=1)
    assert contents(out / "data") == data
    new = [entry.job for entry in jobs(out, "done") if entry.job.id not in done]
    assert {job.kind for job in new} == {"decode", "score"}
    assert all(".target." in job.label for job in new if job.kind == "decode")
    assert {run.evaluations["test"].scored.signatures["bleu"].split("|")[3] for run in results.runs} == {"tok:zh"}


def test_it_grows_on_the_same_slices_even_without_its_cache(out):
    shutil.rmtree(out / "cache")
    tagbench.prepare(study_of(out, "variants=[clean, target, shuffled, tagged]"), out)
    runs = tagbench.load_results(out).runs
    assert {run.variant for run in runs if not run.checkpoint.best} == {"tagged"}
