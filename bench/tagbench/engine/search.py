"""Translating with OpenNMT's beam search, over the decoding steps of any architecture."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from onmt.translate import BeamSearch, GNMTGlobalScorer
from torch import Tensor

from tagbench.data.text.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Integers, Sequences
from tagbench.engine.architecture import Architecture
from tagbench.engine.batches import source_tensor, split_rows
from tagbench.engine.device import device_memory
from tagbench.engine.gpu.capture import can_capture
from tagbench.engine.gpu.comparison import error_text
from tagbench.engine.gpu.decoding_check import check_decoding
from tagbench.engine.stock import stock_in_fp32
from tagbench.engine.tuned.shortlist import shortlist
from tagbench.study.options import DEFAULT_PENALTY, LengthPenalty

log = logging.getLogger(__name__)

BATCH_ROWS = 320  # The hypotheses in a batch: sentences times the beam size.
# On a GPU the time goes into the Python of each step, whatever the rows. So one with this much memory takes more.
LARGE_GPU_BYTES = 20 * 2**30
LARGE_GPU_ROWS = 1600
BANNED = -65504  # The log-probability that OpenNMT gives to a banned <unk>. No hypothesis with it stays in the beam.
# OpenNMT's penalty for leaving a forced prefix. Minus infinity would tie, and so fill the beam with arbitrary tokens.
NOT_FORCED = -10_000.0


class Translation(NamedTuple):
    """The best hypothesis for one sentence."""

    tokens: list[str]  # Its subwords, without </s> or a tag.
    tag: str  # The tag that it began with, if the model writes one first. Otherwise empty.
    is_capped: bool  # It reached the limit on its length.


def _beam_search(sentences: int, beam_size: int, max_length: int, penalty: LengthPenalty) -> Any:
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
        global_scorer=GNMTGlobalScorer(penalty.alpha, beta=0.0, length_penalty=penalty.name, coverage_penalty="none"),
        min_length=0,
        max_length=max_length,
        return_attention=False,
        block_ngram_repeat=0,
        exclusion_tokens=set(),
        stepwise_penalty=False,
        ratio=0.0,
        ban_unk_token=True,
    )


def _advance(beam: Any, logits: Tensor, penalties: Tensor) -> None:
    """Extend the beam's hypotheses by a token each.

    No hypothesis can have more continuations than the beam has places. So OpenNMT is shown only that many for each,
    as if they were the vocabulary, and what it chose is then given its real id.
    """
    count = min(beam.beam_size, logits.shape[1] - len(SPECIALS))
    candidates = shortlist(logits, penalties, count)
    beam.advance(candidates.log_probabilities, None)
    beam.alive_seq[:, -1] = candidates.tokens[beam.select_indices, beam.alive_seq[:, -1]]


class Searcher:
    """Translates with a trained model.

    On a GPU, a tuned architecture is checked first. If it fails, the stock one takes its place and `fell_back` is set.
    """

    @torch.no_grad()
    def __init__(self, architecture: Architecture, penalty: LengthPenalty = DEFAULT_PENALTY) -> None:
        self._penalty = penalty
        self._device = architecture.device
        self._channel = architecture.network.channel
        self._target_tokens = architecture.vocabulary.target
        # In a vocabulary, the tags follow the special tokens.
        self._tag_ids = len(SPECIALS) + torch.arange(len(architecture.vocabulary.tags), device=self._device)
        self._bans = torch.zeros(1, len(self._target_tokens), device=self._device)  # To add to log-probabilities.
        self._bans[0, [PAD, BOS, *self._tag_ids.tolist()]] = BANNED

        self.fell_back = False
        if architecture.network.tuned and can_capture(self._device):
            try:
                check_decoding(architecture)
            except torch.cuda.OutOfMemoryError:  # That says nothing about the decoder.
                raise
            except Exception as error:  # The tuned step rests on private parts of torch, which may fail in any way.
                log.warning("Translating by OpenNMT's own decoder, which is slower: %s", error_text(error))
                architecture = stock_in_fp32(architecture)
                self.fell_back = True
        is_large_gpu = self._device.type == "cuda" and device_memory(self._device) >= LARGE_GPU_BYTES
        self._batch_rows = LARGE_GPU_ROWS if is_large_gpu else BATCH_ROWS
        self._steps = architecture.decoding_steps(self._batch_rows)

    def sentences_per_batch(self, beam_size: int) -> int:
        """How many sentences are searched together."""
        return max(1, self._batch_rows // beam_size)

    @torch.no_grad()
    def translate(
        self, source: Sequences, beam_size: int, max_length: int, tick: Callable[[], None] = lambda: None
    ) -> list[Translation]:
        """A translation of at most `max_length` tokens for each sentence, in the order given.

        No sentence may be empty. `tick` is called after each batch.
        """
        translations: dict[int, Translation] = {}
        shortest_first = np.argsort(source.lengths, kind="stable")
        for rows in split_rows(shortest_first, self.sentences_per_batch(beam_size)):
            batch = self._translate_batch(source, rows, beam_size, max_length)
            translations.update(zip(rows.tolist(), batch, strict=True))
            tick()
        return [translations[row] for row in range(len(source))]

    def _translate_batch(self, source: Sequences, rows: Integers, beam_size: int, max_length: int) -> list[Translation]:
        """The translations of these rows of `source`."""
        ids = source_tensor(source, rows, self._channel, self._device)
        lengths = torch.as_tensor(source.lengths[rows], device=self._device)
        tag_mask = None
        if self._channel == "target" and source.tags is not None:
            tag_mask = self._tag_mask(source.tags[rows])

        translations = []
        for best in self._search(ids, lengths, tag_mask, beam_size, max_length):
            tokens = [self._target_tokens[token] for token in best.tolist() if token != EOS]
            tag = "" if tag_mask is None else tokens.pop(0)
            translations.append(Translation(tokens, tag, is_capped=len(tokens) >= max_length))
        return translations

    def _tag_mask(self, tags: Integers) -> Tensor:
        """What makes each translation begin with a tag: [sentences, vocabulary], to add to the first log-probabilities.

        It is 0 for the sentence's own tag, or for every tag if its tag is UNK, and `NOT_FORCED` for all other tokens.
        """
        own_tag = torch.as_tensor(tags, device=self._device)[:, None]  # [sentences, 1]
        is_allowed = (own_tag == self._tag_ids) | (own_tag == UNK)  # [sentences, tags]
        mask = torch.full((len(tags), len(self._target_tokens)), NOT_FORCED, device=self._device)
        mask[:, self._tag_ids] = torch.where(is_allowed, 0, NOT_FORCED)
        return mask

    def _search(
        self, source: Tensor, lengths: Tensor, tag_mask: Tensor | None, beam_size: int, max_length: int
    ) -> list[Tensor]:
        """The token ids of each sentence's best hypothesis. Each hypothesis in the beams is one row of the decoder."""
        if tag_mask is not None:
            max_length += 1  # The tag does not count towards the limit.
        beam = _beam_search(len(source), beam_size, max_length, self._penalty)
        beam.initialize(None, lengths, device=self._device)
        self._steps.begin(source, lengths)
        rows = torch.arange(len(source), device=self._device).repeat_interleave(beam_size)
        self._steps.select(rows, None)  # From one row for each sentence to a beam of them.
        while True:
            is_first_step = len(beam) == 1  # The hypotheses hold only <s> so far.
            penalties = tag_mask[rows] if tag_mask is not None and is_first_step else self._bans
            _advance(beam, self._steps.logits(beam.current_predictions), penalties)
            if any(any(is_finished) for is_finished in beam.is_finished_list):
                beam.update_finished()  # This drops the sentences whose search is over.
            if beam.done:
                return [hypotheses[0] for hypotheses in beam.predictions]

            some_sentences_ended = len(beam.select_indices) < len(rows)
            rows = beam.select_indices  # For each hypothesis that goes on, the row that it continues.
            sentences = rows[::beam_size] // beam_size if some_sentences_ended else None
            self._steps.select(rows, sentences)
