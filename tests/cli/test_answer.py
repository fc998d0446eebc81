"""From the study that `init` writes to its answer, with every option of a strong baseline, on the demo task."""

import copy
from contextlib import closing
from dataclasses import replace

import pytest

import tagbench
from support import jobs, lines, onmt_translate, tagbench_command
from tagbench.cli.demo import write_demo
from tagbench.cli.main import main
from tagbench.report.sections import answer
from tagbench.study.schema import POOLED
from tagpool.ledger import Ledger

SMALL = [
    "slice.train=250",
    "slice.valid=20",
    "slice.test=40",
    "subwords.size=300",
    "model.hidden_size=48",
    "model.word_vec_size=48",
    "train.epochs=5",
    "train.learning_rate=0.02",
    "train.param_init=0.3",
    "train.batch_type=tokens",
    "train.batch_size=100",
    "train.accum_count=2",
    "train.normalization=tokens",
    "train.average_checkpoints=2",
    "decode={length_penalty: wu, alpha: 3}",
    "precision=fp32",
    "probes=no",
    "max_seeds=4",
]
ONE_SEED = ["--set=seeds=1", "--set=final_seeds=off"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answer")
    write_demo(folder)
    tagbench.init([folder / "Finance.qaa-en", folder / "Law.qaa-en"], folder / "study.yaml", "qaa-en")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return tagbench.run(tagbench.load_study(folder / "study.yaml", SMALL), folder / "out")


def plan(folder, capsys, *overrides):
    flags = [f"--set={override}" for override in (*SMALL, *overrides)]
    status = main(["plan", str(folder / "study.yaml"), "--out", str(folder / "out"), *flags])
    printed = capsys.readouterr()
    return status, " ".join((printed.out + printed.err).split())


def test_the_answer_sets_the_tag_against_clean_and_against_the_placebo(results):
    against_clean = {each.variant: each for each in tagbench.compare(results)}
    (against_placebo,) = tagbench.compare(results, placebo=True)
    assert (against_placebo.variant, against_placebo.baseline) == ("tagged", "shuffled")
    tagged, shuffled = (against_clean[name].effect(POOLED).mean for name in ("tagged", "shuffled"))
    assert against_placebo.effect(POOLED).mean == pytest.approx(tagged - shuffled)
    assert against_clean["tagged"].verdict(POOLED) == against_placebo.verdict(POOLED) == "helps"
    page = (results.layout.report / "report.md").read_text()
    assert "Against the placebo, it helps over all domains" in page
    assert (results.layout.report / "tables/placebo.csv").exists()


def test_the_noise_is_pooled_over_the_variants_but_for_one_that_has_stalled(results):
    def tables_of_like_runs(runs):
        comparisons = tagbench.compare(replace(results, runs=runs))
        return {each.variant: [len(table) for table in each.like.tables] for each in comparisons}

    runs = copy.deepcopy(list(results.runs))
    assert tables_of_like_runs(runs) == {"tagged": [3], "shuffled": [3]}
    stalled = next(run for run in runs if run.variant == "shuffled")
    stalled.evaluations["valid"].scored.scores[POOLED]["bleu"] = 3
    assert tables_of_like_runs(runs) == {"tagged": [2], "shuffled": []}

    tagged = {run.seed: run.training_id for run in results.runs if run.variant == "tagged"}
    twins = [replace(run, training_id=tagged[run.seed]) if run.variant == "shuffled" else run for run in results.runs]
    assert tables_of_like_runs(twins) == {"tagged": [2], "shuffled": [2]}


def test_the_answer_says_why_the_interval_is_wider_than_asked_and_that_the_models_were_still_improving(results):
    text = " ".join(paragraph.text for paragraph in answer.summary(results, tagbench.compare(results)))
    assert "where ±0.5 was asked" in text and "more test sentences" in text
    assert "still improving when training ended" in text


def test_the_seeds_were_decided_on_the_width_that_the_report_gives(results, folder):
    comparisons = [*tagbench.compare(results), *tagbench.compare(results, placebo=True)]
    with closing(Ledger(folder / "out/ledger.sqlite")) as ledger:
        measured = [result["test_variance"] for _, _, kind, result, _ in ledger.results() if kind == "resample"]
    reported = [each.effect(POOLED).test_variance for each in comparisons]
    assert sorted(measured[-3:]) == pytest.approx(sorted(reported), rel=1e-4)


def test_plan_takes_the_width_from_the_directorys_own_runs(results, folder):
    def width(*overrides):
        study = tagbench.load_study(folder / "study.yaml", [*SMALL, *overrides])
        return tagbench.remaining(study, folder / "out").widths["qaa-en"]

    comparisons = [*tagbench.compare(results), *tagbench.compare(results, placebo=True)]
    assert width().noise.margin == max(each.effect(POOLED).noise.margin for each in comparisons)
    assert width("slice.test=400").is_measured and width("slice.test=400").noise.margin < width().noise.margin


def test_plan_says_what_is_left_and_changes_no_result(results, folder, capsys):
    assert "none has anything left" in plan(folder, capsys)[1]
    done = len(jobs(folder / "out", "done"))
    seeds = len({run.seed for run in results.runs})
    assert "Runs 6 with work left" in plan(folder, capsys, f"final_seeds={seeds + 2}", "max_seeds=10")[1]
    assert f"0 to train, {3 * seeds} to decode" in plan(folder, capsys, "slice.test=45")[1]
    status, text = plan(folder, capsys, "train.epochs=6")
    assert status and "a linear schedule spans all of a run's epochs" in text
    assert tagbench.load_results(folder / "out").study == results.study and len(jobs(folder / "out", "done")) == done


def test_plan_tells_the_likely_width_before_any_run(folder):
    def margin(*overrides):
        study = tagbench.load_study(folder / "study.yaml", ["final_seeds=5", *overrides])
        return tagbench.forecast(study).widths["qaa-en"].noise.margin

    assert margin("final_seeds=9") < margin() < margin("slice.test=100")
    assert "one seed gives no verdict" in tagbench_command("plan", folder / "study.yaml", *ONE_SEED).stdout
    assert "a pooled interval of about ±" in tagbench_command("plan", folder / "study.yaml").stdout


def test_the_export_has_the_shared_embeddings_and_the_length_penalty(results, tmp_path):
    translator = tagbench.Translator(results.layout.root)
    source = results.layout.data / "qaa-en/test.Law.qaa"
    translator.export(tmp_path)
    assert "length_penalty: wu" in (tmp_path / "Law.yaml").read_text()
    ours = translator.translate(lines(source), "Law")
    assert onmt_translate(tmp_path / "Law.yaml", source) == ours
    assert ours == translator.run.evaluations["test"].lines(results.blobs)[40:]
