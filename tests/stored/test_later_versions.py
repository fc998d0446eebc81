"""A stored study under a later tagbench, which is a copy of the source with raised versions and a further metric."""

import os
import re
import shutil
from pathlib import Path

import pytest

import tagbench
from support import headline_scores, jobs, lines, result_rows, tagbench_command, unpack_stored
from tagbench.store.layout import FORMAT

METRIC = """
from tagbench.evaluation.metrics.metric import BoundMetric, Metric


def bind(references):
    def statistics(hypotheses):
        return [(int(line in own), 1) for line, own in zip(hypotheses, references.by_sentence)]

    return BoundMetric("exact", statistics)


EXACT = Metric(title="Exact", computed="every split", bind=bind)
"""


def replace_in(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count == 1
    path.write_text(text)


def later_tagbench(folder, *raised_kinds):
    """A function that runs the later version's commands."""
    source = Path(shutil.copytree(Path(tagbench.__file__).parent, folder / "later/tagbench"))
    for kind in raised_kinds:
        replace_in(source / f"jobs/{kind}.py", r"\n    version = \d+", "\n    version = 99")
    (source / "evaluation/metrics/exact.py").write_text(METRIC)
    replace_in(source / "evaluation/metrics/registry.py", r"(?s)(\n_DEFINITIONS.*?)\n}", r'\1\n"exact": "exact:EXACT"}')
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(source.parent), os.getenv("PYTHONPATH", "")])}
    return lambda *arguments: tagbench_command(*arguments, env=environment, cwd=folder)


@pytest.fixture(params=range(1, FORMAT + 1))
def out(request, tmp_path):
    return unpack_stored(tmp_path, f"format-{request.param}")


def test_it_reports_and_translates_as_before_when_every_job_has_another_id(out, tmp_path):
    later = later_tagbench(tmp_path, "train", "decode", "score", "attend", "mix", "reverse_nmt")
    rows, headline = result_rows(out), headline_scores(out)
    shutil.rmtree(out / "report")
    (out / "results.csv").unlink()
    assert later("report", out).returncode == 0
    assert (result_rows(out), headline_scores(out)) == (rows, headline)

    run = rows[-1]["run"]
    translated = later("translate", out, "--run", run, "--domain", "Law", "--input", out / "data/qaa-en/test.Law.qaa")
    assert translated.stdout.splitlines() == lines(out / "outputs" / run / "test.Law.en")

    refused = later("run", "study.yaml", "--out", out)
    assert refused.returncode == 2 and "trains them in another way" in refused.stderr
    assert result_rows(out) == rows


def test_running_it_adds_the_new_scores_and_trains_nothing(out, tmp_path):
    rows, done = result_rows(out), {entry.job.id for entry in jobs(out, "done")}
    finished = later_tagbench(tmp_path, "score")("run", "study.yaml", "--out", out, "--workers", 1)
    assert finished.returncode == 0, finished.stderr
    assert {entry.job.kind for entry in jobs(out, "done") if entry.job.id not in done} == {"score"}
    new_rows = result_rows(out)
    assert all(0 <= float(row.pop("exact")) <= 100 for row in new_rows)
    assert new_rows == rows


def test_scores_without_the_studys_new_metric_do_not_count_as_its_results(out, tmp_path):
    later = later_tagbench(tmp_path)
    assert later("prepare", "study.yaml", "--out", out, "--set", "metric=exact").returncode == 0
    reported = later("report", out)
    assert reported.returncode == 0, reported.stderr
    assert {row["status"] for row in result_rows(out)} == {"waiting"}
