"""Every architecture keeps the same promises."""

import functools
import itertools
from argparse import Namespace

import numpy as np
import pytest
import torch
from onmt import opts
from onmt.bin.translate import translate as onmt_translate
from onmt.utils.parse import ArgumentParser
from pydantic import ValidationError

from tagbench.cli.demo.grammar import DOMAINS, sentence_pairs
from tagbench.data.examples import Examples
from tagbench.data.text.tagging import encode_sources
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.engine import search
from tagbench.engine.attention import attention_maps
from tagbench.engine.batches import Dataset
from tagbench.engine.export import onmt_checkpoint
from tagbench.engine.loading import load_architecture
from tagbench.engine.model import save_weights
from tagbench.engine.recipe import Network, Recipe
from tagbench.engine.search import Searcher
from tagbench.engine.training_step import Trainer
from tagbench.engine.tuned import products
from tagbench.study.options import ModelOptions, TrainOptions
from tagbench.study.variants import VARIANTS, tag
from tagpool.blobs import Blobs

CPU = torch.device("cpu")
TRANSFORMER = {"encoder_type": "transformer"}
# Each with the variant that tells it the domain, and the epochs it takes.
ARCHITECTURES = {
    "plain": ({"global_attention": "none"}, "feature", 7),
    "attention": ({"input_feed": False, "global_attention": "dot"}, "target", 3),
    "input feeding, one direction": ({"encoder_type": "rnn"}, "tagged", 5),
    "mlp": ({"global_attention": "mlp"}, "suffix", 3),
    "GRU": ({"rnn_type": "GRU"}, "target", 3),
    "plain GRU": ({"rnn_type": "GRU", "global_attention": "none"}, "feature", 7),
    "Transformer, feature": (TRANSFORMER, "feature", 4),
    "Transformer, target": (TRANSFORMER, "target", 4),
}


def demo_text(start, stop):
    """Sources and targets as words, and tags. The shorter half of the sentences is learnt much sooner."""
    rows = [
        (source[:-1].split(), target[:-1].lower().split(), tag(domain))
        for domain in DOMAINS
        for source, target in itertools.islice(sentence_pairs(domain, "qaa", stop), start, None)
        if len(source.split()) < 8
    ]
    return [list(column) for column in zip(*rows, strict=True)]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def learnt(request, tmp_path_factory):
    """A model of the demo task, and held-out sentences."""
    options, variant, epochs = ARCHITECTURES[request.param]
    folder, variant = tmp_path_factory.mktemp("learnt"), VARIANTS[variant]
    blobs, (text, held_out) = Blobs(folder), (demo_text(0, 1400), demo_text(1400, 1430))
    vocabulary = Vocabulary.count(*text[:2], [tag(domain) for domain in DOMAINS])

    def examples(sources, targets, tags):
        source = encode_sources(variant, sources, tags, vocabulary.source)
        target = Sequences.encode(variant.target_words(targets, tags), vocabulary.target)
        return Examples(source=blobs.write(source.to_bytes()), target=blobs.write(target.to_bytes()))

    model = ModelOptions(layers=1, hidden_size=64, word_vec_size=32, dropout=0, **options).effective
    train = TrainOptions(optim="adam", param_init=0.5).effective(model, len(text[0]))
    stored = blobs.write(vocabulary.model_dump_json().encode())
    network = Network(options=model, vocabulary=stored, tuned=True, precision="fp32", channel=variant.channel)
    settings = train.model_dump(include=set(Recipe.model_fields) - {"tag_dropout"})
    recipe = Recipe(network=network, train=examples(*text), valid=examples(*held_out), seed=1, **settings)
    trainer = Trainer(recipe, None, blobs, CPU)
    for epoch in range(epochs):
        batches = trainer.begin_epoch(epoch)
        trainer.update(batches, epoch * len(batches), 0.01 if epoch < epochs - 1 else 0.003)
    save_weights(trainer.model, folder / "weights")
    weights = blobs.take(folder / "weights")

    def load(**changes):
        return load_architecture(network.model_copy(update=changes), weights, blobs, CPU)

    def translate(beam, **changes):
        return [output.tokens for output in Searcher(load(**changes)).translate(trainer.valid_set.source, beam, 20)]

    return Namespace(load=load, dataset=trainer.valid_set, text=held_out, variant=variant, translate=translate)


@pytest.mark.parametrize("beam", [1, 5])
def test_it_learns_the_demo_task_and_a_translation_does_not_depend_on_its_batch(learnt, monkeypatch, beam):
    outputs = learnt.translate(beam)
    right = np.mean([output == reference for output, reference in zip(outputs, learnt.text[1], strict=True)])
    assert right >= 0.8  # Whole sentences. Without the domain, about half is the most that can be had.
    monkeypatch.setattr(search, "BATCH_ROWS", 3 * beam)
    assert learnt.translate(beam) == outputs


