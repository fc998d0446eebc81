"""The planner, against workers that only pretend: a cell's quality is a formula."""

import math
from collections import Counter

import pytest

import tagbench
from support import small_study
from sweep.lab import Lab
from tagbench.engine.checkpoint import Checkpoint
from tagbench.study.consistency import count_runs
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.planner import plan
from tagbench.sweep.succession import Prepared, left_out

REFERENCE = {
    "train": {"epochs": 18},
    "grid": {
        "optim": ["sgd", "adam", "adadelta"],
        "learning_rate": [1, 0.1, 0.01, 0.001],
        "decay_start": ["off", 5, 10],
    },
}


def statuses(plan):
    return {run.name: run.status for run in plan.runs}


def on_test_sets(plan):
    return {(run.variant, run.cell.name, run.seed) for run in plan.runs if "test" in run.evaluations}


def test_decay_starts_share_a_trunk_as_forecast(tmp_path):
    lab = Lab(tmp_path)
    done = lab.run(**REFERENCE)
    assert lab.epochs == 39 * 12 * 2
    assert [len(run.checkpoint.curve) for run in done.runs] == [18] * 72
    forecast = tagbench.forecast(lab.study)
    assert (forecast.steps, forecast.steps_unshared) == (6 * lab.epochs, 6 * 54 * 12 * 2)
    assert (forecast.training_jobs, forecast.decodes) == (lab.ran["train"], lab.ran["decode"])


@pytest.mark.parametrize(("keep", "states"), [("none", 0), ("chosen", 2), ("auto", 72), ("all", 72)])
def test_each_runs_best_weights_are_kept_and_the_states_that_were_asked_for(tmp_path, keep, states):
    lab = Lab(tmp_path)
    done = lab.run(**REFERENCE, keep_optimizer=keep)
    checkpoints = {blob for result in lab.results.values() if isinstance(result, Checkpoint) for blob in result.blobs}
    continuable = [run for run in done.runs if run.can_continue]
    expected = {run.checkpoint.best for run in done.runs}.union(*(run.checkpoint.blobs for run in continuable))
    assert (checkpoints & lab.blobs.keys(), len(continuable)) == (expected, states)


def test_more_epochs_go_on_from_the_states_that_were_kept(tmp_path):
    lab, settings = Lab(tmp_path), {"grid": {"learning_rate": [0.1, 0.001]}, "keep_optimizer": "chosen"}
    lab.run(train={"epochs": 18, "optim": "adam"}, **settings)
    lab.run(train={"epochs": 19, "optim": "adam"}, **settings)
    assert lab.epochs == 2 * 1 + 2 * 19  # The cell that lost has kept no state.


def test_trunks_go_before_short_work(tmp_path):
    study = small_study(
        tmp_path, train={"epochs": 9}, grid=[{"optim": "sgd"}, {"optim": "adam", "decay_start": ["off", 2]}]
    )
    jobs = plan(study, tagbench.prepare(study, tmp_path / "out"), "fp32", LedgerState({}, bool)).jobs
    first = max(jobs, key=lambda job: job.priority).spec
    assert (first.recipe.optim, len(first.rates)) == ("adam", 2)


def test_a_grown_study_runs_only_what_is_new(tmp_path):
    lab, train = Lab(tmp_path), {"epochs": 4, "optim": "adam"}
    lab.run(train=train, grid={"learning_rate": [0.1]})
    lab.run(train=train, grid={"learning_rate": [0.1]}, name="renamed")
    assert not lab.ran
    lab.run(train=train, grid={"learning_rate": [0.1, 0.01]}, seeds=[1, 2])
    assert lab.epochs == 3 * 2 * 4
    lab.run(train=train, grid={"learning_rate": [0.1]}, decode={"beam_size": 2})
    assert (lab.epochs, lab.ran["decode"]) == (0, 4 + 5)  # Two splits of two runs, and the probes.


def test_a_deleted_trunk_is_trained_again_once_for_the_forks_that_need_it(tmp_path):
    lab = Lab(tmp_path)
    lab.run(train={"epochs": 6}, variants="clean", grid={"decay_start": ["off", 3]})
    done = lab.run(train={"epochs": 6}, variants="clean", grid={"decay_start": ["off", 3, 4, 5]})
    assert lab.epochs == 4 + 2 + 2
    assert set(statuses(done).values()) == {"finished"}


