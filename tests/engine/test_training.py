import dataclasses
import math

import numpy as np
import pytest
import torch

from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import DRAWS, Sequences
from tagbench.engine import optimizer, search, training_loop
from tagbench.engine.batching import Batching
from tagbench.engine.checkpoint import Checkpoint, Epoch, Tally
from tagbench.engine.loading import load_architecture
from tagbench.engine.recipe import LinearSchedule, TagDropout
from tagbench.engine.search import Searcher
from tagbench.study.options import LengthPenalty

CPU = torch.device("cpu")


def outcome(checkpoint):
    return checkpoint.state, checkpoint.best, [(point.train.nats, point.valid.nats) for point in checkpoint.curve]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("optim", ["sgd", "adam", "adadelta"])
def test_a_forked_run_equals_the_run_trained_alone_bit_for_bit(recipe, train, monkeypatch, optim, precision):
    monkeypatch.setattr(optimizer, "CACHE_FLOATS", 100)
    recipe = recipe(optim=optim, precision=precision, dropout=0.3)
    trunk = train(recipe=recipe, rates=(0.1, 0.1))
    decayed, steady = (train(recipe=recipe, rates=(0.1, 0.1, last), start=trunk) for last in (0.05, 0.1))
    assert outcome(decayed) == outcome(train(recipe=recipe, rates=(0.1, 0.1, 0.05)))
    assert decayed.state != steady.state


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"global_attention": "none"},
        {"rnn_type": "GRU", "input_feed": False, "precision": "bf16"},
        {"encoder_type": "transformer", "precision": "bf16", "warmup_steps": 3, "label_smoothing": 0.1},
    ],
    ids=str,
)
def test_a_run_resumes_bit_for_bit_from_any_snapshot(recipe, train, monitor, monkeypatch, options):
    monkeypatch.setattr(training_loop, "STEPS_PER_REPORT", 2)
    job = {"recipe": recipe(dropout=0.3, **options), "rates": (0.01, 0.01)}
    whole = train(monitor, **job)
    assert [snapshot.step for snapshot in monitor.snapshots] == [0, 2, 4, 5, 7, 9]
    assert all(outcome(train(**job, start=snapshot)) == outcome(whole) for snapshot in monitor.snapshots)


def test_a_run_with_every_option_of_its_batches_and_schedule_resumes_bit_for_bit(recipe, train, monitor, monkeypatch):
    monkeypatch.setattr(training_loop, "STEPS_PER_REPORT", 2)
    schedule = LinearSchedule(epochs=3, warmup_share=0.1, decay_share=0.5)
    batches = {"batch_type": "tokens", "batch_size": 50, "accum_count": 3, "epoch_size": 30}
    recipe = recipe(dropout=0.3, linear_schedule=schedule, average_checkpoints=3, **batches)
    job = {"recipe": recipe, "rates": (0.01,) * 3}
    whole = train(monitor, **job)
    assert len(monitor.snapshots) > 3
    assert all(outcome(train(**job, start=snapshot)) == outcome(whole) for snapshot in monitor.snapshots)


def test_the_best_weights_are_those_of_the_best_epoch(recipe, train):
    spoilt = train(recipe=recipe(), rates=(0.01, 0.01, 2), keep_state=False)
    assert (spoilt.best_epoch, spoilt.state) == (2, None)
    assert spoilt.best == train(recipe=recipe(), rates=(0.01, 0.01)).state.weights


@pytest.mark.parametrize(("optim", "rate", "epochs"), [("adam", 30, 2), ("sgd", 1e38, 0)])
def test_a_run_stops_when_it_diverges(recipe, train, optim, rate, epochs):
    result = train(recipe=recipe(optim=optim, max_grad_norm=0), rates=(rate,) * 6)
    assert (result.diverged, len(result.curve), result.blobs) == (True, epochs, set())
    assert Checkpoint.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize(
    ("perplexities", "diverged"), [([110, 110], False), ([900], False), ([900, 50, 900], False), ([50, 201, 201], True)]
)
def test_divergence_takes_twice_uniform_twice_in_a_row(perplexities, diverged):
    curve = [Epoch(step=0, rate=1, time=0, train=Tally(), valid=Tally(nats=np.log(p), tokens=1)) for p in perplexities]
    assert training_loop.has_diverged(curve, 100) == diverged


