"""`final_seeds: auto` and the like cells, against workers whose scores have a known noise."""

import random

import pytest

from sweep.lab import Lab

AUTO = {"final_seeds": "auto", "seeds": [1, 2, 3], "variants": ["clean", "tagged", "shuffled"], "probes": False}


def noisy(deviation, effect=0.0, by_rate=None):
    """Losses that give about 20 BLEU, with this deviation between runs and this gain for `tagged`."""

    def loss(variant, recipe, rates):
        luck = random.Random(f"{variant} {recipe.seed} {rates[0]}").gauss(0, deviation)
        bleu = (by_rate or {}).get(rates[0], 20) + luck + effect * (variant == "tagged")
        return 100 / bleu

    return loss


def seeds_of(plan):
    """The number of seeds that are tested, which is the same for every variant."""
    assert all(run.status in ("finished", "failed") for run in plan.runs)
    matched = plan.choices.by_pair["qaa-en"].matched.name
    by_variant = {}
    for run in plan.runs:
        if run.cell.name == matched:
            by_variant.setdefault(run.variant, []).append(run.seed)
    (seeds,) = {tuple(seeds) for seeds in by_variant.values()}
    assert seeds == tuple(range(1, len(seeds) + 1))
    return len(seeds)


def run_auto(folder, loss, test_variance=0.0, order=0, **settings):
    lab = Lab(folder, loss, order)
    lab.test_variance = test_variance
    return lab, lab.run(**AUTO | settings)


def test_noisier_runs_get_more_seeds_up_to_max_seeds(tmp_path):
    counts = [seeds_of(run_auto(tmp_path, noisy(deviation), max_seeds=9)[1]) for deviation in (0.02, 0.3, 3)]
    assert counts[0] == 3 < counts[1] < counts[2] == 9


def test_the_seeds_depend_neither_on_the_effect_nor_on_the_order_of_results(tmp_path):
    cases = [(0, 0), (0.45, 1), (5, 2)]
    assert len({seeds_of(run_auto(tmp_path, noisy(0.3, effect), order=order)[1]) for effect, order in cases}) == 1


def test_no_seed_is_added_if_the_test_set_alone_is_too_noisy(tmp_path):
    assert seeds_of(run_auto(tmp_path, noisy(3), test_variance=0.3**2)[1]) == 3


def test_a_width_is_never_judged_from_fewer_than_three_seeds(tmp_path):
    assert seeds_of(run_auto(tmp_path, noisy(0.001), seeds=[1])[1]) == 3


def test_a_narrower_margin_adds_seeds_and_a_wider_one_keeps_those_that_were_trained(tmp_path):
    lab, first = run_auto(tmp_path, noisy(0.2), margin=2)
    narrower = seeds_of(lab.run(**AUTO, margin=0.3))
    assert seeds_of(first) == 3 < narrower and lab.ran["train"] == 3 * (narrower - 3)
    assert seeds_of(lab.run(**AUTO, margin=2)) == narrower and not lab.ran["train"]


def test_a_variant_that_is_not_searched_gets_the_same_seeds(tmp_path):
    _, done = run_auto(tmp_path, noisy(3), variants=["clean", "tagged", "finetuned"], max_seeds=5)
    assert seeds_of(done) == 5 and {run.variant for run in done.runs} > {"finetuned"}


@pytest.mark.parametrize("failing", ["resample", "train"])
def test_failed_jobs_end_the_study_with_the_seeds_that_it_has(tmp_path, failing):
    lab = Lab(tmp_path, noisy(3))
    lab.fails = lambda job: job.kind == failing and (failing == "resample" or job.label.endswith("seed4"))
    assert seeds_of(lab.run(**AUTO, max_seeds=6)) == {"resample": 3, "train": 6}[failing]


def like_cells(plan):
    return [cell.name for cell in plan.choices.by_setup["qaa-en"]["default"].like]


def test_like_cells_are_nearly_as_good_and_trained_apart_and_their_test_scores_are_not_reported(tmp_path):
    loss = noisy(0.01, by_rate={0.1: 20, 0.2: 19.5, 0.3: 18})
    _, done = run_auto(tmp_path, loss, grid={"learning_rate": [0.1, 0.2, 0.3], "decay_start": ["off", 1]})
    assert like_cells(done) == ["learning_rate=0.2,decay_start=off"]
    assert {run.cell.name for run in done.runs if run.noise_test} == set(like_cells(done))
    assert not any("test" in run.evaluations for run in done.runs if run.noise_test)


def test_cells_that_may_be_the_same_model_are_no_like_cells(tmp_path):
    _, done = run_auto(tmp_path, noisy(0.01), grid={"max_grad_norm": [50, 100], "learning_rate": [0.1, 0.101]})
    assert like_cells(done) == []


def test_like_cells_spare_seeds(tmp_path):
    grid = {"learning_rate": [0.1, 0.2, 0.3, 0.4]}
    settings = {"variants": ["clean", "tagged"], "grid": grid}
    alike = run_auto(tmp_path, noisy(0.15, by_rate={0.1: 20.5}), **settings)[1]
    unlike = run_auto(tmp_path, noisy(0.15, by_rate={0.1: 40}), **settings)[1]
    assert (len(like_cells(alike)), len(like_cells(unlike))) == (3, 0)
    assert seeds_of(alike) < seeds_of(unlike)
