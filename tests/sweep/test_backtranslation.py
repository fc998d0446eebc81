"""Back-translation on the demo task, from a study file to its report."""

import csv
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from mlflow import MlflowClient

import tagbench
from support import lines, small_study
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.text.marks import join
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.jobs.spec import Context
from tagbench.store.ledger_reader import LedgerReader
from tagbench.study.variants import SYNTHETIC
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.planner import plan
from tagpool.blobs import Blobs
from tagpool.ledger import Ledger
from tagpool.services import mlflow_store

DOMAINS = {
    "Law": {"train": "Law.{pair}", "monolingual": "mono", "synthetic": "Law.{pair}"},
    "Finance": "Finance.{pair}",
}


def study_in(folder, **changes):
    """The monolingual English holds all of the parallel corpus, and so its held-out sentences, in another case."""
    pairs = list(sentence_pairs("Law", "qaa", 4000))
    (folder / "mono.qaa").write_bytes(as_bytes(source for source, _ in pairs[2500:]))
    (folder / "mono.en").write_bytes(
        as_bytes([*(t for _, t in pairs[:1500]), *(t.upper() for _, t in pairs[:2500:50])])
    )
    settings = {
        "domains": DOMAINS,
        "slice": {"train": 200, "valid": 10, "test": 30},
        "model": {"layers": 1, "hidden_size": 48, "word_vec_size": 48, "dropout": 0},
        "train": {"epochs": 3, "optim": "adam", "learning_rate": 0.01, "param_init": 0.3, "tag_dropout": 0.1},
        "backtranslation": {"ratio": 5, "tag": True, "rounds": 1},
        "grid": {"backtranslation": ["none", "nmt", "usmt", "own"]},
        "probes": False,
        "precision": "fp32",
    }
    return small_study(folder, **settings | changes)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtranslation")
    return tagbench.run(study_in(folder), folder / "out")


def run_of(results, method, variant="tagged"):
    return next(r for r in results.runs if (r.cell.backtranslation.method, r.variant) == (method, variant))


def training_text(results, run, side):
    tokens = getattr(Vocabulary.model_validate_json(results.blobs.read(run.recipe.network.vocabulary)), side)
    ids = Sequences.from_bytes(results.blobs.read(getattr(run.recipe.train, side)))
    return [
        [tokens[id] for id in ids.ids[start : start + size]]
        for start, size in zip(ids.starts, ids.lengths, strict=True)
    ]


def test_a_reverse_model_goes_with_the_weights_of_a_cell_that_is_beaten(tmp_path):
    study = study_in(
        tmp_path,
        backtranslation={"method": "nmt", "ratio": 0.2},
        train={"epochs": 1, "optim": "adam"},
        decode={"beam_size": 1, "max_length": 9},
        grid={"learning_rate": [0.01, 0.001]},
        variants="clean",
        keep_weights="chosen",
    )
    results = tagbench.run(study, tmp_path / "out", workers=1)
    kept = [run.cell.name for run in results.everything if run.checkpoint.best in results.blobs]
    assert kept == [results.choices["qaa-en"].matched.name] * 2
    assert all(run.reverse for run in results.runs)


def test_every_system_takes_the_same_updates_from_the_same_vocabulary(results):
    assert [run.status for run in results.everything] == ["finished"] * 9
    assert {run.checkpoint.step for run in results.everything} == {3 * 44}
    assert len({run.recipe.network.vocabulary for run in results.runs}) == 1
    assert tagbench.forecast(results.study).steps == 9 * 3 * 44


@pytest.mark.parametrize("method", ["nmt", "usmt", "own"])
def test_synthetic_pairs_follow_the_real_ones_with_their_tag_and_no_held_out_sentence(results, method):
    run = run_of(results, method)
    sources, targets = training_text(results, run, "source"), training_text(results, run, "target")
    assert sources[:400] == training_text(results, run_of(results, "none"), "source")
    assert [source[:2] for source in sources[400:]] == [["@Law@", SYNTHETIC]] * 1000
    assert [source[1:] for source in sources] == training_text(results, run_of(results, method, "clean"), "source")
    held_out = b"".join(results.blobs.read(text.target) for text in results.data.pairs["qaa-en"].pooled.values())
    assert not {join(target).lower() for target in targets} & set(as_lines(held_out.lower()))
    assert run.recipe.valid == run_of(results, "none").recipe.valid


def test_the_placebos_synthetic_pairs_get_every_domains_tag(tmp_path):
    study = study_in(tmp_path, variants="shuffled", grid={}, backtranslation={"method": "own", "ratio": 2})
    data, blobs = tagbench.prepare(study, tmp_path / "out"), Blobs(tmp_path / "out/blobs")
    (job,) = plan(study, data, "fp32", LedgerState({}, bool)).jobs
    mix = job.spec
    source = Sequences.from_bytes(blobs.read(mix.run(Context(blobs, None, None)).ids.source))
    tokens = Vocabulary.model_validate_json(blobs.read(mix.vocabulary)).source
    tags = [tokens[id] for id in source.ids[source.starts[400:]]]
    assert Counter(tags) == {"@Law@": 200, "@Finance@": 200}
    assert 80 < tags[:200].count("@Law@") < 120


