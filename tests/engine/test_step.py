import copy

import numpy as np
import pytest
import safetensors.torch
import torch
from onmt.inputters.inputter import dict_to_vocabs
from onmt.utils.loss import LossCompute
from onmt.utils.optimizers import Optimizer as OnmtOptimizer
from onmt.utils.optimizers import noam_decay

from tagbench.engine import optimizer
from tagbench.engine.model import onmt_options, onmt_vocabulary
from tagbench.engine.stock import Stock, stock_in_fp32
from tagbench.engine.tuned.cpu import dropout as cpu_dropout
from tagbench.engine.tuned.cpu import multi_head, residual
from tagbench.engine.tuned.dropout import dropout_mask
from tagbench.study.options import TrainOptions

CPU = torch.device("cpu")
GRU = {"rnn_type": "GRU"}
MLP = {"global_attention": "mlp"}
TRANSFORMER = {"encoder_type": "transformer", "heads": 3}
KINDS = [{}, {"global_attention": "none"}, GRU, MLP, TRANSFORMER]
TUNED = [
    {},
    {"encoder_type": "rnn", "label_smoothing": 0.1},
    {"global_attention": "none"},
    {"global_attention": "dot"},
    {"input_feed": False},
    {"share_decoder_embeddings": True, "word_vec_size": 12},
    {"share_embeddings": True},
    {"share_embeddings": True, "share_decoder_embeddings": True, "word_vec_size": 12},
    GRU,
    GRU | {"global_attention": "none", "encoder_type": "rnn"},
    MLP,
    MLP | GRU | {"input_feed": False},
    TRANSFORMER,
    TRANSFORMER | {"heads": 1, "share_embeddings": True, "share_decoder_embeddings": True, "label_smoothing": 0.1},
]


def onmt_loss(trainer, model, batch):
    """The loss as OpenNMT's trainer computes it, and its statistics."""
    vocabulary = dict_to_vocabs(onmt_vocabulary(trainer.recipe.network, trainer.architecture.vocabulary))["tgt"]
    options = onmt_options(trainer.recipe.network)
    options.label_smoothing = trainer.recipe.label_smoothing or 0
    compute = LossCompute.from_opts(options, model, vocabulary)
    fields = {"src": batch.source, "tgt": batch.target[..., None], "srclen": batch.source_lengths}
    loss, statistics = compute(fields, *model(fields["src"], fields["tgt"], fields["srclen"]))
    return loss / len(batch.target), statistics


def gradients(model, objective):
    return dict(
        zip(dict(model.named_parameters()), torch.autograd.grad(objective, list(model.parameters())), strict=True)
    )


def assert_near(got, wanted, share):
    """Relative to each parameter's own gradient, so that a small one is checked as closely."""
    for name, gradient in wanted.items():
        assert (got[name] - gradient).norm() <= share * gradient.norm(), name


