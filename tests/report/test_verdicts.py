"""When the report gives no verdict, and which seeds it refuses."""

from dataclasses import replace

import pytest

import tagbench
from report.stored_study import (
    PAIR,
    alter,
    answer_text,
    column,
    runs_of,
    set_bleu,
    tables,
    text_of,
    without_backtranslation_alone,
)
from tagbench.report.sections import answer, backtranslation, probes, scores, setups
from tagbench.report.setup_scores import finished_setups


def fall_back(results, run):
    alter(results, run, checkpoint=run.checkpoint.model_copy(update={"fallback_steps": run.checkpoint.step // 2}))


def verdict_tables(results):
    """Every table that gives verdicts, by name."""
    comparisons = tagbench.compare(results)
    found = tables(answer.blocks(results, comparisons))
    found |= tables(scores.blocks(results, comparisons))
    found |= tables(setups.blocks(results))
    without_backtranslation_alone(results)
    found |= tables(backtranslation.blocks(results))
    return {name: table for name, table in found.items() if "Verdict" in table.heading}


def give_tagged_another_best_cell(results):
    results.choices[PAIR].best["tagged"] = runs_of(results, method="none")[0].cell


def test_models_that_learnt_nothing_get_no_verdict_in_any_table(results):
    set_bleu(results.runs, 0)
    give_tagged_another_best_cell(results)
    assert "tagged has no verdict over all domains, because the models learnt nothing" in answer_text(results)
    found = verdict_tables(results)
    assert set(found) == {
        "headline",
        "own-best",
        *(f"{n}-{PAIR}" for n in ("setups", "contrasts", "backtranslation-effects")),
    }
    for table in found.values():
        assert set(column(table, "Verdict")) == {"no verdict"}
        assert "the models learnt nothing (each scores under 2 BLEU)" in table.caption


def test_the_report_says_whether_the_last_epoch_still_lowered_the_perplexity(results):
    def with_last_loss(change):
        for run in list(results.runs):
            *earlier, last = run.checkpoint.curve
            lowest = min(earlier, key=lambda epoch: epoch.valid.loss).valid
            valid = lowest.model_copy(update={"nats": lowest.nats + change * lowest.tokens})
            curve = (*earlier, last.model_copy(update={"valid": valid}))
            alter(results, run, checkpoint=run.checkpoint.model_copy(update={"curve": curve}))
        return answer_text(results)

    assert "lowered the validation perplexity by 5% on qaa-en" in with_last_loss(-0.05)
    assert "still improving" not in with_last_loss(-0.001) + with_last_loss(0.1)


def test_one_side_that_learnt_keeps_its_verdict_and_each_domain_is_judged_alone(results):
    set_bleu(results.runs, 0)
    set_bleu(runs_of(results, "clean"), 20, domains=["Law", "all"])
    (comparison,) = tagbench.compare(results)
    assert [comparison.verdict(name) for name in ("Finance", "Law", "all")] == ["no verdict", *["inconclusive"] * 2]
    assert "it has no verdict in Finance, because the models learnt nothing" in answer_text(results)


def test_a_seed_that_was_not_computed_alike_enters_no_effect(results):
    set_bleu(results.runs, 20)
    first_seed = tagbench.compare(results)[0].effect("all").by_seed[:1]
    fall_back(results, *runs_of(results, "tagged", 2))

    (comparison,) = tagbench.compare(results)
    assert (comparison.seeds, comparison.effect("all").by_seed) == ([1], pytest.approx(first_seed))
    one, other = finished_setups(results, PAIR)
    assert one.effect("tagged").effect.by_seed == pytest.approx(first_seed)
    assert [each.refused for each in (one.against(other), one.change_in_effect(other, "tagged"))] == [[2], [2]]
    assert not other.effect("tagged").refused

    text = answer_text(results)
    assert "Refused for tagged against clean on qaa-en: seed 2." in text
    assert "tagged seed 2 (50% of its training)" in text and "--set train.step=stock --replace" in text
    for table in verdict_tables(results).values():
        assert "not computed alike: seed 2" in table.caption


def test_the_answer_explains_itself_when_no_seed_is_left(results):
    fall_back(results, *runs_of(results, "tagged", 1))
    (run,) = runs_of(results, "clean", 2)
    outputs = tuple(output.model_copy(update={"fell_back": True}) for output in run.evaluations["test"].outputs)
    run.evaluations["test"] = replace(run.evaluations["test"], outputs=outputs)

    assert tagbench.compare(results) == []
    text = answer_text(results)
    assert "seeds 1 and 2" in text and "clean seed 2 (decoding)" in text and "No seed is left" in text
    for table in verdict_tables(results).values():
        assert "n/a" in table.rows[0] and column(table, "Verdict")[0] == "no verdict"


def test_variants_that_fell_back_alike_are_compared_but_not_with_another_setup(results):
    for run in runs_of(results, seed=2):
        fall_back(results, run)
    give_tagged_another_best_cell(results)
    assert tagbench.compare(results)[0].seeds == [1, 2]
    assert tagbench.compare(results, own_best=True)[0].seeds == [1]
    assert "only some tested runs of seed 2 fell back" in answer_text(results)


def test_a_diverged_run_is_never_refused(results):
    (run,) = runs_of(results, "tagged", 2)
    fall_back(results, run)
    alter(results, run, status="diverged", evaluations={})
    assert tagbench.compare(results)[0].seeds == [1, 2]
    assert not finished_setups(results, PAIR)[0].effect("tagged").refused
    assert "efused" not in answer_text(results)


def test_a_placebo_that_leaked_gets_a_warning_and_no_verdict(results):
    set_bleu(results.runs, 20)
    for run in runs_of(results, "tagged"):
        alter(results, run, has_leaky_placebo=True)
    assert "run the study in a new directory" in answer_text(results)
    found = verdict_tables(results)
    assert set(column(found["headline"], "Verdict")) == {"no verdict"}
    assert column(found[f"setups-{PAIR}"], "Verdict") == ["no verdict", "inconclusive"]


def test_missing_probes_of_finished_runs_are_named(results):
    assert "missing" not in text_of(probes.blocks(results))
    first, second = runs_of(results, "tagged")
    del first.probes["@Law@"]
    alter(results, second, analyses={})
    assert "tagged seed 1 (@Law@); tagged seed 2 (attention)" in text_of(probes.blocks(results))
    for run in results.runs:
        run.probes.clear()
    assert "are missing" in text_of(probes.blocks(results))


def test_scores_that_were_cut_in_another_way_are_pointed_out(results):
    assert "earlier version" not in answer_text(results)
    for run in results.runs:
        scored = run.evaluations["test"].scored.model_copy(update={"tokenization": "zh"})
        run.evaluations["test"] = replace(run.evaluations["test"], scored=scored)
    assert "The scores of qaa-en were stored by an earlier version" in answer_text(results)


def test_effects_in_two_pairs_are_compared_on_the_seeds_that_both_kept(results):
    (comparison,) = tagbench.compare(results)
    second = comparison.of_seeds([2])
    assert (second.seeds, second.effect("all").by_seed) == ([2], comparison.effect("all").by_seed[1:])
    set_bleu(results.runs, 0)
    table = tables(scores.blocks(results, [comparison, comparison]))["pairs"]
    assert column(table, "Reading")[0].startswith("no verdict: the models learnt nothing")
