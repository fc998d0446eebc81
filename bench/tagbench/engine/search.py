"""Translating with OpenNMT's beam search."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from onmt.translate import BeamSearch, GNMTGlobalScorer
from torch import Tensor

from tagbench.data.text.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Integers, Sequences, Vocabulary
from tagbench.engine.batches import cut, source_tensor
from tagbench.engine.device import DTYPES
from tagbench.engine.gpu.capture import RECORDERS
from tagbench.engine.gpu.check import TOLERANCE, require_near
from tagbench.engine.model import trained_model
from tagbench.engine.recipe import Network
from tagbench.engine.steps import StockSteps, TunedSteps

log = logging.getLogger(__name__)

BATCH_ROWS = 320  # Sentences times beams.
BANNED = -65504  # The log-probability that OpenNMT gives to <unk>, which no beam survives.


class Translation(NamedTuple):
    tokens: list[str]
    tag: str  # What it began with, if the model writes a tag first.
    is_capped: bool  # It reached the limit on its length.


def _beam_search(sentences: int, beam_size: int, max_length: int) -> Any:
    """The search of `onmt_translate -ban_unk_token -max_length_ratio 0`.

    OpenNMT's default ratio cuts output by the longest source in the batch, which would make a
    translation depend on its neighbours and on the tag.
    """
    return BeamSearch(
        beam_size,
        batch_size=sentences,
        pad=PAD,
        bos=BOS,
        eos=EOS,
        unk=UNK,
        start=BOS,
        n_best=1,
        global_scorer=GNMTGlobalScorer(alpha=1.0, beta=0.0, length_penalty="avg", coverage_penalty="none"),
        min_length=0,
        max_length=max_length,
        return_attention=False,
        block_ngram_repeat=0,
        exclusion_tokens=set(),
        stepwise_penalty=False,
        ratio=0.0,
        ban_unk_token=True,
    )


class Searcher:
    """A trained model, ready to translate."""

    @torch.no_grad()
    def __init__(self, network: Network, vocabulary: Vocabulary, weights: Path, device: torch.device) -> None:
        model = trained_model(network, vocabulary, weights, device)
        self._device, self._tokens, self._channel = device, vocabulary.target, network.channel
        self._tags = len(SPECIALS) + torch.arange(len(vocabulary.tags), device=device)
        self._not_text = torch.cat([torch.tensor([PAD, BOS], device=device), self._tags])
        self.fell_back = False  # The tuned decoder failed its check, and OpenNMT's took its place.
        self._steps = TunedSteps(model, DTYPES[network.precision], BATCH_ROWS) if network.tuned else StockSteps(model)
        if network.tuned and device.type in RECORDERS:  # A card has kernels of its own, as in training.
            self._check(StockSteps(model), TOLERANCE[network.precision])

    def _check(self, stock: StockSteps, share: float) -> None:
        """Two steps on a made-up source. Unless the tuned decoder agrees with OpenNMT's, that takes its place."""
        ids = torch.arange(len(SPECIALS), device=self._device)
        source = ids.view(2, 2, 1).expand(-1, -1, 1 + (self._channel == "feature"))

        def logits(steps: StockSteps | TunedSteps) -> dict[str, Tensor]:
            steps.begin(source, ids[1:3])
            return {f"the logits of step {number}": steps.logits(ids[BOS].repeat(2)) for number in (1, 2)}

        try:
            require_near("the tuned decoder differs from it", logits(self._steps), logits(stock), share)
        except Exception as error:
            log.warning("Translating by OpenNMT's own decoder, which is slower: %s", str(error) or repr(error))
            self._steps, self.fell_back = stock, True

    @torch.no_grad()
    def translate(
        self, source: Sequences, beam_size: int, max_length: int, tick: Callable[[], None] = lambda: None
    ) -> list[Translation]:
        """Calls `tick` after each batch. No source may be empty."""
        translations = [Translation([], "", False)] * len(source)
        for rows in cut(np.argsort(source.lengths, kind="stable"), max(1, BATCH_ROWS // beam_size)):
            ids = source_tensor(source, rows, self._channel, self._device)
            lengths = torch.as_tensor(source.lengths[rows], device=self._device)
            first = (
                self._first_tokens(source.tags[rows]) if self._channel == "target" and source.tags is not None else None
            )
            for row, (best,) in zip(rows, self._search(ids, lengths, first, beam_size, max_length), strict=True):
                tokens = [self._tokens[token] for token in best.tolist() if token != EOS]
                tag = "" if first is None else tokens.pop(0)
                translations[row] = Translation(tokens, tag, is_capped=len(tokens) >= max_length)
            tick()
        return translations

    def _first_tokens(self, tags: Integers) -> Tensor:
        """[sentences, vocabulary]: 0 for the sentence's tag, or for every tag if it has none; else a veto."""
        wanted = torch.as_tensor(tags, device=self._device)[:, None]
        penalty = torch.full((len(tags), len(self._tokens)), -torch.inf, device=self._device)
        penalty[:, self._tags] = torch.where((wanted == self._tags) | (wanted == UNK), 0, -torch.inf)
        return penalty

    def _search(
        self, source: Tensor, lengths: Tensor, first: Tensor | None, beam_size: int, max_length: int
    ) -> list[list[Tensor]]:
        beam = _beam_search(len(source), beam_size, max_length + (first is not None))
        beam.initialize(None, lengths, device=self._device)
        self._steps.begin(source, lengths)
        rows = torch.arange(len(source), device=self._device).repeat_interleave(beam_size)
        sentences = None  # Those still unfinished, whenever some have just finished.
        while True:
            self._steps.select(rows, sentences)
            scores = self._steps.logits(beam.current_predictions).log_softmax(-1)
            if first is not None and len(beam) == 1:
                scores += first[rows]
            else:
                scores.index_fill_(1, self._not_text, BANNED)
            beam.advance(scores, None)
            if any(map(any, beam.is_finished_list)):
                beam.update_finished()
            if beam.done:
                predictions: list[list[Tensor]] = beam.predictions
                return predictions
            shrunk = len(beam.select_indices) < len(rows)
            rows = beam.select_indices
            sentences = rows[::beam_size] // beam_size if shrunk else None