@pytest.mark.parametrize("rows", [1, 17])
@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("options", TUNED, ids=str)
def test_the_tuned_loss_and_gradients_equal_opennmts_on_ragged_batches(trainer, rows, layers, options):
    trainer = trainer(layers=layers, param_init=1, **options)
    model, batch = trainer.model, trainer.train_set.batch(np.arange(rows), CPU)
    expected, statistics = onmt_loss(trainer, model, batch)
    wanted = gradients(model, expected)
    tuned, stock = trainer.architecture, stock_in_fp32(trainer.architecture)
    assert not isinstance(tuned, Stock)
    plain = stock.loss(batch).nats
    for architecture in (tuned, stock):
        loss = architecture.loss(batch, options.get("label_smoothing"))
        torch.testing.assert_close(loss.nats, plain)
        torch.testing.assert_close(loss.objective, expected)
        assert_near(gradients(model, loss.objective), wanted, 1e-4)
        assert (loss.correct, batch.tokens) == (statistics.n_correct, statistics.n_words)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_in_bf16_the_gradients_are_close(trainer, options):
    trainer = trainer(param_init=1, precision="bf16", **options)
    share = 0.1 if options in (GRU, TRANSFORMER) else 0.03
    assert trainer.architecture.dtype == torch.bfloat16
    model, batch = trainer.model, trainer.train_set.batch(np.arange(17), CPU)
    wanted = gradients(model, stock_in_fp32(trainer.architecture).loss(batch).objective)
    assert_near(gradients(model, trainer.architecture.loss(batch).objective), wanted, share)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_with_dropout_the_gradient_is_still_the_slope_of_the_loss(trainer, options):
    trainer = trainer(dropout=0.3, param_init=0.6, **options)
    model, batch = trainer.model, trainer.train_set.batch(np.arange(9), CPU)

    def loss():
        torch.manual_seed(0)
        return trainer.architecture.loss(batch).objective

    size = 0.004 if options == TRANSFORMER else 0.02  # A longer step would cross the corners of its ReLUs.
    for parameter, gradient in zip(model.parameters(), gradients(model, loss()).values(), strict=True):
        step, ends = size * gradient / gradient.norm(), []
        for move in (step, -2 * step, step):
            parameter.data += move
            ends.append(loss().item())
        assert (ends[0] - ends[1]) / (2 * size) == pytest.approx(gradient.norm().item(), rel=0.02, abs=5e-4)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_dropout_falls_where_opennmt_has_it(trainer, monkeypatch, options):
    """With every mask replaced by a plain factor, the two passes must agree."""
    trainer = trainer(dropout=0.3, param_init=1, **options)
    model, batch = trainer.model, trainer.train_set.batch(np.arange(17), CPU)
    keeps_all = cpu_dropout.draw_mask(0)
    for module in (cpu_dropout, multi_head, residual):
        monkeypatch.setattr(module, "draw_mask", lambda rate: keeps_all._replace(scale=np.float32(rate)))
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda self, values: self.p * values)
    tuned = trainer.architecture.loss(batch).nats
    for rnn in model.modules():
        if isinstance(rnn, torch.nn.RNNBase):  # Its dropout between layers is out of reach, but is a factor on these.
            for name, weight in rnn.eval().named_parameters():
                weight.data *= 0.3 if name.startswith("weight_ih_l1") else 1
    torch.testing.assert_close(tuned, stock_in_fp32(trainer.architecture).loss(batch).nats)


@pytest.mark.skipif(torch.__version__ < "2.3", reason="its meta LSTM cell demands biases, unlike its real one")
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_on_a_fixed_shape_the_pass_needs_no_value_and_nothing_of_the_host(trainer, precision):
    """Meta tensors have no values, and meet the branches and shape checks that a card's do."""
    trainer, meta = trainer(dropout=0.3, precision=precision), torch.device("meta")
    model, batch = trainer.model.to(meta), trainer.train_set.batch(np.arange(1), CPU).to_fixed_shape(2).to(meta)
    trainer.architecture.loss(batch, 0.1).objective.backward()
    assert all(parameter.grad.shape == parameter.shape for parameter in model.parameters())


def test_a_dropout_mask_keeps_the_mean():
    torch.manual_seed(0)
    mask = dropout_mask(torch.empty(999, 301), 0.3)
    assert (mask == 0).float().mean().item() == pytest.approx(0.3, abs=0.003)
    assert mask.mean().item() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(("optim", "rate"), [("sgd", 1), ("adam", 0.01), ("adadelta", 1)])
