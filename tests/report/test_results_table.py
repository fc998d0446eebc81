"""The columns of results.csv."""

from dataclasses import replace

from tagbench.evaluation.metrics.registry import REGISTRY
from tagbench.report.results_table import results_csv
from tagbench.study.schema import Study

RELEASED = ["status", "split", "domain", "bleu", "chrf", "rouge1", "rouge2", "rougeL", "hypotheses"]


def columns_from_status(results):
    heading = results_csv(results).decode().split("\n")[0].split(",")
    return heading[heading.index("status") :]


def test_the_columns_are_the_released_ones_although_ter_is_computed(results):
    assert "ter" in results.metrics
    assert columns_from_status(results) == RELEASED


def test_a_new_metric_gets_a_column_even_if_it_is_defined_as_ter_is(results, monkeypatch):
    monkeypatch.setitem(REGISTRY, "wer", replace(REGISTRY["ter"], title="WER"))
    monkeypatch.setattr(Study, "test_metrics", (*results.study.test_metrics, "wer"))
    for run in results.runs:
        for scores in run.evaluations["test"].scored.scores.values():
            scores["wer"] = 12.5
    assert columns_from_status(results) == [*RELEASED[:-1], "wer", "hypotheses"]
    assert b",12.5000," in results_csv(results)
