import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from tagbench.scoring.metrics import Scorer
from tagbench.scoring.names import TEST_METRICS
from tagbench.scoring.resampling import score_of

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


def test_rouge_has_its_textbook_values():
    got = scores("a b c d", "a c b d")
    assert (got["rouge1"], got["rouge2"], got["rougeL"]) == (100, 0, 75)


def test_outputs_of_another_length_are_refused():
    with pytest.raises(ValueError, match="1 hypotheses for 2 references"):
        Scorer(["a", "b"], "en").statistics(["a"])