def test_each_optimizer_with_clipping_and_decay_follows_opennmts(trainer, monkeypatch, optim, rate):
    monkeypatch.setattr(optimizer, "CACHE_FLOATS", 100)
    trainer = trainer(optim=optim, max_grad_norm=1.2)
    theirs, options = copy.deepcopy(trainer.model), onmt_options(trainer.recipe.network)
    vars(options).update(optim=optim, learning_rate=rate, max_grad_norm=1.2, start_decay_steps=2 * 5 + 1, decay_steps=5)
    stock, norms = OnmtOptimizer.from_opt(theirs, options), []
    for epoch, rate_now in enumerate(TrainOptions(epochs=4, decay_start=2, learning_rate=rate).rates):
        trainer.update(trainer.begin_epoch(epoch), 5 * epoch, rate_now)
        for rows in trainer.begin_epoch(epoch):
            assert stock.learning_rate() == rate_now
            stock.zero_grad()
            stock.backward(onmt_loss(trainer, theirs, trainer.train_set.batch(rows, CPU))[0])
            norms.append(torch.cat([p.grad.flatten() for p in theirs.parameters()]).norm())
            stock.step()
    assert min(norms) < 1.2 < max(norms)
    torch.testing.assert_close(trainer.model.state_dict(), theirs.state_dict(), rtol=1e-3, atol=3e-4)


@pytest.mark.parametrize(("optim", "theirs"), [("adam", torch.optim.Adam), ("adadelta", torch.optim.Adadelta)])
def test_a_saved_state_has_the_names_and_values_of_torchs_own(recipe, tmp_path, monkeypatch, optim, theirs):
    monkeypatch.setattr(optimizer, "CACHE_FLOATS", 4)
    our_weight, their_weight = torch.zeros(2, 5), torch.zeros(10)
    ours, stock = optimizer.Optimizer([our_weight], recipe(optim, max_grad_norm=0)), theirs([their_weight], lr=0.1)
    for gradient in torch.linspace(-1, 2, 30).view(3, 10):
        our_weight.grad, their_weight.grad = gradient.view(2, 5).clone(), gradient.clone()
        ours.step(0.1)
        stock.step()
    ours.save(tmp_path / "state")
    wanted = {f"0.{name}": torch.as_tensor(value).float() for name, value in stock.state[their_weight].items()}
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "state"), wanted)


def test_an_empty_state_file_is_the_state_before_the_first_step(trainer, tmp_path):
    fresh, loaded = trainer(), trainer()
    safetensors.torch.save_file({}, tmp_path / "state")
    loaded.optimizer.load(tmp_path / "state")
    for each in (fresh, loaded):
        each.update([np.arange(8)], 0, 0.01)
    torch.testing.assert_close(loaded.model.state_dict(), fresh.model.state_dict(), rtol=0, atol=0)


def test_the_warm_up_is_opennmts_noam_schedule_with_the_rate_as_its_peak(trainer, monkeypatch):
    trainer, rates = trainer(warmup_steps=4), []
    monkeypatch.setattr(trainer.optimizer, "step", rates.append)
    for epoch in range(2):
        trainer.update(trainer.begin_epoch(epoch), 5 * epoch, 0.5)
    assert rates == pytest.approx([noam_decay(step, warmup_steps=4, model_size=1) for step in range(1, 11)])


def test_a_transformer_starts_by_glorots_rule(trainer):
    layer = trainer(encoder_type="transformer", hidden_size=32).model.encoder.transformer[0]
    assert layer.feed_forward.w_1.weight.std().item() == pytest.approx((2 / (32 + 128)) ** 0.5, rel=0.03)
    assert layer.layer_norm.weight.eq(1).all() and layer.layer_norm.bias.eq(0).all()


def test_weights_start_uniform_and_depend_on_the_seed_alone(trainer):
    first, again, other = (
        trainer(seed=seed, optim=o).model.state_dict() for seed, o in [(1, "sgd"), (1, "adam"), (2, "sgd")]
    )
    assert all(first[name].equal(again[name]) and not first[name].equal(other[name]) for name in first)
    values = torch.cat([tensor.flatten() for tensor in first.values()])
    assert values.abs().max() <= 0.3
    assert values.std().item() == pytest.approx(0.3 / 3**0.5, rel=0.03)
