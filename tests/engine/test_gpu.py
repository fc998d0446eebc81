"""The GPU's path: on a GPU where there is one, and always on the CPU's imitation of one.

On a bare host: pytest --confcutdir=tests/engine tests/engine/test_gpu.py
"""

import re

import numpy as np
import pytest
import safetensors.torch
import torch

from engine import imitation
from tagbench.data.text.vocabulary import Sequences
from tagbench.engine import training_loop
from tagbench.engine.batches import padded_length
from tagbench.engine.device import CPU, has_bf16
from tagbench.engine.gpu import capture, graphs
from tagbench.engine.gpu.comparison import require_near
from tagbench.engine.loading import load_architecture
from tagbench.engine.model import save_weights
from tagbench.engine.optimizer import Optimizer
from tagbench.engine.recipe import TagDropout
from tagbench.engine.search import Searcher
from tagbench.engine.training_step import Trainer
from tagbench.engine.tuned import decoder_attention, dispatch, dropout, global_attention, products, time_loop

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
ROWS = np.arange(8)
MODELS = [
    {},
    {"global_attention": "none"},
    {"input_feed": False, "global_attention": "dot"},
    {"rnn_type": "GRU"},
    {"global_attention": "mlp"},
    {"encoder_type": "transformer", "heads": 3},
]


@pytest.fixture(params=["imitated", *(pytest.param(name, marks=needs_gpu) for name in ("cuda", "cuda-no-triton"))])
def gpu(request, monkeypatch):
    if request.param == "cuda-no-triton":
        monkeypatch.setattr(dispatch, "uses_gpu_kernels", lambda tensor: False)
    if request.param != "imitated":
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # The stock pass is compared with the CPU's.
        return torch.device("cuda", 0)
    monkeypatch.setitem(capture.RECORDERS, "cpu", imitation.Recorder)
    monkeypatch.setattr(dispatch, "uses_cpu_kernels", lambda tensor: False)
    monkeypatch.setattr(products, "_has_onednn", lambda weight: False)
    return CPU


@pytest.fixture
def recipe(recipe, gpu):
    def small(optim="sgd", precision="fp32", **settings):
        if gpu == CPU and optim == "adam" and torch.__version__ < "2.4":
            pytest.skip("this torch has fused Adam only on a GPU")
        if gpu != CPU and precision == "bf16" and not has_bf16(gpu):
            pytest.skip("this GPU has no bf16")
        return recipe(optim=optim, precision=precision, **settings)

    return small


@pytest.fixture
def graphed(recipe, blobs, gpu, caplog):
    def graphed(**settings):
        trainer = Trainer(recipe(**settings), None, blobs, gpu)
        assert trainer.graphs, caplog.text
        return trainer

    return graphed


def weights(trainer):
    return {name: parameter.detach().cpu().clone() for name, parameter in trainer.model.named_parameters()}


def test_lengths_are_padded_to_few_shapes():
    assert sorted({padded_length(length) for length in range(1, 200)}) == [8, 16, 24, 32, 48, 64, 96, 128, 192, 256]
    assert all(padded_length(length) >= length for length in range(1, 200))


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_padded_the_loss_and_gradients_equal_the_stock_models(recipe, blobs, gpu, tmp_path, options):
    trainer = Trainer(recipe(tuned=False, param_init=1, **options), None, blobs, CPU)
    batch = trainer.train_set.batch(ROWS[:5], CPU)
    save_weights(trainer.model, tmp_path / "weights")
    tuned = load_architecture(recipe(**options).network, blobs.take(tmp_path / "weights"), blobs, gpu)
    ours, theirs = tuned.model.train(), trainer.model
    losses = trainer.architecture.loss(batch, 0.1)
    fixed = tuned.loss(batch.to_fixed_shape(8).to(gpu), 0.1)
    torch.testing.assert_close(fixed, losses, check_device=False, rtol=1e-4, atol=0)
    for loss in (losses, fixed):
        loss.objective.backward()
    got, wanted = ({name: p.grad.cpu() for name, p in model.named_parameters()} for model in (ours, theirs))
    require_near("the gradient differs", got, wanted, 1e-3)