def test_changed_data_reuses_nothing_and_loses_nothing(tmp_path):
    lab = Lab(tmp_path)
    lab.run()
    lab.run(slice={"train": 65, "valid": 8, "test": 8})
    assert lab.epochs == 4
    lab.run()
    assert not lab.ran


def test_variants_are_tested_at_the_matched_cell_and_at_each_ones_best(tmp_path):
    losses = {"clean": {1: 2, 2: 2.2, 3: 9, 4: 5}, "tagged": {1: 9, 2: 2.2, 3: 2, 4: 5}}
    lab = Lab(tmp_path, lambda variant, recipe, rates: losses[variant][rates[0]])
    done = lab.run(grid={"learning_rate": [1, 2, 3, 4]}, final_seeds=3)
    choice = done.choices.by_pair["qaa-en"]
    assert [cell.axes["learning_rate"] for cell in (choice.matched, *choice.best.values())] == [2, 1, 3]
    places = [(1, 1), (3, 1), (2, 1), (2, 2), (2, 3)]
    assert on_test_sets(done) == {
        (variant, f"learning_rate={rate}", seed) for variant in losses for rate, seed in places
    }


def test_a_diverged_seed_counts_against_its_cell(tmp_path):
    lab = Lab(tmp_path, lambda _, recipe, rates: 3 if rates[0] == 2 else math.inf if recipe.seed == 2 else 2)
    done = lab.run(grid={"learning_rate": [1, 2]}, seeds=[1, 2])
    assert done.choices.by_pair["qaa-en"].matched.name == "learning_rate=2"
    assert Counter(statuses(done).values()) == {"finished": 6, "diverged": 2}


@pytest.mark.parametrize("search", ["grid", "halving"])
def test_if_everything_diverges_nothing_is_chosen(tmp_path, search):
    done = Lab(tmp_path, lambda *_: math.inf).run(grid={"learning_rate": [1, 2, 3, 4]}, search=search)
    assert (done.choices.by_pair, set(statuses(done).values())) == ({}, {"diverged"})


@pytest.mark.parametrize("kind", ["train", "decode"])
@pytest.mark.parametrize("search", ["grid", "halving"])
def test_a_cell_with_a_failed_run_is_not_chosen_and_the_rest_goes_on(tmp_path, kind, search):
    lab = Lab(tmp_path)
    lab.fails = lambda job: job.kind == kind and "tagged.learning_rate=0.001" in job.label
    done = lab.run(grid={"learning_rate": [0.001, 0.01, 0.1, 1]}, search=search)
    assert done.choices.by_pair["qaa-en"].matched.name == "learning_rate=0.01"
    assert statuses(done)["qaa-en.tagged.learning_rate=0.001.seed1"] == "failed"
    assert len(done.jobs) == 1
    lab.fails, lab.states = lambda job: False, {}
    assert (
        lab.run(grid={"learning_rate": [0.001, 0.01, 0.1, 1]}, search=search)
        .choices.by_pair["qaa-en"]
        .matched.name.endswith("0.001")
    )


@pytest.mark.parametrize("kind", ["decode", "score", "attend"])
def test_a_failed_probe_leaves_its_run_finished(tmp_path, kind):
    lab = Lab(tmp_path)
    lab.run(probes=False)
    lab.fails = lambda job: job.kind == kind
    done = lab.run()
    assert set(statuses(done).values()) == {"finished"}
    assert done.jobs and {job.id for job in done.jobs} == lab.states.keys()


def test_cancelling_a_run_spares_the_trunk_that_it_shares(tmp_path):
    lab = Lab(tmp_path)
    lab.cancelled = {"qaa-en.clean.decay_start=off.seed1"}
    done = lab.run(variants="clean", train={"epochs": 4}, grid={"decay_start": ["off", 2]})
    assert (list(statuses(done).values()), lab.epochs) == (["cancelled", "finished"], 4)


