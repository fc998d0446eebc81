import json
import random

import numpy as np
import pytest
from sacrebleu import BLEU, CHRF
from scipy import stats

import tagbench
from calibration import SEEDS, verdict_rate
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.cli.main import main
from tagbench.evaluation.statistics.resampling import resample, score_of
from tagbench.evaluation.statistics.significance import Effect, holm, needs, verdict

REFERENCES = [target for _, target in sentence_pairs("Law", "qaa", 1000)]


def spoilt(rate, seed=0):
    draw = random.Random(seed)
    return [" ".join(word for word in line.split() if draw.random() > rate) for line in REFERENCES]


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("stalls", [False, True])
@pytest.mark.parametrize("seeds", SEEDS)
def test_with_no_true_effect_at_most_six_percent_of_studies_get_a_verdict(seeds, stalls):
    assert verdict_rate(seeds, 0, stalls, studies=600)[0] <= 0.06


def test_ten_seeds_usually_detect_one_point_and_three_rarely():
    assert verdict_rate(3, 1, False, 200)[1] < 0.25 < 0.5 < verdict_rate(10, 1, False, 200)[1]


def test_without_test_noise_it_is_the_paired_t_test():
    differences = (0.4, 1.3, 0.9, 2.0)
    effect, theirs = Effect(differences, 0), stats.ttest_1samp(differences, 0)
    assert (effect.p, *effect.interval) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    assert Effect(differences, 0.2).error ** 2 == pytest.approx(effect.error**2 + 0.2)


def test_holm_has_its_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])


@pytest.mark.parametrize(
    ("differences", "metric", "expected"),
    [
        ((2, 2.1, 1.9), "bleu", "helps"),
        ((-2, -2.1, -1.9), "bleu", "hurts"),
        ((-2, -2.1, -1.9), "ter", "helps"),
        ((0.2, 0.21, 0.19), "bleu", "no meaningful effect"),
        ((0, 2, 1), "bleu", "inconclusive"),
        ((30,), "bleu", "no verdict"),
    ],
)
def test_verdicts(differences, metric, expected):
    effect = Effect(differences, 0.001)
    assert verdict(effect, effect.p, metric) == expected


def test_needs_agree_with_a_power_table_and_notice_a_small_test_set():
    assert needs(Effect((-0.5, 0.5, 1.5), 0), comparisons=1).seeds == 10  # An effect of one standard deviation.
    assert needs(Effect((0.4, 0.5, 0.6), 1), comparisons=1).test_factor == 16


def test_sentences_of_one_document_are_resampled_together():
    table = np.column_stack([np.repeat([0.0, 1] * 5, 16), np.ones(160)])
    by_line, by_document = (
        score_of("mean", resample({0: table}, np.arange(160) // size, 4000)[0]).std() for size in (1, 16)
    )
    assert by_document / by_line == pytest.approx(4, rel=0.1)


def test_identical_outputs_give_p_of_one(write):
    output = write("a", spoilt(0.2))
    effects = tagbench.score(write("ref", REFERENCES), [output, output], "en").systems[1].effects
    assert {(effect.p, effect.interval) for effect in effects.values()} == {(1, (0, 0))}


@pytest.mark.parametrize(("name", "metric"), [("bleu", BLEU()), ("chrf", CHRF())])
def test_a_single_outputs_interval_agrees_with_sacrebleus_bootstrap(write, name, metric):
    ours = (
        tagbench.score(write("ref", REFERENCES), [write("a", spoilt(0.2))], "en", metrics=[name])
        .systems[0]
        .scores[name]
    )
    theirs = metric.corpus_score(spoilt(0.2), [REFERENCES], n_bootstrap=1000)
    assert ours.mean == pytest.approx(theirs.score)
    assert ours.interval[1] - ours.mean == pytest.approx(theirs._ci, rel=0.1)


def test_the_command_compares_systems_of_several_seeds_and_takes_learned_scores(write, capsys):
    rates = [0.3] * 3 + [0.1] * 3
    outputs = [write(f"out{n}", spoilt(rate, n)) for n, rate in enumerate(rates)]
    learned = [
        write(f"comet{n}", [f"out\tSegment {i}\tscore: {1 - r}" for i in range(1000)] + ["out\tscore: 0"])
        for n, r in enumerate(rates)
    ]
    learned[0] = write("plain", [0.7] * 1000)
    arguments = ["score", "--ref", write("ref", REFERENCES), "--lang", "en", "--seeds", "3", "--metrics", "BLEU"]
    assert main([*arguments, "--hyp", *outputs, "--sentence-scores", *learned, "--json"]) == 0
    baseline, system = json.loads(capsys.readouterr().out)["systems"]
    assert (baseline["verdict"], system["verdict"]) == (None, "helps")
    assert system["effects"]["learned"]["mean"] == pytest.approx(20)
    assert baseline["scores"]["bleu"]["by_seed"][0] == pytest.approx(
        BLEU().corpus_score(spoilt(0.3), [REFERENCES]).score
    )


def test_files_of_unequal_length_are_refused(write):
    with pytest.raises(tagbench.UsageError, match=r"short has 10 lines but .*ref has 1,000"):
        tagbench.score(write("ref", REFERENCES), [write("short", REFERENCES[:10])], "en")


def test_a_learned_score_that_is_no_number_is_named(write):
    with pytest.raises(tagbench.UsageError, match="line 2: '0,8' is not a number"):
        tagbench.score(write("ref", "ab"), [write("out", "ab")], "en", sentence_scores=[write("comet", [0.5, "0,8"])])