@pytest.mark.parametrize(("optim", "rate"), [("sgd", 0.5), ("adam", 0.01), ("adadelta", 1)])
def test_a_run_follows_the_stock_pass_on_the_cpu(graphed, recipe, blobs, optim, rate):
    """Through warm-up, decay, clipping, tag dropout, a short last batch and validation."""
    other_sources = TagDropout(rate=0.5, untagged=recipe().train.target)
    settings = {"optim": optim, "max_grad_norm": 1.2, "warmup_steps": 3, "epoch_size": 37, "tag_dropout": other_sources}
    ours, stock = graphed(**settings), Trainer(recipe(tuned=False, **settings), None, blobs, CPU)
    for epoch, rate_now in enumerate((rate, rate / 2)):
        tallies = [(t.update(t.begin_epoch(epoch), 5 * epoch, rate_now), t.validate()) for t in (ours, stock)]
        for got, wanted in zip(*tallies, strict=True):
            assert (got.nats, got.tokens) == (pytest.approx(wanted.nats, rel=1e-4), wanted.tokens)
            assert abs(got.correct - wanted.correct) <= 1
    torch.testing.assert_close(weights(ours), weights(stock), rtol=1e-3, atol=5e-4)
    assert ours.graphs


def test_shared_embeddings_and_accumulated_batches_of_tokens_follow_the_stock_pass(graphed, recipe, blobs):
    model = {"share_embeddings": True, "share_decoder_embeddings": True, "word_vec_size": 12}
    settings = {"batch_type": "tokens", "batch_size": 50, "accum_count": 3, "normalization": "tokens", **model}
    ours, stock = graphed(**settings), Trainer(recipe(tuned=False, **settings), None, blobs, CPU)
    for trainer in (ours, stock):
        trainer.update(trainer.begin_epoch(0) * 3, 0, 1)
    torch.testing.assert_close(weights(ours), weights(stock), rtol=1e-3, atol=5e-4)
    assert {shape.only_accumulates for shape in ours.graphs._replays} == {True, False}


@pytest.mark.parametrize("options", [MODELS[0], *MODELS[3:]], ids=str)
def test_every_replay_has_the_dropout_of_its_step(graphed, options):
    trainer = graphed(dropout=0.3, param_init=1, precision="bf16", **options)
    losses = [trainer.update([ROWS], step, rate=0).nats for step in (0, 1, 2, 3, 2)]
    assert len(set(losses)) == 4 and losses[2] == losses[4]


def test_a_wide_transformer_passes_the_check_in_bf16(graphed):
    assert graphed(encoder_type="transformer", hidden_size=128, layers=3, precision="bf16", optim="adam").graphs


def test_the_rate_decays_under_capture(graphed):
    trainer, moves = graphed(max_grad_norm=0.01), []
    for step, rate in enumerate((1, 1, 0.5, 0.25)):
        before = weights(trainer)
        trainer.update([ROWS], step, rate)
        moves.append(torch.cat([(after - before[name]).flatten() for name, after in weights(trainer).items()]).norm())
    assert moves == pytest.approx([0.01, 0.01, 0.005, 0.0025], rel=0.01)  # A clipped gradient has a known norm.


def test_shapes_past_the_bound_on_graphs_train_alike(graphed, monkeypatch):
    def trained():
        trainer = graphed()
        trainer.graphs._replays.clear()
        trainer.update([ROWS[:1], ROWS] * 2, 0, 0.1)
        return weights(trainer), len(trainer.graphs._replays)

    wanted, replayed = trained()
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 0)
    got, not_replayed = trained()
    assert replayed and not not_replayed
    torch.testing.assert_close(got, wanted)


def assert_same_state(blobs, got, wanted):
    for name in ("weights", "optimizer"):
        files = (safetensors.torch.load_file(blobs.path(getattr(run.state, name))) for run in (got, wanted))
        torch.testing.assert_close(*files, rtol=1e-3, atol=1e-4, check_dtype=False)


def test_a_run_resumes_and_forks(recipe, train, monitor, blobs, gpu, monkeypatch):
    monkeypatch.setattr(training_loop, "GRAPH_STEPS_PER_REPORT", 3)
    job = {"recipe": recipe(optim="adam", dropout=0.3, layers=1), "device": gpu}
    whole = train(monitor, **job, rates=(0.01, 0.005))
    assert ([snapshot.step for snapshot in monitor.snapshots], whole.machine.step) == ([0, 3, 5, 8], "tuned")
    for start in (monitor.snapshots[1], train(**job, rates=(0.01,))):
        assert_same_state(blobs, train(**job, rates=(0.01, 0.005), start=start), whole)


@pytest.mark.parametrize(("optim", "rate"), [("adam", 0.01), ("adadelta", 1)])
def test_a_run_moves_between_the_gpu_and_the_cpu(recipe, train, blobs, gpu, optim, rate):
    on_gpu, on_cpu = recipe(optim=optim, layers=1), recipe(optim=optim, layers=1, tuned=False)
    first = train(recipe=on_cpu, rates=(rate,))
    second = train(recipe=on_gpu, rates=(rate,) * 2, start=first, device=gpu)
    assert second.machine.step == "tuned"
    assert_same_state(blobs, *(train(recipe=on_cpu, rates=(rate,) * 3, start=start) for start in (second, first)))


