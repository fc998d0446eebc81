"""A learned translator: saving it, loading it, and translating raw text with it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tagbench.common.errors import UsageError
from tagbench.usmt import tokens
from tagbench.usmt.arrays import Ids, Tick
from tagbench.usmt.language import EDGE, UNKNOWN
from tagbench.usmt.ngrams import LanguageModel
from tagbench.usmt.phrases import PhraseTable
from tagbench.usmt.search import Segments, decode

BATCH = 20_000  # Sentences held as tokens at once.


@dataclass(frozen=True)
class System:
    """All that is needed to translate in one direction."""

    source_words: list[str]  # The source's vocabulary, in lower case.
    target_forms: list[str]  # The target's vocabulary, with each word in its usual case.
    capitalises: bool  # Whether target sentences start with a capital.
    table: PhraseTable
    model: LanguageModel  # Of the target.

    def to_bytes(self) -> bytes:
        """The system as safetensors, so that loading it runs no code. One of the tensors holds the words as JSON."""
        arrays = {}
        for name, array in self.table._asdict().items():
            arrays[f"table.{name}"] = array
        for name, array in self.model._asdict().items():
            arrays[f"model.{name}"] = array
        spelling = json.dumps([self.source_words, self.target_forms, self.capitalises])
        arrays["spelling"] = np.frombuffer(spelling.encode(), dtype=np.uint8)
        return save(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "System":
        """The system that `to_bytes` saved."""
        try:
            arrays = load(content)
            source_words, target_forms, capitalises = json.loads(arrays["spelling"].tobytes())
            table = PhraseTable(*(arrays[f"table.{name}"] for name in PhraseTable._fields))
            model = LanguageModel(*(arrays[f"model.{name}"] for name in LanguageModel._fields))
        except (SafetensorError, KeyError, ValueError) as error:
            raise UsageError(f"the unsupervised translator cannot be read ({error}): learn it again") from None
        return cls(source_words, target_forms, capitalises, table, model)

    def translations(self, sentences: Sequence[str], tick: Tick) -> Iterator[str]:
        """The translation of each sentence, in order."""
        # All numerals share their contexts, so the table would swap one for another. As unknown words they are copied.
        source_numbers = {word: number for number, word in enumerate(self.source_words) if not tokens.is_numeral(word)}
        target_numbers = {form.lower(): number for number, form in enumerate(self.target_forms)}
        for first in range(0, len(sentences), BATCH):
            source_tokens = self._tokenise(sentences[first : first + BATCH])
            text = _word_numbers(source_tokens, source_numbers)
            copies = _word_numbers(source_tokens, target_numbers)
            segments = decode(text, copies, self.table, self.model, tick, reorder=True)
            yield from self._sentences(segments, source_tokens)

    def _tokenise(self, sentences: Sequence[str]) -> list[str]:
        """The tokens of all the sentences, with the token for an EDGE at both ends and between two."""
        edge = self.source_words[EDGE]
        source_tokens = [edge]
        for sentence in sentences:
            source_tokens += tokens.split(sentence)
            source_tokens.append(edge)
        return source_tokens

    def _sentences(self, segments: Segments, source_tokens: Sequence[str]) -> Iterator[str]:
        """The translated phrases as sentences of plain text. A copied word is written as the source has it."""
        sentence: list[str] = []
        for start, words, copied in zip(segments.starts, segments.targets.tolist(), segments.copied, strict=True):
            if words[0] == EDGE:
                line = tokens.join(sentence)
                yield tokens.capitalise(line) if self.capitalises else line
                sentence = []
            elif copied:
                sentence.append(source_tokens[start])
            else:
                sentence += [self.target_forms[word] for word in words if word != EDGE]


def _word_numbers(text: Sequence[str], vocabulary: Mapping[str, int]) -> Ids:
    """[tokens]: each token's number in a vocabulary of lower-case words, or UNKNOWN."""
    return np.array([vocabulary.get(token.lower(), UNKNOWN) for token in text], dtype=np.int32)


def translate(system: bytes, sentences: Sequence[str], tick: Tick = lambda: None) -> list[str]:
    """Translate sentences with a system from `learn`, into one line for each.

    Numerals and unknown words are copied. `tick` is called every few seconds at least, and may raise to cancel.
    """
    translator = System.from_bytes(system)
    return list(translator.translations(sentences, tick))
