"""`keep_weights: chosen` in the planner, against workers that only pretend."""

import math
import random

import pytest

import tagbench
from support import small_study
from sweep.lab import Lab
from tagbench.sweep.ledger_state import Retraining
from tagbench.sweep.sizes import file_bytes, likely_vocabulary

FORKED = {
    "train": {"epochs": 8},
    "grid": {"optim": ["sgd", "adam"], "learning_rate": [0.1, 0.01], "decay_start": ["off", 2, 5]},
    "seeds": [1, 2],
    "final_seeds": 3,
    "keep_optimizer": "none",
}
RATES = {"grid": {"learning_rate": [0.001, 0.01, 0.1]}, "keep_weights": "chosen", "keep_optimizer": "none"}
RANGE = {"low": 1e-4, "high": 1, "log": True}
STUDIES = {
    "forks": FORKED | {"variants": ["clean", "tagged", "finetuned"]},
    "halving": FORKED | {"search": "halving"},
    "close rates": {"grid": {"learning_rate": [1, 1.15, 1.3, 1.5, 1.7, 2, 3]}, "seeds": [1, 2], "final_seeds": "auto"},
    "setups": {"grid": {"beam_size": [1, 5], "learning_rate": [1, 2, 3], "epochs": [2, 3]}, "seeds": [1, 2]},
    "tpe": {"grid": {"learning_rate": RANGE}, "search": "tpe", "trials": 8, "seeds": [1, 2]},
    "tpe in setups": {"grid": {"learning_rate": RANGE, "beam_size": [1, 5]}, "search": "tpe", "trials": 8},
    "tpe with shared models": {"grid": {"tag_dropout": {"low": 0.1, "high": 0.5}}, "search": "tpe", "trials": 8},
}


def close(variant, recipe, rates):
    """Losses within a few percent of each other, so that the variants have best cells of their own, and like cells."""
    key = variant, recipe.optim, recipe.seed, rates, recipe.tag_dropout and recipe.tag_dropout.rate
    return 3 - 0.1 * len(rates) + 0.1 * random.Random(repr(key)).random()


def findings(plan):
    runs = [
        (run.name, run.status, run.checkpoint.best, run.evaluations, run.noise_test, run.probes) for run in plan.runs
    ]
    return runs, plan.choices


def with_weights(lab, plan):
    return {run.name for run in plan.runs if run.models[0].checkpoint.best in lab.blobs}


def waiting_for_weights(plan):
    return {run.name for run in plan.runs if run.needs_retraining}


@pytest.mark.parametrize("settings", STUDIES.values(), ids=STUDIES)
def test_in_any_order_the_results_and_the_training_are_those_of_keeping_all(tmp_path, settings):
    keeping_all = Lab(tmp_path, close)
    expected = findings(keeping_all.run(**settings))
    for order in range(2):
        lab = Lab(tmp_path, close, order)
        assert findings(lab.run(**settings, keep_weights="chosen")) == expected
        assert lab.epochs == keeping_all.epochs
        assert lab.stored < keeping_all.stored


def test_only_the_weights_of_the_tested_runs_stay(tmp_path):
    lab = Lab(tmp_path, close)
    done = lab.run(**FORKED, keep_weights="chosen")
    tested = {run.name for run in done.runs if "test" in run.evaluations}
    assert any(run.noise_test for run in done.runs)
    assert (with_weights(lab, done), lab.stored) == (tested, len(tested))


@pytest.mark.parametrize(("keep", "workers"), [("chosen", 1), ("chosen", 3), ("all", 3)])
def test_the_forecast_bounds_the_disk_and_is_not_far_above_it(tmp_path, keep, workers):
    lab = Lab(tmp_path, close)
    lab.workers = workers
    lab.run(**FORKED | {"grid": FORKED["grid"] | {"optim": ["adadelta", "adam"]}}, keep_weights=keep, probes=False)
    forecast, cell = tagbench.forecast(lab.study, workers=workers), lab.study.cells[0]
    model = file_bytes(cell, likely_vocabulary(cell))["best"]
    snapshots = 2 * 4 * workers  # Which these workers do not take.
    assert lab.stored <= forecast.disk / model <= lab.stored + 2 * 4
    assert lab.peak <= forecast.peak_disk / model - snapshots <= 2 * lab.peak


def test_halving_drops_the_states_of_beaten_cells_before_the_rung_is_complete(tmp_path):
    settings = {"train": {"epochs": 8}, "grid": {"learning_rate": list(range(1, 17))}, "search": "halving"}
    peaks = {}
    for keep in ("all", "chosen"):
        lab = Lab(tmp_path)
        lab.workers = 1
        lab.run(**settings, variants="clean", keep_weights=keep)
        peaks[keep] = lab.peak
    assert peaks["chosen"] <= 4 * (8 + 2) < 4 * 16 <= peaks["all"]


