"""The CPU's compiled kernels, at sizes that reach their vector loops, their remainders and their threads.

`test_step.py` and `test_gpu.py` hold whole models, by kernels and by torch, to OpenNMT's.
"""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numba.core import caching

from tagbench.data.text.vocabulary import SPECIALS
from tagbench.engine.device import CPU
from tagbench.engine.stock import stock_in_fp32
from tagbench.engine.tuned.cpu import arithmetic, compiling
from tagbench.engine.tuned.cross_entropy import token_losses
from tagbench.engine.tuned.dropout import dropout_mask
from tagbench.engine.tuned.shortlist import shortlist

DTYPES = [torch.float32, torch.bfloat16]
MODELS = [{}, {"rnn_type": "GRU", "global_attention": "mlp"}, {"encoder_type": "transformer", "heads": 2}]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def loss_and_gradients(architecture, batch):
    torch.manual_seed(0)
    objective = architecture.loss(batch, 0.1).objective
    return [objective, *torch.autograd.grad(objective, list(architecture.model.parameters()))]


@pytest.mark.parametrize(("name", "low", "high"), [("exp", -80, 80), ("sigmoid", -200, 200), ("tanh", -200, 200)])
def test_the_functions_are_torchs_but_for_rounding(name, low, high):
    values = torch.cat([torch.linspace(low, high, 1001), torch.randn(500), torch.tensor([torch.nan])])
    got = torch.tensor([getattr(arithmetic, name)(value) for value in values.numpy()])
    torch.testing.assert_close(got, getattr(torch, name)(values), rtol=1e-5, atol=3e-7, equal_nan=True)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_wide_model_has_opennmts_loss_and_gradients(trainer, options):
    trainer = trainer(hidden_size=166, word_vec_size=70, param_init=0.2, **options)
    batch = trainer.train_set.batch(np.arange(40), CPU)
    wanted = loss_and_gradients(stock_in_fp32(trainer.architecture), batch)
    for ours, theirs in zip(loss_and_gradients(trainer.architecture, batch), wanted, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_threads_that_share_the_rows_give_the_same_bits(trainer, monkeypatch, options):
    trainer = trainer(dropout=0.3, **options)
    batch = trainer.train_set.batch(np.arange(40), CPU)
    alone = loss_and_gradients(trainer.architecture, batch)
    monkeypatch.setattr(compiling, "NUMBERS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    torch.testing.assert_close(loss_and_gradients(trainer.architecture, batch), alone, rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_weight_that_is_not_a_number_reaches_the_loss(trainer, options, precision):
    """That is how a diverged run is noticed."""
    trainer = trainer(precision=precision, **options)
    batch = trainer.train_set.batch(np.arange(8), CPU)
    with torch.no_grad():
        for name, parameter in trainer.model.named_parameters():
            before = parameter.clone()
            parameter.fill_(torch.nan)
            assert trainer.architecture.loss(batch).nats.isnan(), name
            parameter.copy_(before)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_token_losses_are_torchs_also_for_ties_and_huge_logits(dtype, smoothing):
    logits = (torch.randn(6, 1003) * torch.tensor([1, 1, 5, 5, 300, 0])[:, None]).to(dtype)
    targets = torch.tensor([logits[0].argmax(), 7, 1002, 0, 5, 3])  # In the last row all tie, and the first wins.
    weights = torch.tensor([1, 0, 0.5, 1, 1, 1])
    ours, theirs = logits.clone(), logits.clone()
    got = token_losses(ours, targets, weights, smoothing)
    torch.testing.assert_close(got, token_losses.__wrapped__(theirs, targets, weights, smoothing))
    torch.testing.assert_close(ours, theirs)
    assert got.correct.tolist() == [True, False, False, False, False, False]


@pytest.mark.parametrize("penalty_rows", [1, 9])
@pytest.mark.parametrize(("size", "count"), [(6, 2), (128, 5), (1003, 1), (1003, 100)])
def test_the_shortlist_is_torchs(size, count, penalty_rows):
    logits = torch.randn(9, size)
    penalties = -50 * (torch.rand(penalty_rows, size) < 0.3).float()
    got = shortlist(logits, penalties, count)
    torch.testing.assert_close(got, shortlist.__wrapped__(logits, penalties, count))
    assert got.tokens.shape == (9, len(SPECIALS) + count)


def test_logits_that_are_not_numbers_still_give_real_tokens():
    tokens = shortlist(torch.full((2, 50), torch.nan), torch.zeros(1, 50), 5).tokens
    assert tokens.min() >= 0 and tokens.max() < 50


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_masks_are_independent_of_their_neighbours_and_of_each_other(dtype):
    first, second = (dropout_mask(torch.empty(500, 256, dtype=dtype), 0.3).float() for _ in range(2))
    series = [first, first.roll(1, 0), first.roll(1, 1), first.roll(2, 1), second]
    correlations = torch.stack([each.flatten() for each in series]).corrcoef()
    assert (correlations - torch.eye(len(series))).abs().max() < 0.012  # Four standard errors.
    assert first.max() == torch.tensor(1 / 0.7).to(dtype)


def test_numba_is_not_imported_until_a_kernel_is_needed():
    """A GPU's worker never needs one."""
    code = "import sys, tagbench.engine.training_loop, tagbench.engine.search; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_kernel_works_where_no_cache_can_be_written(monkeypatch):
    def double(start, stop, values):
        values[start:stop] *= 2

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])  # As when each of Numba's folders is read-only.
    values = torch.ones(3)
    compiling.kernel(double)(2, values)
    assert values.tolist() == [2, 2, 1]