def test_halving_finds_the_winner_in_any_order_for_a_fraction_of_the_work(tmp_path):
    labs = [Lab(tmp_path, order=order) for order in range(3)]
    first, *others = [lab.run(**REFERENCE, search="halving", seeds=[1, 2]) for lab in labs]
    assert all(statuses(other) == statuses(first) for other in others)
    assert first.choices.by_pair["qaa-en"].matched.name == "optim=adam,learning_rate=0.001,decay_start=5"
    assert labs[0].epochs < 39 * 12 * 4 / 4
    finalists = {run.cell.name for run in first.runs if run.status == "finished"}
    for run in first.runs:
        assert (run.status == "pruned") == (run.cell.name not in finalists)
        assert run.seed == 1 or run.cell.name in finalists
    reached = {
        (run.cell.train.optim, run.cell.train.learning_rate, len(run.checkpoint.curve) <= 5) for run in first.runs
    }
    assert len(reached) == 12  # Cells that have not forked yet stand or fall together.


def test_halving_keeps_for_all_variants_a_cell_that_one_wants(tmp_path):
    lab = Lab(tmp_path, lambda variant, recipe, rates: rates[0] if variant == "clean" else 9 - rates[0])
    done = lab.run(train={"epochs": 8}, grid={"learning_rate": list(range(1, 9))}, search="halving")
    kept = Counter(run.cell.axes["learning_rate"] for run in done.runs if run.status == "finished")
    assert kept[1] == kept[8] == 2


def test_tpe_spends_its_trials_near_the_best_rate_in_any_order(tmp_path):
    settings = {
        "grid": {"learning_rate": {"low": 1e-6, "high": 1, "log": True}},
        "search": "tpe",
        "trials": 22,
        "seeds": [1, 2],
    }
    first, second = (Lab(tmp_path, order=order).run(**settings) for order in range(2))
    assert statuses(first) == statuses(second)
    assert Counter(run.seed for run in first.runs) == {1: 2 * 22, 2: 2 * 3}
    assert 0.0005 < first.choices.by_pair["qaa-en"].matched.axes["learning_rate"] < 0.002


def test_rivals_are_trained_at_the_matched_cell_and_tuned_as_long_as_their_baseline(tmp_path):
    lab = Lab(tmp_path)
    done = lab.run(
        variants=["finetuned", "single"],
        grid={"learning_rate": [0.1, 0.001]},
        slice={"train": {"Finance": 32, "Law": 64, "Medicine": 96}, "valid": 8, "test": 8},
    )
    runs = {run.variant: run for run in done.runs if "test" in run.evaluations}
    assert {run.cell.name for run in runs.values()} == {"learning_rate=0.001"}
    assert [len(runs[name].models) for name in ("clean", "continued", "finetuned", "single")] == [1, 1, 3, 3]
    further = {
        (m.recipe.origin, m.recipe.epoch_size, m.cell.train.rates)
        for name in ("continued", "finetuned")
        for m in runs[name].models
    }
    assert further == {(runs["clean"].checkpoint.best, 64, (0.00025,) * 3)}
    assert (tagbench.forecast(lab.study).training_jobs, tagbench.forecast(lab.study).decodes) == (
        lab.ran["train"],
        lab.ran["decode"],
    )


def test_a_run_whose_parent_or_every_part_diverged_has_diverged(tmp_path):
    lab = Lab(tmp_path, lambda variant, recipe, rates: math.inf if recipe.seed == 2 else 2)
    done = lab.run(variants=["finetuned", "single"], seeds=[1, 2])
    assert {(run.seed, run.status) for run in done.runs} == {(1, "finished"), (2, "diverged")}
    assert len(done.runs) == 8


def test_lost_weights_are_trained_again_only_if_they_are_needed(tmp_path):
    lab, grid = Lab(tmp_path), {"learning_rate": [0.1, 0.001]}
    for run in lab.run(grid=grid).runs:
        del lab.blobs[run.checkpoint.best]
    assert set(statuses(lab.run(grid=grid)).values()) == {"finished"}
    assert lab.epochs == 2 * 2


def test_tag_dropout_as_an_axis_trains_the_clean_model_once(tmp_path):
    lab = Lab(tmp_path)
    lab.run(grid={"tag_dropout": [0, 0.1, 0.2]})
    assert lab.epochs == (1 + 3) * 2