def test_good_synthetic_pairs_help(results):
    none, own = (run_of(results, method).score("test", "Law") for method in ("none", "own"))
    assert own > none + 5


def test_the_report_and_mlflow_give_each_reverse_systems_own_bleu(results):
    rows = list(csv.DictReader(lines(results.layout.report / "tables/backtranslation-qaa-en.csv")))
    reverse = {row["Method"]: row["Reverse BLEU"] for row in rows}
    assert (reverse["none"], reverse["own"]) == ("n/a", "n/a")
    assert float(reverse["nmt"]) > 20 and float(reverse["usmt"]) > 0
    assert len(lines(results.layout.report / "tables/backtranslation-effects-qaa-en.csv")) == 1 + 6
    client = MlflowClient(mlflow_store(results.layout.mlflow))
    mirrored = {
        run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    }
    assert "valid_loss" in mirrored["qaa-en.reverse.default.seed1"].data.metrics
    logged = mirrored[run_of(results, "nmt").name].data.metrics["reverse_test_bleu"]
    assert logged == pytest.approx(float(reverse["nmt"]), abs=0.06)


@pytest.fixture(scope="module")
def ledger_state(results):
    with closing(Ledger(results.layout.ledger)) as ledger:
        reader = LedgerReader(ledger, results.blobs.__contains__)
        reader.read_outcomes()
        return reader.state(cancelled=())


def test_a_finished_study_has_nothing_left_and_a_new_ratio_keeps_the_induced_system(results, ledger_state):
    assert not plan(results.study, results.data, "fp32", ledger_state).jobs
    study = tagbench.load_study(results.layout.root.with_name("study.yaml"), ["grid.backtranslation.ratio=[5, 1]"])
    assert {job.spec.kind for job in plan(study, results.data, "fp32", ledger_state).jobs} == {
        "reverse-nmt",
        "reverse-usmt",
        "mix",
    }


def test_what_a_pool_sends_home_is_enough_to_find_the_study_finished(results, ledger_state):
    sent = plan(results.study, results.data, "fp32", ledger_state).files
    assert not plan(results.study, results.data, "fp32", replace(ledger_state, has=sent.__contains__)).jobs


def test_a_reverse_systems_own_score_has_no_bearing_on_a_run(results, ledger_state):
    lost = [id for id, result in ledger_state.results.items() if result == run_of(results, "nmt").reverse]
    rest = {id: result for id, result in ledger_state.results.items() if id not in lost}
    current = plan(
        results.study, results.data, "fp32", replace(ledger_state, results=rest, states=dict.fromkeys(lost, "failed"))
    )
    assert ([job.id for job in current.jobs], {run.status for run in current.runs}) == (lost, {"finished"})


def test_runs_wait_for_their_reverse_model_and_share_its_fate(results):
    def statuses(**state):
        current = plan(results.study, results.data, "fp32", LedgerState({}, bool, **state))
        return current, {run.status for run in current.runs if run.cell.backtranslation.method == "nmt"}

    first, waiting = statuses()
    (reverse,) = [run for run in first.runs if run.is_helper]
    (training,) = [job.id for job in first.jobs if job.label == reverse.name]
    assert waiting == {"waiting"} and not any("=nmt" in job.label for job in first.jobs)
    after, failed = statuses(states={training: "failed"})
    assert failed == {"failed"} and all(run.jobs == (training,) for run in after.runs if run.status == "failed")
    assert statuses(cancelled={reverse.name})[1] == {"cancelled"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"backtranslation": {"ratio": 50}},
            "usable lines for back-translation, but backtranslation.ratio asks for 10,000",
        ),
        ({"domains": DOMAINS | {"Law": DOMAINS["Law"] | {"monolingual": "mono.en"}}}, "usmt needs both languages"),
        ({"domains": DOMAINS | {"Law": DOMAINS["Law"] | {"monolingual": "mono.qaa"}}}, "named for the source language"),
        ({"backtranslation": {"embeddings": "v.{language}.vec"}}, "v.qaa.vec: no such file of embeddings"),
        ({"backtranslation": {"embeddings": "mono.{language}"}}, "mono.qaa is not word vectors"),
        (
            {"pairs": ["qaa-en", "en-qaa"], "domains": {"Law": DOMAINS["Law"] | {"monolingual": "mono.en"}}},
            "2 target languages",
        ),
    ],
)
def test_text_that_will_not_do_is_refused_before_any_training(tmp_path, changes, message):
    with pytest.raises(tagbench.UsageError, match=message):
        tagbench.prepare(study_in(tmp_path, **changes), tmp_path / "out")
