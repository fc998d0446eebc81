"""The methods record states the settings that the models were trained with."""

from dataclasses import replace

import yaml

from report.stored_study import PAIR, column, tables, text_of
from tagbench.report.document import Listing
from tagbench.report.sections import provenance
from tagbench.report.studies import build_comparison
from tagbench.study.schema import Study
from tagbench.study.variants import VARIANTS
from tagbench.sweep.recipes import finetuning_cell, training_of

TRANSFORMER = {"encoder_type": "transformer", "hidden_size": 64}


def with_settings(results, device_precision="fp32", **changes):
    """Another study on the stored data, with a run for each cell and variant as the planner would make it."""
    values = results.study.model_dump(include={"name", "pairs", "domains", "slice"})
    study = Study.model_validate(values | changes)
    data = results.data.pairs[PAIR]
    encoding = data.encoding(results.runs[0].cell)
    runs = []
    for cell in study.cells:
        data.encodings[cell.encoding] = encoding
        for variant in study.variants:
            own = finetuning_cell(cell, study.finetune) if VARIANTS[variant].parent else cell
            training = training_of(study, data, variant, own, 1, device_precision)
            facts = {"recipe": training.recipe, "sentences": training.sentences, "evaluations": {}}
            runs.append(replace(results.runs[0], variant=variant, cell=own, **facts))
    return replace(results, study=study, runs=runs, helpers=[], choices={}, setups={})


def listing(results):
    (block,) = [block for block in provenance.blocks(results) if isinstance(block, Listing)]
    return yaml.safe_load(block.text)


def test_a_transformers_record_has_its_effective_settings_and_none_of_a_recurrent_models(results):
    results = with_settings(results, "bf16", model=TRANSFORMER)
    listed = listing(results)
    unshared = {"share_embeddings": False, "share_decoder_embeddings": False}
    assert listed["model"] == TRANSFORMER | unshared | {"layers": 2, "dropout": 0.3, "heads": 4, "transformer_ff": 256}
    expected = {"optim": "adam", "learning_rate": 0.001, "warmup_steps": 26, "label_smoothing": 0.1}
    assert expected.items() <= listed["train"].items()
    assert "step" in listed["train"]  # A Transformer has a tuned step too.
    assert not {"param_init", "learning_rate_decay"} & set(listed["train"])
    assert not {"finetune", "trials", "grid"} & set(listed)
    assert listed["precision"] == "bf16"
    assert "Glorot" in text_of(provenance.blocks(results))


def test_the_stock_step_is_recorded_as_fp32_whatever_was_asked(results):
    assert listing(with_settings(results, "bf16", precision="bf16", train={"step": "stock"}))["precision"] == "fp32"


def test_defaults_that_follow_from_a_grids_values_are_given_for_each_cell(results):
    grid = [{"encoder_type": "brnn", "optim": "sgd"}, {"encoder_type": "transformer", "optim": "adam"}]
    results = with_settings(results, grid=grid)
    table = tables(provenance.blocks(results))["settings"]
    assert column(table, "learning_rate") == ["1", "0.001"]
    assert column(table, "label_smoothing") == ["0", "0.1"]
    assert not {"learning_rate", "label_smoothing"} & set(listing(results)["train"])


def test_further_training_has_its_own_schedule(results):
    results = with_settings(results, model=TRANSFORMER, variants=["clean", "continued"])
    (row,) = tables(provenance.blocks(results))["further-models"].rows
    assert row[3:] == ("the clean model", "200", "epochs=3, learning_rate=0.00025, warmup_steps=0")


def test_the_listing_is_a_study_file_that_gives_the_same_recipes(results):
    study = Study.model_validate(listing(results))
    data = results.data.pairs[PAIR]
    for ours, theirs in zip(study.cells, results.study.cells, strict=True):
        listed = training_of(study, data, "tagged", ours, 1, "fp32")
        assert listed == training_of(results.study, data, "tagged", theirs, 1, "fp32")


def test_studies_side_by_side_differ_in_what_they_used(results):
    studies = [with_settings(results, model={"hidden_size": 64}), with_settings(results, model=TRANSFORMER)]
    rows = tables(build_comparison(studies).blocks)["differences"].rows
    assert {("model.heads", "n/a", "4"), ("model.rnn_type", "LSTM", "n/a")} <= set(rows)
    assert ("train.learning_rate", "1", "0.001") in rows
