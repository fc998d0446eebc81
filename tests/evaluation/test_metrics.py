import random
import sys

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

import tagbench
from tagbench.evaluation.metrics.languages import stopwords
from tagbench.evaluation.metrics.names import CONTENT_METRICS, TEST_METRICS
from tagbench.evaluation.scorer import Scorer
from tagbench.evaluation.statistics.resampling import score_of

sentences = st.lists(st.sampled_from(["a", "b", "the", "Bär", ","]), max_size=8).map(" ".join)


def scores(reference, hypothesis):
    scorer = Scorer([reference], "xx")
    return scorer.scores(scorer.statistics([hypothesis]))


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5))
def test_scores_from_statistics_equal_the_libraries_own(pairs):
    references, hypotheses = zip(*pairs, strict=True)
    scorer = Scorer(references, "en", TEST_METRICS)
    statistics = scorer.statistics(hypotheses)
    ours = scorer.scores(statistics)
    assert ours["bleu"] == pytest.approx(sacrebleu.corpus_bleu(hypotheses, [references]).score)
    assert ours["chrf"] == pytest.approx(sacrebleu.corpus_chrf(hypotheses, [references]).score)
    assert ours["ter"] == pytest.approx(sacrebleu.corpus_ter(hypotheses, [references]).score)
    for metric, table in statistics.items():
        assert score_of(metric, np.array([table.sum(0)]))[0] == pytest.approx(ours[metric]), metric


@pytest.mark.parametrize("seed", range(12))
def test_ter_equals_sacrebleus_on_long_scrambled_sentences(seed):
    draw = random.Random(seed)
    words = [str(draw.randrange(25)) for _ in range(draw.randrange(10, 70))]
    phrases = [words[start : start + 4] for start in range(0, len(words), 4)]
    reference, hypothesis = " ".join(words), " ".join(map(" ".join, draw.choices(phrases, k=draw.randrange(1, 14))))
    scorer = Scorer([reference], "en", ["ter"])
    assert (
        scorer.scores(scorer.statistics([hypothesis]))["ter"] == sacrebleu.corpus_ter([hypothesis], [[reference]]).score
    )


def test_rouge_reads_every_script():
    assert scores("Это простой тест", "это простой тест")["rouge2"] == 100
    assert scores("Bär", "Bör")["rouge1"] == 0
    assert scores("हिन्दी भाषा", "हिन्दी")["rouge1"] == pytest.approx(200 / 3)
    assert scores("我爱你", "我恨你")["rouge1"] == pytest.approx(200 / 3)


def test_korean_is_scored_on_morphemes():
    scorer = Scorer(["나는 밥을 먹었다."], "ko_KR")
    got = scorer.scores(scorer.statistics(["나는 밥도 먹었다."]))
    assert got["rouge1"] == pytest.approx(100 * 6 / 7)
    assert (
        got["bleu"] == sacrebleu.corpus_bleu(["나는 밥도 먹었다."], [["나는 밥을 먹었다."]], tokenize="ko-mecab").score
    )
    assert "ko-mecab" in scorer.signatures["bleu"]


@pytest.mark.parametrize(
    ("language", "reference", "hypothesis"),
    [
        ("en", "The children bought two houses.", "A child buys the house"),
        ("de", "Die Kinder kauften Häuser.", "Ein Kind kauft das Haus"),
        ("cs", "Studenti a knihy", "student s knihou"),
        ("ru", "Студенты и книги", "студент с книгой"),
    ],
)
def test_content_scores_see_neither_stopwords_nor_endings(language, reference, hypothesis):
    scorer = Scorer([reference, "."], language, ["rouge2", *CONTENT_METRICS], stopwords(language, None))
    assert list(scorer.scores(scorer.statistics([hypothesis, "."])).values()) == [0, 100, 100, 100]


def test_a_users_stopwords_replace_the_built_in_ones(tmp_path):
    for name, text in {
        "ref": "The red house",
        "hyp": "A blue house",
        "stop": "\ufeff# colours\r\nRed, BLUE\r\n",
    }.items():
        (tmp_path / name).write_text(text)
    board = tagbench.score(
        tmp_path / "ref", [tmp_path / "hyp"], "en", metrics=["content1"], stopwords=tmp_path / "stop"
    )
    assert board.systems[0].scores["content1"].mean == 50
    assert "stop:2-" in board.signatures["content1"]


def test_a_language_without_lemmas_is_refused():
    with pytest.raises(tagbench.UsageError, match="no lemmas for the language qaa"):
        Scorer(["a"], "qaa", ["content1"])


def test_a_missing_extra_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mecab_ko", None)
    with pytest.raises(tagbench.UsageError, match=r"Scoring Korean needs .* -m pip install .*kiwipiepy.*sacrebleu\[ko"):
        Scorer(["a"], "ko")


def test_rouge_has_its_textbook_values():
    got = scores("a b c d", "a c b d")
    assert (got["rouge1"], got["rouge2"], got["rougeL"]) == (100, 0, 75)


def test_outputs_of_another_length_are_refused():
    with pytest.raises(ValueError, match="1 hypotheses for 2 references"):
        Scorer(["a", "b"], "en").statistics(["a"])
