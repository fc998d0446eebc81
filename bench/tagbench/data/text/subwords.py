"""Subword methods. Each learns from word counts, and cuts a word into pieces with the joiner `￭` on every cut."""

import io
from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.data.text.bpe import Bpe
from tagbench.data.text.marks import JOINER
from tagbench.data.text.vocabulary import DRAWS, SPECIALS, UNK

NBEST = 64  # The segmentations that unigram sampling chooses from (Kudo 2018).
SPACE = "▁"  # SentencePiece's mark on the start of a word.


class Method(Protocol):
    """What every subword method offers. The words that it gets have no joiners."""

    file: ClassVar[str]  # The name of the model's file, which is in its library's format. Empty if it has no model.

    def __init__(self, model: bytes) -> None:
        """Load a model that `learn` gave."""

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        """A model of about `size` subwords, from how often each word occurs."""

    def cut(self, word: str) -> list[str]:
        """The pieces of a word."""


class SentencePieceBpe:
    """Byte-pair encoding as SentencePiece does it."""

    file: ClassVar[str] = "sentencepiece.model"
    model_type = "bpe"

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._processor = SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        """A model that normalises nothing and has every character, since outputs are scored against the plain text."""
        from sentencepiece import SentencePieceTrainer

        characters = set("".join(frequencies)) | {SPACE}
        least = len(characters) + 3  # With SentencePiece's <unk>, <s> and </s>.
        if size < least:
            raise UsageError(f"SentencePiece needs a piece for each character: raise subwords.size to over {least:,}")
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in frequencies.items()),
            input_format="tsv",
            model_writer=model,
            model_type=cls.model_type,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1,
            normalization_rule_name="identity",
            num_threads=1,  # The model depends on their number.
            minloglevel=2,
        )
        return model.getvalue()

    def cut(self, word: str) -> list[str]:
        return self._with_joiners(self._processor.encode(word, out_type=str))

    @staticmethod
    def _with_joiners(pieces: list[str]) -> list[str]:
        """SentencePiece's pieces of one word, with a joiner on each cut in place of its mark on the word's start."""
        if pieces[0] == SPACE:
            pieces = pieces[1:]
        first, *rest = pieces
        return [first.removeprefix(SPACE), *(JOINER + piece for piece in rest)]


class Unigram(SentencePieceBpe):
    """SentencePiece's unigram language model (Kudo 2018)."""

    model_type = "unigram"

    def draws(self, words: Sequence[str], strength: float) -> list[list[str]]:
        """`DRAWS` cuts of each word, drawn from its `NBEST` likeliest by their likelihood to the power `strength`.

        The library's own sampler does not repeat for a seed.
        """
        processor = self._processor
        random = np.random.RandomState(1)
        scores = {processor.id_to_piece(id): processor.get_score(id) for id in range(processor.get_piece_size())}
        draws = []
        for word in words:
            cuts = processor.nbest_encode(word, nbest_size=NBEST, out_type=str)
            log_likelihoods = np.array([sum(scores.get(piece, 0) for piece in cut) for cut in cuts])
            weights = np.exp(strength * (log_likelihoods - log_likelihoods.max()))
            chosen = random.choice(len(cuts), DRAWS, p=weights / weights.sum())
            draws += [self._with_joiners(cuts[number]) for number in chosen]
        return draws


class WordPiece:
    """WordPiece, by Hugging Face's Tokenizers. Its model has a piece on each line."""

    file: ClassVar[str] = "wordpiece.vocab"

    def __init__(self, model: bytes) -> None:
        require("wordpiece", "WordPiece")
        from tokenizers.models import WordPiece

        pieces = {piece: number for number, piece in enumerate(model.decode().split("\n"))}
        self._model = WordPiece(pieces, unk_token=SPECIALS[UNK], continuing_subword_prefix=JOINER)

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        require("wordpiece", "WordPiece")
        from tokenizers import Tokenizer, models, pre_tokenizers, trainers

        # Ties are broken by id, and the trainer would number the inner characters in the order of a hash table.
        inner = sorted({JOINER + character for word in frequencies for character in word[1:]})
        trainer = trainers.WordPieceTrainer(
            vocab_size=size,
            special_tokens=[SPECIALS[UNK], *inner],
            continuing_subword_prefix=JOINER,
            show_progress=False,
        )
        tokenizer = Tokenizer(models.WordPiece())
        tokenizer.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")
        tokenizer.train_from_iterator((f"{word} " * count for word, count in frequencies.items()), trainer)
        ids = tokenizer.get_vocab()
        return "\n".join(sorted(ids, key=ids.__getitem__)).encode()

    def cut(self, word: str) -> list[str]:
        """The pieces of a word. If the model lacks one of its characters, they are its single characters."""
        pieces = [token.value for token in self._model.tokenize(word)]
        if pieces == [SPECIALS[UNK]]:  # The library would lose the whole word.
            return [word[0], *(JOINER + character for character in word[1:])]
        return pieces


class WholeWords:
    """No subwords: every word stays whole, and the vocabulary keeps the most frequent ones."""

    file: ClassVar[str] = ""

    def __init__(self, model: bytes) -> None:
        pass

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        return b""

    def cut(self, word: str) -> list[str]:
        return [word]


METHODS: dict[str, type[Method]] = {
    "bpe": Bpe,
    "sentencepiece-bpe": SentencePieceBpe,
    "unigram": Unigram,
    "wordpiece": WordPiece,
    "whole": WholeWords,
}