def test_a_job_under_way_goes_on_when_the_run_that_it_stops_for_is_cancelled(tmp_path):
    study = small_study(tmp_path, variants="clean", train={"epochs": 9}, grid={"decay_start": ["off", 3, 6]})
    data = tagbench.prepare(study, tmp_path / "out")
    (trunk,) = plan(study, data, "fp32", LedgerState({}, bool)).jobs
    record = LedgerState({}, bool, {trunk.id: "running"}, {"qaa-en.clean.decay_start=3.seed1"})
    assert [job.id for job in plan(study, data, "fp32", record).jobs] == [trunk.id]


def test_one_diverged_part_leaves_only_its_own_domain_without_output(tmp_path):
    lab, seen = Lab(tmp_path), []

    def loss(variant, recipe, rates):
        seen.extend([recipe] * (variant == "single"))
        return math.inf if recipe in seen[:1] else 2

    lab.loss = loss
    single = lab.run(variants=["clean", "single"]).runs[-1]
    assert (single.status, sorted(part.status for part in single.parts)) == (
        "finished",
        ["diverged", "finished", "finished"],
    )
    assert [lab.blobs[output.text][0] for output in single.evaluations["test"].outputs].count("blank") == 1


@pytest.mark.parametrize("order", range(3))
def test_under_halving_a_cancelled_cell_does_not_take_its_siblings_with_it(tmp_path, order):
    lab = Lab(tmp_path, order=order)
    lab.cancelled = {"qaa-en.clean.optim=adam,learning_rate=0.001,decay_start=off.seed1"}
    done = lab.run(**REFERENCE, search="halving", variants="clean")
    assert done.choices.by_pair["qaa-en"].matched.name == "optim=adam,learning_rate=0.001,decay_start=5"


@pytest.mark.parametrize("search", ["grid", "halving", "tpe"])
def test_each_setup_is_searched_and_tested_by_itself(tmp_path, search):
    """The GRU's losses are all higher, as a coarser segmentation's would be, and its best rate is another."""

    def loss(variant, recipe, rates):
        is_gru = recipe.network.options.rnn_type == "GRU"
        return 3 + 10 * is_gru + abs(math.log10(rates[0] / (0.1 if is_gru else 0.001)))

    grid = {"rnn_type": ["LSTM", "GRU"], "learning_rate": [1, 0.1, 0.01, 0.001]}
    done = Lab(tmp_path, loss).run(grid=grid, train={"epochs": 8}, search=search, trials=16, final_seeds=2)
    winners = ["rnn_type=LSTM,learning_rate=0.001", "rnn_type=GRU,learning_rate=0.1"]
    assert [choice.matched.name for choice in done.choices.by_setup["qaa-en"].values()] == winners
    assert on_test_sets(done) == {(v, cell, seed) for v in ("clean", "tagged") for cell in winners for seed in (1, 2)}
    assert done.choices.by_pair["qaa-en"].matched.name == winners[0]
    assert {run.cell.name for run in done.runs if run.probes} == {winners[0]}


def test_greedy_and_beam_search_share_their_models(tmp_path):
    lab = Lab(tmp_path)
    done = lab.run(grid={"beam_size": [1, 5]})
    assert (len(done.runs), lab.ran["train"], tagbench.forecast(lab.study).training_jobs) == (4, 2, 2)


def test_a_transformer_warms_up_once_and_not_again_when_it_is_fine_tuned(tmp_path):
    done = Lab(tmp_path).run(model={"encoder_type": "transformer", "hidden_size": 16}, variants=["clean", "finetuned"])
    assert {run.variant: run.recipe.warmup_steps for run in done.runs} == {
        "clean": 12,
        "finetuned": None,
        "continued": None,
    }


SEARCHED = {"grid": {"learning_rate": [0.001, 0.01], "beam_size": [1, 5]}, "seeds": [1, 2], "final_seeds": 3}
SEARCHED |= {"variants": ["clean", "tagged", "finetuned"], "probes": False, "train": {"epochs": 2, "optim": "adam"}}
SAMPLED = {"search": "tpe", "trials": 12, "grid": {"learning_rate": {"low": 1e-4, "high": 0.1, "log": True}}}
SAMPLED |= {"seeds": [1, 2], "final_seeds": 4, "probes": False, "train": {"epochs": 2, "optim": "adam"}}


