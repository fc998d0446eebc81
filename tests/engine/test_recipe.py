"""The options of a recipe that go beyond plain epochs of sentences."""

import copy
import dataclasses
import itertools

import numpy as np
import pytest
import safetensors.torch
import torch
from onmt.inputters.inputter import dict_to_vocabs
from onmt.trainer import Trainer as OnmtTrainer
from onmt.utils import Statistics
from onmt.utils.loss import LossCompute
from onmt.utils.optimizers import Optimizer as OnmtOptimizer

from tagbench.data.text.vocabulary import SPECIALS, Sequences
from tagbench.engine.batches import Dataset
from tagbench.engine.batching import Batching
from tagbench.engine.device import CPU
from tagbench.engine.model import onmt_options, onmt_vocabulary
from tagbench.engine.recipe import LinearSchedule

TAG = len(SPECIALS)


def onmt_update(trainer, model, optimizer, batches):
    """One update on these batches by OpenNMT's own trainer."""
    recipe = trainer.recipe
    vocabulary = dict_to_vocabs(onmt_vocabulary(recipe.network, trainer.architecture.vocabulary))["tgt"]
    loss = LossCompute.from_opts(onmt_options(recipe.network), model, vocabulary)
    settings = {"norm_method": recipe.normalization, "accum_count": [recipe.accum_count]}
    theirs = OnmtTrainer(model, loss, loss, None, None, optimizer, **settings)
    fields = [{"src": each.source, "tgt": each.target[..., None], "srclen": each.source_lengths} for each in batches]
    ((accumulated, divisor),) = theirs._accum_batches((each, 0) for each in fields)
    theirs._gradient_accumulation(accumulated, divisor, Statistics(), Statistics())


@pytest.mark.parametrize("normalization", ["sents", "tokens"])
@pytest.mark.parametrize(("optim", "rate"), [("sgd", 0.5), ("adam", 0.01)])
def test_accumulation_normalization_and_beta2_follow_opennmts_trainer(trainer, normalization, optim, rate):
    trainer = trainer(optim=optim, accum_count=2, normalization=normalization, adam_beta2=0.5)
    model, options = copy.deepcopy(trainer.model), onmt_options(trainer.recipe.network)
    vars(options).update(optim=optim, learning_rate=rate, adam_beta2=0.5)
    optimizer = OnmtOptimizer.from_opt(model, options)
    batches = trainer.begin_epoch(0)  # Five, so the last update has only one.
    trainer.update(batches, 0, rate)
    for start in (0, 2, 4):
        onmt_update(trainer, model, optimizer, [trainer.train_set.batch(rows, CPU) for rows in batches[start:][:2]])
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), rtol=1e-3, atol=3e-4)


def with_tags(sentences, copies):
    """The sentences, each with its number of tags in front."""
    rows = np.split(sentences.ids, sentences.starts[1:])
    tagged = [np.concatenate([[TAG] * count, row]).astype(int) for count, row in zip(copies, rows, strict=True)]
    return Sequences(np.concatenate(tagged), sentences.lengths + copies)


@pytest.fixture
def untagged(trainer):
    dataset = trainer().train_set
    return Dataset(*(dataclasses.replace(side, ids=side.ids + 1) for side in (dataset.source, dataset.target)))


@pytest.mark.parametrize("sentences", [None, 25, 100])
def test_batches_of_tokens_are_the_same_wherever_the_tags_are(untagged, sentences):
    one_each, some = np.ones(40, int), np.arange(40) % 3
    variants = [
        untagged,
        Dataset(with_tags(untagged.source, one_each), untagged.target),
        Dataset(with_tags(untagged.source, some), untagged.target),
        Dataset(untagged.source, with_tags(untagged.target, one_each)),
    ]
    batching = Batching(40, "tokens", tags=1)
    clean, *others = ([rows.tolist() for rows in batching.epoch(each, 1, 0, sentences)] for each in variants)
    assert all(other == clean for other in others)
    assert sum(map(len, clean)) == (sentences or 40)
    assert all(len(set(rows)) == len(rows) for rows in clean)


@pytest.mark.parametrize("size", [5, 40, 10_000])
def test_a_batch_of_tokens_is_as_full_as_its_size_allows_with_padding(untagged, size):
    def padded_tokens(rows):
        batch = untagged.batch(rows, CPU)
        return len(rows) * max(batch.source.shape[1], batch.target.shape[1])

    batches = Batching(size, "tokens").in_order(untagged)
    assert sorted(np.concatenate(batches)) == list(range(40))
    assert all(padded_tokens(rows) <= size or len(rows) == 1 for rows in batches)
    assert all(padded_tokens(np.append(rows, after[0])) > size for rows, after in itertools.pairwise(batches))


def test_the_linear_schedule_rises_stays_and_falls_over_the_whole_run(trainer, monkeypatch):
    trainer, rates = trainer(linear_schedule=LinearSchedule(epochs=2, warmup_share=0.2, decay_share=0.4)), []
    monkeypatch.setattr(trainer.optimizer, "step", rates.append)
    for epoch in range(2):
        trainer.update(trainer.begin_epoch(epoch, 5 * epoch), 5 * epoch, 8)
    assert rates == pytest.approx([2, 6, 8, 8, 8, 8, 7, 5, 3, 1])


@pytest.mark.parametrize("encoder_type", ["brnn", "transformer"])
def test_embeddings_start_within_their_own_bounds_and_other_weights_as_before(trainer, encoder_type):
    settings = {"encoder_type": encoder_type, "word_vec_size": 12, "share_decoder_embeddings": True}
    plain, model = trainer(**settings).model, trainer(src_word_vec_init=4, tgt_word_vec_init=2, **settings).model
    assert 3.9 < model.encoder.embeddings.word_lut.weight.abs().max() <= 4
    assert 1.9 < model.generator.weight.abs().max() <= 2
    others = [name for name, _ in model.named_parameters() if "embeddings" not in name]
    assert all(model.get_parameter(name).equal(plain.get_parameter(name)) for name in others)


def test_a_run_stops_after_so_many_epochs_without_a_better_one(recipe, train):
    rates = (0.01, 0.01, 0, 0, 0, 0.01)
    stopped = train(recipe=recipe(early_stopping=2), rates=rates)
    assert (stopped.stopped_early, len(stopped.curve), stopped.best_epoch, stopped.state) == (True, 4, 2, None)
    assert stopped.best == train(recipe=recipe(), rates=rates[:2]).best
    assert not train(recipe=recipe(early_stopping=4), rates=rates).stopped_early


def test_the_model_is_the_mean_of_the_last_checkpoints_and_training_goes_on_from_its_own_weights(recipe, train, blobs):
    def weights(digest):
        return safetensors.torch.load_file(blobs.path(digest))

    plain = [train(recipe=recipe(), rates=(0.01,) * epochs) for epochs in (2, 3, 4)]
    averaged = train(recipe=recipe(average_checkpoints=3), rates=(0.01,) * 4)
    checkpoints = [weights(each.state.weights) for each in plain]
    mean = {name: sum(each[name] for each in checkpoints) / 3 for name in checkpoints[0]}
    assert averaged.best_epoch == 4 and averaged.state.weights == plain[-1].state.weights
    torch.testing.assert_close(weights(averaged.best), mean)
