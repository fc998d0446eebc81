import json
import random

import numpy as np
import pytest
from sacrebleu import BLEU, CHRF
from scipy import stats

import tagbench
from calibration import LUCKS, MAX_SEEDS, SEEDS, Design, pooled_false_rate, verdict_rate
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.cli.main import main
from tagbench.evaluation.statistics.noise import Noise, Spread, spread_of
from tagbench.evaluation.statistics.resampling import resample, score_of
from tagbench.evaluation.statistics.sample_size import is_limited_by_test_set, needs, needs_for_margin
from tagbench.evaluation.statistics.significance import Effect, effect_of, holm, verdict
from tagbench.evaluation.statistics.verdicts import judge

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


@pytest.mark.parametrize("luck", LUCKS)
@pytest.mark.parametrize("cells", [1, 4])
@pytest.mark.parametrize("seeds", SEEDS)
def test_with_no_true_effect_at_most_six_percent_of_studies_get_a_verdict(seeds, cells, luck):
    assert verdict_rate(Design(seeds, cells, luck=LUCKS[luck]), studies=600)[0] <= 0.06


def test_stopping_on_the_width_keeps_the_level():
    assert pooled_false_rate(Design(MAX_SEEDS), studies=1500, is_auto=True) <= 0.06


@pytest.mark.parametrize(("seeds", "cells", "power"), [(3, 1, 0.12), (5, 1, 0.36), (3, 4, 0.35), (5, 4, 0.57)])
def test_one_point_is_detected_as_often_as_the_noise_allows(seeds, cells, power):
    sampling_error = 0.05
    assert verdict_rate(Design(seeds, cells, effect=1), 400)[1] > power - sampling_error


def test_without_test_noise_it_is_the_paired_t_test():
    differences = (0.4, 1.3, 0.9, 2.0)
    effect, theirs = Effect(differences, 0), stats.ttest_1samp(differences, 0)
    assert (effect.p, *effect.interval) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


@pytest.mark.parametrize("freedom", [1, 2, 9, 2000])
def test_the_error_is_a_t_for_the_seeds_plus_a_normal_for_the_test_set(freedom):
    def beyond(size):
        test_errors = np.linspace(-3, 3, 2001)
        weights = stats.norm.pdf(test_errors, scale=0.3)
        return 2 * np.average(stats.t.sf((size - test_errors) / 0.2, freedom), weights=weights)

    noise = Noise(seeds=4, spread=Spread(4 * 0.2**2, freedom), test_variance=0.3**2)
    assert noise.p(-0.7) == pytest.approx(beyond(0.7), rel=1e-5)
    assert beyond(noise.margin) == pytest.approx(0.05, rel=1e-5)


def test_noise_that_differs_between_runs_is_not_counted_as_the_test_sets_too():
    random = np.random.default_rng(0)
    differences = random.normal(0, 0.2, 20_000) + random.normal(0, 0.5, (4, 20_000))
    assert effect_of(differences).test_variance == pytest.approx(0.2**2, rel=0.1)
    assert effect_of(differences).run_test_variance == pytest.approx(0.5**2, rel=0.1)
    assert effect_of(differences[:1]).test_variance == pytest.approx(0.2**2 + 0.5**2, rel=0.1)


def test_the_spread_of_several_variants_is_the_mean_variance_of_their_differences():
    scores = np.random.default_rng(0).normal(size=(3, 5))
    variances = [np.var(scores[one] - scores[other], ddof=1) for one, other in ((0, 1), (0, 2), (1, 2))]
    assert spread_of([scores]) == Spread(pytest.approx(np.mean(variances)), freedom=8, freedom_per_seed=2)
    assert spread_of([scores, scores[:2, :3]]).freedom == 10


def test_a_comparison_that_is_far_noisier_than_the_like_runs_keeps_its_own_spread():
    quiet = np.random.default_rng(0).normal(0, 0.2, (4, 2, 3))
    with_stall = quiet.copy()
    with_stall[0, 1, 0] -= 9
    calm, stalled = (
        Effect(tuple(cells[0, 1] - cells[0, 0]), 0, pooled=spread_of(cells)) for cells in (quiet, with_stall)
    )
    assert (calm.noise.spread.freedom, stalled.noise.spread.freedom) == (8, 2)


def test_an_interval_that_excludes_zero_never_stands_beside_a_bare_inconclusive():
    effect = Effect((0.7, 1.1, 1.2), 0.001)
    assert effect.interval[0] > 0
    assert judge(effect, effect.p, "bleu", None).label == "helps"
    assert judge(effect, 3 * effect.p, "bleu", None).label == "inconclusive after correction"
    assert judge(Effect((0, 2, 1), 0), 0.9, "bleu", None).label == "inconclusive"


def test_a_larger_test_set_also_lessens_the_spread_that_came_of_its_sentences():
    noise = Noise(3, Spread(1.0, 2), test_variance=0.04, run_test_variance=0.8)
    assert noise.with_more(3, test_factor=4) == Noise(3, Spread(pytest.approx(0.4), 2), 0.01, 0.2)
    assert [is_limited_by_test_set(noise, 0.5, max_seeds) for max_seeds in (10, 50)] == [True, False]


def test_what_a_margin_is_said_to_need_reaches_it():
    noise = Noise(3, Spread(0.2, 4, 2), test_variance=0.09)
    need = needs_for_margin(noise, 0.5)
    assert noise.with_more(need.seeds, need.test_factor).margin <= 0.5
    assert noise.with_more(need.seeds - 1, need.test_factor).margin > 0.5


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
    assert needs(Effect((0.4, 0.5, 0.6), 1), comparisons=1).test_factor == pytest.approx(15.7, abs=0.05)


def test_sentences_of_one_document_are_resampled_together():
    table = np.column_stack([np.repeat([0.0, 1] * 5, 16), np.ones(160)])
    by_line, by_document = (
        score_of("mean", resample({0: table}, np.arange(160) // size, 4000)[0]).std() for size in (1, 16)
    )
    few_documents = stats.t.ppf(0.975, 9) / stats.norm.ppf(0.975) * (10 / 9) ** 0.5  # What a t-test on ten allows for.
    assert by_document / by_line == pytest.approx(4 * few_documents, rel=0.05)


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
