"""Every variant and probe, on the demo task."""

import csv
from statistics import fmean
from unittest.mock import patch

import pytest
import safetensors.numpy
from onmt.translate.translator import Translator as StockTranslator

import tagbench
from support import lines, onmt_translate, result_rows, small_study
from tagbench.jobs.attend import Attend
from tagbench.study.variants import VARIANTS

TAGGING = ("tagged", "suffix", "feature", "target")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    study = small_study(
        folder,
        variants=[name for name in VARIANTS if name != "continued"],
        domains={name: f"{name}.{{pair}}" for name in ("Finance", "Law")},
        unseen={"Medicine": "Medicine.{pair}"},
        slice={"train": 1500, "valid": 20, "test": 60},
        model={"layers": 1, "hidden_size": 64, "word_vec_size": 64, "dropout": 0.1},
        train={"epochs": 3, "optim": "adam", "learning_rate": 0.01, "param_init": 0.3, "tag_dropout": 0.1},
        finetune={"epochs": 1},
        precision="fp32",
    )
    return tagbench.run(study, folder / "out")


@pytest.fixture(scope="module")
def runs(results):
    return {run.variant: run for run in results.runs}


def test_whatever_knows_the_domain_wins_and_the_placebo_does_not(results, runs):
    assert {name for name, run in runs.items() if run.score("test") > 92} == {*TAGGING, "finetuned", "single"}
    assert all(65 < runs[name].score("test") < 85 for name in ("clean", "shuffled", "continued"))
    baselines = {comparison.variant: comparison.baselines[0].variant for comparison in tagbench.compare(results)}
    assert (baselines.pop("finetuned"), set(baselines.values())) == ("continued", {"clean"})
    assert len(result_rows(results.layout.root)) == len(VARIANTS) * 2 * 3


def test_a_target_tag_is_left_out_of_outputs_and_counts(results, runs):
    assert "@" not in (results.layout.outputs / runs["target"].name / "test.all.en").read_text()
    points = [runs[name].checkpoint.curve[0] for name in ("clean", *TAGGING)]
    assert len({(point.train.tokens, point.valid.tokens) for point in points}) == 1
    assert runs["target"].checkpoint.curve[-1].valid.accuracy > 99  # Guessing the tag would cost 4 points.


@pytest.mark.parametrize("variant", TAGGING)
def test_probes_show_that_the_model_follows_its_tag(runs, variant):
    score = {
        name: {d: s["bleu"] for d, s in probe.scored.scores.items()} for name, probe in runs[variant].probes.items()
    }
    assert score["@Law@"]["Law"] == pytest.approx(runs[variant].score("test", "Law"))
    assert max(score["@Finance@"]["Law"], score["@Law@"]["Medicine"]) < 70
    for guess in ("no tag", "predicted tag"):  # Nothing in a source sentence gives its domain away.
        assert 62 < fmean([score[guess]["Law"], score[guess]["Finance"]]) < 90


def test_an_unseen_domain_is_only_tested(results):
    assert [path.name for path in sorted(results.layout.data.glob("*/*Medicine*"))] == [
        "test.Medicine.en",
        "test.Medicine.qaa",
    ]
    page = (results.layout.report / "index.html").read_text()
    assert "Medicine (unseen)" in page and "the target model" in page and "run-to-run noise is unmeasured" in page


def test_with_tag_dropout_a_model_serves_text_of_unknown_domain(results):
    source = lines(results.layout.data / "qaa-en/test.Medicine.qaa")
    assert all(line.startswith("The ") for line in tagbench.Translator(results.layout.root).translate(source))


@pytest.mark.parametrize("variant", [*TAGGING, "clean", "finetuned"])
def test_an_export_gives_the_same_translations_in_stock_onmt_translate(results, tmp_path, variant):
    translator = tagbench.Translator(results.layout.root, variant=variant)
    source = [*lines(results.layout.data / "qaa-en/test.Law.qaa"), "Unseen wörds, @Law@ (and 3.5%)!"]
    (tmp_path / "in").write_text("".join(f"{line}\n" for line in source))
    translator.export(tmp_path)
    assert onmt_translate(tmp_path / "Law.yaml", tmp_path / "in") == translator.translate(source, "Law")


@pytest.mark.parametrize("variant", TAGGING)
def test_an_export_gives_the_encoder_no_token_that_training_did_not(results, tmp_path, variant):
    tagbench.Translator(results.layout.root, variant=variant).export(tmp_path)
    with patch.object(StockTranslator, "_run_encoder", autospec=True, side_effect=StockTranslator._run_encoder) as run:
        onmt_translate(tmp_path / "Law.yaml", results.layout.data / "qaa-en/test.Law.qaa")
    lengths = [length for call in run.call_args_list for length in call.args[1]["srclen"].tolist()]
    trained_like = lines(results.layout.data / f"qaa-en/{variant}/test.qaa")[-len(lengths) :]
    assert sorted(lengths) == sorted(len(line.split(" ")) for line in trained_like)


def test_running_text_is_translated_sentence_by_sentence(results):
    translator, source = tagbench.Translator(results.layout.root), lines(results.layout.data / "qaa-en/test.Law.qaa")
    one, two, three = translator.translate(source[:3], "Law")
    assert translator.translate_paragraphs([" ".join(source[:2]), " ", source[2]], "Law") == [f"{one} {two}", "", three]


def test_the_report_says_how_much_attention_a_tag_gets(results, runs):
    heading, *rows = csv.reader(lines(results.layout.report / "tables/attention-qaa-en.csv"))
    assert (heading[0], [row[0] for row in rows]) == ("Variant", ["tagged", "suffix", "shuffled"])
    assert all(0 <= float(share) < 60 for row in rows for share in row[1:])
    arrays = safetensors.numpy.load(results.blobs.read(runs["suffix"].analysis(Attend).arrays))
    line, shown = next((int(key), array) for key, array in arrays.items() if key.isdecimal())
    assert (arrays["last"][line], *shown.sum(1)) == pytest.approx([shown[:, -1].mean(), *[1] * len(shown)], abs=1e-5)
    assert rows[1][-2:] == [f"{100 * values.mean():.1f}" for values in (arrays["last"], 1 / arrays["length"])]
    assert "@Law@" in (results.layout.report / "figures/attention-qaa-en-Law.svg").read_text()
