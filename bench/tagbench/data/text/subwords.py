"""Subword methods. Each learns from word counts, and cuts a bare word into pieces that carry the joiner."""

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
    file: ClassVar[str]  # What to call the model, which is in its library's own format.

    def __init__(self, model: bytes) -> None: ...

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes: ...

    def cut(self, word: str) -> list[str]: ...


class SentencePieceBpe:
    file: ClassVar[str] = "sentencepiece.model"
    kind = "bpe"

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._processor = SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        """Nothing is normalised and no character left out, since outputs are scored against the text as it is."""
        from sentencepiece import SentencePieceTrainer

        if size < (least := len({*SPACE, *"".join(frequencies)}) + 3):
            raise UsageError(f"SentencePiece needs a piece for each character: raise subwords.size to over {least:,}")
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in frequencies.items()),
            input_format="tsv",
            model_writer=model,
            model_type=cls.kind,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1,
            normalization_rule_name="identity",
            num_threads=1,  # The model depends on their number.
            minloglevel=2,
        )
        return model.getvalue()

    def cut(self, word: str) -> list[str]:
        return self._marked(self._processor.encode(word, out_type=str))

    @staticmethod
    def _marked(pieces: list[str]) -> list[str]:
        first, *rest = pieces[1:] if pieces[0] == SPACE else pieces
        return [first.removeprefix(SPACE), *(JOINER + piece for piece in rest)]


class Unigram(SentencePieceBpe):
    kind = "unigram"

    def draws(self, words: Sequence[str], strength: float) -> list[list[str]]:
        """By their likelihood to this power. The library's own sampler does not repeat for a seed."""
        processor, random, draws = self._processor, np.random.RandomState(1), list[list[str]]()
        scores = {processor.id_to_piece(n): processor.get_score(n) for n in range(processor.get_piece_size())}
        for word in words:
            ways = processor.nbest_encode(word, nbest_size=NBEST, out_type=str)
            likelihoods = np.array([sum(scores.get(piece, 0) for piece in way) for way in ways])
            weights = np.exp(strength * (likelihoods - likelihoods.max()))
            draws += [self._marked(ways[n]) for n in random.choice(len(ways), DRAWS, p=weights / weights.sum())]
        return draws


class WordPiece:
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
        """A word with a character that the model lacks falls into characters, where the library would lose it."""
        pieces = [token.value for token in self._model.tokenize(word)]
        return [word[0], *(JOINER + character for character in word[1:])] if pieces == [SPECIALS[UNK]] else pieces


class WholeWords:
    """The vocabulary keeps the most frequent ones."""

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
