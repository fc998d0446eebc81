"""Triton's kernels against the torch code that they stand for: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from engine import imitation  # noqa: F401 - It gives the CPU torch's fused cells.
from tagbench.engine.tuned import dispatch, global_attention
from tagbench.engine.tuned.adadelta import adadelta_change
from tagbench.engine.tuned.cells import CELLS
from tagbench.engine.tuned.cross_entropy import token_losses

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton", minversion=None if DEVICE == "cuda" else "3.2")  # Older interpreters lack too much.


def draw(*shape):
    return torch.randn(*shape, device=DEVICE)


@pytest.fixture
def assert_same_by_both(monkeypatch):
    def check(work):
        monkeypatch.setattr(dispatch, "uses_cpu_kernels", lambda tensor: False)
        results = []
        for by_triton in (True, False):
            monkeypatch.setattr(dispatch, "uses_gpu_kernels", lambda tensor, answer=by_triton: answer)
            torch.manual_seed(0)
            results.append(work())
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)

    return check


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize(("name", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_cell_and_its_gradients(assert_same_by_both, name, gates, width):
    def work():
        step = CELLS[name].forward(draw(3, gates * width), 30 * draw(3, gates * width), draw(3, width))
        return step.hidden, step.memory, *CELLS[name].backward(*draw(3, 3, width), step)

    assert_same_by_both(work)


@pytest.mark.parametrize(("length", "width", "beam", "tanh"), [(1, 5, 1, True), (70, 300, 1, False), (9, 12, 3, True)])
def test_attention_and_its_gradients(assert_same_by_both, length, width, beam, tanh):
    def work():
        mask = torch.zeros(2, length, device=DEVICE)
        mask[1, 4:] = -torch.inf
        source = global_attention.Source(*draw(2, 2, length, width), mask)
        scores = global_attention.dot_scores(draw(2 * beam, width) / 8, source)
        attention, outputs = global_attention.attend(scores, source, draw(2 * beam, width), tanh)
        if beam > 1:
            return scores, attention, outputs
        d_scores, d_offsets = global_attention.attend_backward(draw(2, width), attention, outputs, source, tanh)
        return scores, attention, outputs, d_scores, d_offsets, global_attention.dot_scores_backward(d_scores, source)

    assert_same_by_both(work)


@pytest.mark.parametrize(("vocabulary", "smoothing"), [(7, 0), (4099, 0.1)])
def test_cross_entropy_with_ties_and_rows_that_lie_apart(assert_same_by_both, vocabulary, smoothing):
    def work():
        padded = 5 * draw(4, vocabulary + 5)
        padded[:2, [2, 5]] = 40
        targets = torch.tensor([2, 5, 0, vocabulary - 1], device=DEVICE)
        weights = torch.tensor([1, 0.5, 0, 2], device=DEVICE)
        return *token_losses(padded[:, :vocabulary], targets, weights, smoothing), padded

    assert_same_by_both(work)


def test_adadelta(assert_same_by_both):
    def work():
        averages = draw(2, 1500).square()
        return adadelta_change(draw(1500), *averages), averages

    assert_same_by_both(work)