def _wrong_gradient(monkeypatch):
    backward = global_attention.attend_backward
    monkeypatch.setattr(global_attention, "attend_backward", lambda *given: [1.5 * part for part in backward(*given)])


def _before_each_update_in_a_graph(monkeypatch, fault):
    step = Optimizer.step

    def faulty_step(optimizer, rate):
        if isinstance(rate, torch.Tensor):  # Only the graphs give the rate as a tensor.
            fault(rate)
        step(optimizer, rate)

    monkeypatch.setattr(Optimizer, "step", faulty_step)


def _frozen_rate(monkeypatch):
    _before_each_update_in_a_graph(monkeypatch, lambda rate: rate.fill_(0.01))


def _frozen_dropout(monkeypatch):
    work, mask, masks = graphs.Graphs._work, dropout.dropout_mask, {}

    def with_the_first_masks(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(time_loop, "dropout_mask", lambda like, rate: masks.setdefault(like.shape, mask(like, rate)))
            work(*arguments)

    monkeypatch.setattr(graphs.Graphs, "_work", with_the_first_masks)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (_wrong_gradient, "differs from OpenNMT's"),
        (_frozen_rate, "a replay differs"),
        (_frozen_dropout, "a replay differs"),
    ],
)
def test_a_faulty_fast_path_says_so_and_gives_way_to_the_stock_pass(
    recipe, train, gpu, monkeypatch, caplog, fault, reason
):
    fault(monkeypatch)
    job, best = {"rates": (0.1,), "device": gpu}, "bf16" if has_bf16(gpu) else "fp32"
    got = train(recipe=recipe(precision=best, dropout=0.3, layers=1), **job)
    assert re.search(reason, caplog.text)
    assert (got.machine.step, got.machine.precision) == ("stock", "fp32")
    assert got.fallback_steps == got.step
    wanted = train(recipe=recipe(tuned=False, dropout=0.3, layers=1), **job)
    assert got.curve[0].valid.nats == pytest.approx(wanted.curve[0].valid.nats, rel=1e-5)


@pytest.mark.parametrize("gpu", ["imitated"], indirect=True)
def test_a_failed_capture_fails_the_job_and_names_the_way_out(recipe, train, gpu, monkeypatch):
    _before_each_update_in_a_graph(monkeypatch, lambda rate: rate.item())
    with pytest.raises(graphs.CaptureFailed, match=r"step: stock.*cannot be captured"):
        train(recipe=recipe(), rates=(0.1,), device=gpu)


@needs_gpu
@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
def test_a_step_that_waits_for_the_gpu_is_found_before_it_can_break_a_capture(recipe, train, gpu, monkeypatch, caplog):
    _before_each_update_in_a_graph(monkeypatch, lambda rate: rate.item())
    assert train(recipe=recipe(), rates=(0.1,), device=gpu).machine.step == "stock"
    assert "synchroniz" in caplog.text


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_it_translates_as_the_stock_decoder_does(recipe, train, blobs, gpu, caplog, options):
    trained = recipe(tuned=False, param_init=1, **options)
    best = train(recipe=trained, rates=(0.1,)).best
    source = Sequences.from_bytes(blobs.read(trained.train.source))
    wanted = Searcher(load_architecture(trained.network, best, blobs, CPU)).translate(source, 3, 6)
    got = Searcher(load_architecture(recipe(**options).network, best, blobs, gpu)).translate(source, 3, 6)
    assert got == wanted and not caplog.text


def test_a_faulty_decoder_gives_way_to_the_stock_one(recipe, train, blobs, gpu, monkeypatch, caplog):
    trained = recipe(tuned=False, optim="sgd", param_init=1)
    best = train(recipe=trained, rates=(0.1,)).best

    def translate(network, device):
        source = Sequences.from_bytes(blobs.read(trained.train.source))
        return Searcher(load_architecture(network, best, blobs, device)).translate(source, 2, 4)

    wanted = translate(trained.network, CPU)
    assert translate(recipe().network, gpu) == wanted and not caplog.text
    monkeypatch.setattr(decoder_attention.DotAttention, "applies_tanh", False)
    assert translate(recipe().network, gpu) == wanted and "OpenNMT's own decoder" in caplog.text
    assert Searcher(load_architecture(recipe().network, best, blobs, gpu)).fell_back