@pytest.mark.parametrize("settings", [SEARCHED, SAMPLED], ids=["grid", "tpe"])
def test_the_limit_counts_the_runs_that_a_study_really_has(tmp_path, settings):
    lab = Lab(tmp_path)
    assert len(lab.run(**settings).runs) == count_runs(lab.study)


@pytest.mark.parametrize(
    ("settings", "change", "count"),
    [
        (SEARCHED, {"name": "other", "metric": "chrf", "probes": True}, 0),
        (SEARCHED, {"seeds": [1, 2, 3, 4], "final_seeds": 6}, 0),
        (SEARCHED, {"variants": ["clean", "tagged", "finetuned", "suffix"]}, 0),
        (SEARCHED, {"grid": {"learning_rate": [0.001, 0.01, 0.1], "beam_size": [1, 5], "dropout": [0.3, 0]}}, 0),
        (SEARCHED, {"grid": {"learning_rate": [0.001, 0.01], "beam_size": [2, 4]}}, 0),
        (SEARCHED, {"grid": {"learning_rate": [0.001], "beam_size": [1, 5]}}, 8),
        (SEARCHED, {"grid": {"learning_rate": [0.001, 0.01]}}, 10),
        (SEARCHED, {"final_seeds": 2}, 6),
        (SEARCHED, {"seeds": [1]}, 4),
        (SEARCHED, {"variants": ["clean", "finetuned"]}, 10),
        (SEARCHED, {"finetune": {"epochs": 1}}, 6),
        (SEARCHED, {"slice": {"train": 65, "valid": 8, "test": 8}}, 26),
        (SEARCHED, {"train": {"epochs": 2, "optim": "adam", "batch_size": 16}}, 26),
        (SAMPLED, {"trials": 16, "seeds": [1, 2, 3]}, 0),
        (SAMPLED, {"grid": {"learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}}, 34),
    ],
)
def test_the_runs_that_a_change_would_set_aside_are_counted(tmp_path, settings, change, count):
    lab = Lab(tmp_path)
    done = lab.run(**settings)
    study = small_study(tmp_path, **settings | change)
    new = Prepared(study, tagbench.prepare(study, tmp_path / "out"), "fp32")
    assert len(left_out(Prepared(lab.study, lab.data, "fp32"), done.runs, done.choices, new)) == count


def overfitting(variant, recipe, rates):
    """The loss is lowest after the third epoch, and lower with a higher rate."""
    return 3 + abs(len(rates) - 3) - rates[0]


@pytest.mark.parametrize("search", ["grid", "halving"])
def test_a_run_that_stops_early_is_finished_and_so_are_those_that_would_have_forked_later(tmp_path, search):
    lab = Lab(tmp_path, overfitting)
    grid = {"learning_rate": [0.1, 0.2, 0.3], "decay_start": ["off", 12]}
    settings = {"grid": grid, "search": search, "variants": "clean"}
    done = lab.run(train={"epochs": 16, "early_stopping": 2}, **settings)
    finished = [run for run in done.runs if run.status != "pruned"]
    assert {(run.status, len(run.checkpoint.curve)) for run in finished} == {("finished", 5)}
    assert lab.epochs <= 3 * 5 and done.choices.by_pair["qaa-en"].matched.train.learning_rate == 0.3
    assert all(run.checkpoint.best in lab.blobs for run in finished)

    lab.run(train={"epochs": 30, "early_stopping": 2}, **settings)
    assert search == "halving" or not lab.ran


def test_runs_with_linear_schedules_of_different_lengths_share_no_epoch_and_keep_no_state(tmp_path):
    lab = Lab(tmp_path)
    done = lab.run(train={"optim": "adam", "decay_method": "linear"}, grid={"epochs": [2, 3]}, variants="clean")
    assert lab.epochs == 5
    assert [run.checkpoint.state for run in done.runs] == [None, None]