def test_variants_get_the_same_batches_and_each_sentence_once(trainer):
    clean = trainer().train_set
    tagged = dataclasses.replace(clean, source=Sequences(clean.source.ids, clean.source.lengths + 1))
    first, same, later = (
        [rows.tolist() for rows in Batching(6).epoch(d, 1, e)] for d, e in [(clean, 0), (tagged, 0), (clean, 1)]
    )
    assert first == same != later
    assert sorted(row for rows in first for row in rows) == list(range(40))


@pytest.mark.parametrize(("size", "sentences"), [(6, 41), (6, 200), (8, 80), (50, 120)])
def test_an_epoch_longer_than_the_corpus_has_no_sentence_twice_in_a_batch(trainer, size, sentences):
    batches = Batching(size).epoch(trainer().train_set, 1, 0, sentences)
    assert len(batches) == math.ceil(sentences / size)
    assert all(len(set(rows)) == len(rows) for rows in batches)
    assert size > 40 or sum(map(len, batches)) == sentences


def test_sampled_subwords_change_every_epoch_and_are_the_same_with_and_without_tags(trainer, blobs):
    random = np.random.default_rng(0)
    pieces = random.integers(1, 4, 5 * DRAWS)
    draws = blobs.write(Sequences(random.integers(5, 30, pieces.sum()), pieces).to_bytes())
    words = random.integers(30, 35, (40, 3))
    clean, tagged = (
        blobs.write(Sequences(ids.ravel(), np.full(40, ids.shape[1])).to_bytes())
        for ids in (words, np.insert(words, 0, 4, axis=1))
    )

    def epoch(number, source, **settings):
        run = trainer(
            train=Examples(source=source, target=clean), draws=Examples(source=draws, target=draws), **settings
        )
        batches = run.begin_epoch(number)
        assert math.isfinite(run.update(batches, 0, 0.01).nats)
        ids = run.train_set.source.ids
        return np.array(batches).tolist(), ids[ids != 4].tolist(), run.train_set.target.ids.tolist(), sum(ids == 4)

    first, later, some_tags = epoch(0, clean), epoch(1, clean), TagDropout(rate=0.5, untagged=clean)
    *paired, tags = epoch(0, tagged, tag_dropout=some_tags)
    assert tuple(paired) == first[:3] and 10 < tags < 30
    assert later[1] != first[1] != first[2] != later[2]


@pytest.fixture
def translate(recipe, train, blobs):
    def translate(trained, beam=5, **network):
        weights = train(recipe=trained, rates=(0.03,) * 12).best
        searcher = Searcher(load_architecture(trained.network.model_copy(update=network), weights, blobs, CPU))
        source = Sequences.from_bytes(blobs.read(trained.train.source))
        return [translation.tokens for translation in searcher.translate(source, beam, 15)]

    return translate


def test_a_stronger_length_penalty_gives_longer_translations(recipe, train, blobs):
    recipe = recipe()
    architecture = load_architecture(recipe.network, train(recipe=recipe, rates=(0.03,) * 12).best, blobs, CPU)
    source = Sequences.from_bytes(blobs.read(recipe.train.source))
    penalties = [LengthPenalty(name="none"), LengthPenalty(), LengthPenalty(alpha=3)]
    outputs = [Searcher(architecture, penalty).translate(source, 5, 15) for penalty in penalties]
    none, usual, strong = (sum(len(each.tokens) for each in translations) for translations in outputs)
    assert none < usual < strong


@pytest.mark.parametrize("beam", [1, 5])
def test_a_translation_is_the_stock_decoders_and_does_not_depend_on_its_batch(recipe, translate, monkeypatch, beam):
    together = translate(recipe(), beam)
    assert len(set(map(len, together))) > 3
    assert translate(recipe(), beam, tuned=False) == together
    monkeypatch.setattr(search, "BATCH_ROWS", 1)
    assert translate(recipe(), beam) == together