def test_the_reference_study_takes_under_30_gb_on_two_workers():
    assert tagbench.forecast(tagbench.load_study("opus"), workers=2).peak_disk < 30e9


def test_the_setting_can_be_switched_on_and_off_without_any_job(tmp_path):
    lab = Lab(tmp_path, close)
    done = lab.run(**FORKED)
    for keep in ("chosen", "all"):
        assert findings(lab.run(**FORKED, keep_weights=keep)) == findings(done)
        assert not lab.ran
        assert with_weights(lab, done) == {run.name for run in done.runs if "test" in run.evaluations}


@pytest.mark.parametrize("keep", ["chosen", "all"])
def test_removed_weights_are_trained_again_only_when_that_is_asked_for(tmp_path, keep):
    lab, changed = Lab(tmp_path), RATES | {"decode": {"beam_size": 2}, "keep_weights": keep}
    lab.run(**RATES)
    assert len(waiting_for_weights(lab.run(**changed))) == 4
    assert lab.epochs == 0
    lab.retraining = Retraining(where_needed=True)
    done = lab.run(**changed)
    assert (lab.epochs, len(with_weights(lab, done))) == (4 * 2, 2 if keep == "chosen" else 6)
    assert findings(done) == findings(Lab(tmp_path).run(**changed))


def test_a_cell_that_wins_only_with_a_further_seed_waits_for_its_first_seeds_weights(tmp_path):
    lab = Lab(tmp_path, lambda _, recipe, rates: {1: 3 + rates[0], 2: 2 - 10 * rates[0]}[recipe.seed])
    lab.run(**RATES)
    done = lab.run(**RATES, seeds=[1, 2])
    assert waiting_for_weights(done) == {f"qaa-en.{name}.learning_rate=0.1.seed1" for name in ("clean", "tagged")}
    assert lab.epochs == 6 * 2


def test_a_larger_test_set_asks_for_the_weights_of_the_like_cells(tmp_path):
    lab, settings = Lab(tmp_path, lambda *_: 3), RATES | {"seeds": [1, 2]}
    like = {run.name for run in lab.run(**settings).runs if run.noise_test}
    assert waiting_for_weights(lab.run(**settings, slice={"train": 64, "valid": 8, "test": 9})) == like != set()


def test_lost_weights_of_a_chosen_run_are_still_made_again(tmp_path):
    lab = Lab(tmp_path)
    del lab.blobs[lab.run(**RATES).runs[0].checkpoint.best]
    assert (waiting_for_weights(lab.run(**RATES)), lab.epochs) == (set(), 2)


def test_a_cell_with_a_failed_run_keeps_its_weights_for_the_retry(tmp_path):
    lab = Lab(tmp_path)
    lab.fails = lambda job: job.kind == "train" and "tagged.learning_rate=0.001" in job.label
    lab.run(**RATES)
    lab.fails, lab.states = lambda job: False, {}
    done = lab.run(**RATES)
    assert (done.choices.by_pair["qaa-en"].matched.name, lab.epochs, lab.stored) == ("learning_rate=0.001", 2, 2)


def test_diverged_cells_do_not_displace_one_that_can_be_chosen(tmp_path):
    lab = Lab(tmp_path, lambda variant, recipe, rates: 3 if rates[0] == 0.1 else math.inf)
    assert len(with_weights(lab, lab.run(**RATES))) == 2


def test_when_a_new_cell_wins_the_former_winner_and_its_final_seeds_go(tmp_path):
    lab = Lab(tmp_path)
    lab.run(**RATES | {"grid": {"learning_rate": [0.01, 0.1]}}, final_seeds=3)
    done = lab.run(**RATES, final_seeds=3)
    assert (lab.epochs, lab.stored, len(with_weights(lab, done))) == (6 * 2, 6, 6)


def test_weights_that_a_chosen_run_shares_with_a_beaten_one_stay(tmp_path):
    lab = Lab(tmp_path, lambda variant, recipe, rates: 2 if recipe.tag_dropout else 3)
    done = lab.run(**RATES | {"grid": {"tag_dropout": [0.1, 0]}})
    assert {run.name for run in done.runs} - with_weights(lab, done) == {"qaa-en.tagged.tag_dropout=0.seed1"}
    assert lab.epochs == 3 * 2


def test_the_chosen_runs_can_go_on_for_more_epochs(tmp_path):
    done = Lab(tmp_path).run(**RATES | {"keep_optimizer": "all"})
    assert {run.cell.name for run in done.runs if run.can_continue} == {"learning_rate=0.001"}


def test_a_study_that_keeps_all_is_stored_as_it_was_before_the_setting(tmp_path):
    assert "keep_weights" not in small_study(tmp_path).model_dump_json()