@torch.no_grad()
def reference_logits(architecture, batch):
    """The logits that the decoding steps give as they are fed the references: [tokens, vocabulary]."""
    steps = architecture.decoding_steps(len(batch.target))
    steps.begin(batch.source, batch.source_lengths)
    logits = [steps.logits(tokens.contiguous()) for tokens in batch.target.T[:-1]]
    return batch.by_step(torch.stack(logits, 1))


@pytest.mark.parametrize("route", ["this CPU's", "without oneDNN"])
def test_decoding_in_bf16_is_the_stock_decoding_but_for_rounding(learnt, monkeypatch, route):
    """It runs on any CPU: where the hardware has no bf16, torch emulates it, and oneDNN is not used."""
    if route == "without oneDNN":
        monkeypatch.setattr(products, "_has_onednn", lambda weight: False)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    in_bf16 = learnt.load(precision="bf16")
    batch = learnt.dataset.batch(np.arange(len(learnt.dataset.source)), CPU)
    got, wanted = reference_logits(in_bf16, batch), reference_logits(learnt.load(tuned=False), batch)
    error = ((got - wanted).norm(dim=1) / wanted.norm(dim=1)).max().item()  # That of the worst token.
    assert 1e-4 < error < 0.05  # Any less, and the products were not in bf16.
    assert reference_logits(learnt.load(tuned=False, precision="bf16"), batch).equal(wanted)  # It always takes fp32.

    for beam in (1, 5):
        pairs = zip(learnt.translate(beam, precision="bf16"), learnt.translate(beam, tuned=False), strict=True)
        assert np.mean([ours == stock for ours, stock in pairs]) >= 0.95  # Rounding may decide a near tie.


@pytest.mark.filterwarnings("ignore::UserWarning:onmt")
def test_its_export_translates_alike_in_stock_opennmt(learnt, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pt").write_bytes(onmt_checkpoint(learnt.load()))
    (sources, _, tags), channel = learnt.text, learnt.variant.channel
    command = "-model model.pt -src in -output out -max_length_ratio 0 -ban_unk_token"
    if channel == "feature":
        sources = [[f"{word}￨{tag}" for word in words] for words, tag in zip(sources, tags, strict=True)]
        command += " -n_src_feats 1"
    elif channel == "target":
        (tmp_path / "tags").write_text("".join(f"{tag}\n" for tag in tags))
        command += " -tgt tags -tgt_file_prefix"
    lines = learnt.variant.source_words(sources, tags)
    (tmp_path / "in").write_text("".join(f"{' '.join(words)}\n" for words in lines), "utf-8")
    parser = ArgumentParser()
    opts.translate_opts(parser)
    onmt_translate(parser.parse_args(command.split()))
    theirs = [line.split()[channel == "target" :] for line in (tmp_path / "out").read_text().splitlines()]
    assert theirs == learnt.translate(5)


def test_an_attention_map_is_the_sentences_own(learnt):
    dataset, architecture = learnt.dataset, learnt.load()
    maps = functools.partial(attention_maps, architecture)
    if not architecture.network.options.has_attention:
        with pytest.raises(ValueError, match="without attention"):
            maps(dataset)
        return
    together = maps(dataset)
    assert [m.shape for m in together] == list(zip(dataset.target.lengths + 1, dataset.source.lengths, strict=True))
    np.testing.assert_allclose(np.concatenate([m.sum(1) for m in together]), 1, rtol=1e-5)
    first = (
        Sequences(side.ids[: side.lengths[0]], side.lengths[:1], side.tags) for side in (dataset.source, dataset.target)
    )
    np.testing.assert_allclose(maps(Dataset(*first, dataset.channel))[0], together[0], atol=1e-4)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"global_attention": "none"}, {"global_attention": "none", "input_feed": False, "heads": 4}),
        (TRANSFORMER, TRANSFORMER | {"rnn_type": "GRU", "word_vec_size": 7, "global_attention": "none"}),
        (TRANSFORMER, TRANSFORMER | {"heads": 4, "transformer_ff": 2000}),
    ],
)
def test_equal_models_have_equal_options(one, other):
    assert ModelOptions(**one).effective == ModelOptions(**other).effective == ModelOptions(**one).effective.effective


@pytest.mark.parametrize(("options", "cause"), [({"heads": 8}, "choose a divisor"), ({"hidden_size": 9}, "even")])
def test_a_transformer_that_cannot_be_built_is_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        ModelOptions(**TRANSFORMER, **options)


def test_only_a_transformer_warms_up_and_smooths_unasked():
    def resolved(model, sentences, **train):
        train = TrainOptions(**train).effective(ModelOptions(**model), sentences)
        return train.warmup_steps, train.label_smoothing

    assert (ModelOptions().effective, TrainOptions().effective(ModelOptions(), 9)) == (ModelOptions(), TrainOptions())
    assert [resolved(TRANSFORMER, sentences) for sentences in (3200, 10**6)] == [(200, 0.1), (4000, 0.1)]
    assert resolved(TRANSFORMER, 3200, warmup_steps=0, label_smoothing=0) == (None, None)
    assert resolved({}, 3200, warmup_steps=7, label_smoothing=0.2) == (7, 0.2)
