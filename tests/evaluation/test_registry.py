"""What the registry promises of every metric, and of one that is added to it."""

import subprocess
import sys

import numpy as np
import pytest

import tagbench
from tagbench.evaluation.metrics.metric import BoundMetric, Metric
from tagbench.evaluation.metrics.names import CONTENT_METRICS, METRICS, TEST_METRICS, is_error_rate, worst
from tagbench.evaluation.metrics.registry import REGISTRY
from tagbench.evaluation.scorer import Scorer
from tagbench.evaluation.statistics.resampling import score_of

REFERENCES = ["The bank raised its rates in May.", "The court dismissed the appeal.", "Take two tablets a day."]
OUTPUT = ["The bank raised rates in June.", "A court dismissed the appeal.", "Take tablets."]


def test_the_built_in_metrics_keep_the_order_that_job_ids_hold():
    assert METRICS[:5] == ("bleu", "chrf", "rouge1", "rouge2", "rougeL")
    assert TEST_METRICS[:6] == ("bleu", "chrf", "ter", "rouge1", "rouge2", "rougeL")
    assert CONTENT_METRICS[:3] == ("content1", "content2", "contentL")


@pytest.mark.parametrize("name", REGISTRY)
def test_a_metrics_formula_direction_and_worst_score_agree_with_its_scores(name):
    scorer = Scorer(REFERENCES, "en", [name], stopwords=["the"])
    statistics = [scorer.statistics(output) for output in ([""] * 3, OUTPUT, REFERENCES)]
    empty, middling, perfect = scores = [scorer.scores(each)[name] for each in statistics]
    assert score_of(name, np.array([each[name].sum(0) for each in statistics])) == pytest.approx(scores)
    assert empty == worst(name)
    assert empty > middling > perfect if is_error_rate(name) else empty < middling < perfect
    assert scorer.signatures[name]


def test_reading_a_study_imports_no_library_of_any_metric():
    libraries = {"numpy", "sacrebleu", "rouge_score", "rapidfuzz", "simplemma", "scipy"}
    code = f"import sys, tagbench; tagbench.load_study('opus'); print(sorted(sys.modules.keys() & {libraries}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.fixture
def wrong_sentences(monkeypatch):
    """A further metric: the share of sentences that differ from their reference."""

    def bind(references):
        def statistics(hypotheses):
            return [(line not in own, 1) for line, own in zip(hypotheses, references.by_sentence, strict=True)]

        return BoundMetric("exact", statistics)

    metric = Metric(title="Wrong", computed="on request", bind=bind, lower_is_better=True, worst=100)
    monkeypatch.setitem(REGISTRY, "wrong", metric)
    return "wrong"


def test_an_added_metric_scores_files_and_carries_the_verdict(tmp_path, wrong_sentences):
    good, bad = tmp_path / "good", tmp_path / "bad"
    good.write_text("\n".join(REFERENCES))
    bad.write_text("\n".join(OUTPUT))
    board = tagbench.score(good, [bad, bad, good, good], "en", metrics=[wrong_sentences], seeds=2)
    assert [system.scores[wrong_sentences].mean for system in board.systems] == [100, 0]
    assert board.systems[1].judgement.verdict == "helps"
    scorer = Scorer(REFERENCES[:2], "en", [wrong_sentences])
    assert scorer.scores(scorer.statistics([REFERENCES[0], ""])) == {wrong_sentences: 50}


def test_a_study_tests_with_the_metric_that_it_asks_for(wrong_sentences):
    def metrics_of(**changes):
        return tagbench.load_study("opus").model_copy(update=changes).test_metrics

    assert metrics_of(metric="ter") == TEST_METRICS
    assert metrics_of(metric="content2") == TEST_METRICS + CONTENT_METRICS
    assert metrics_of(metric=wrong_sentences) == (*TEST_METRICS, wrong_sentences)
