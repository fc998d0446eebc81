"""A learned translator: its bytes, and translating raw text with it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tagbench.common.errors import UsageError
from tagbench.usmt import tokens
from tagbench.usmt.arrays import Tick
from tagbench.usmt.language import EDGE, UNKNOWN
from tagbench.usmt.ngrams import LanguageModel
from tagbench.usmt.phrases import PhraseTable
from tagbench.usmt.search import decode

BATCH = 20_000  # Sentences held as tokens at once.


@dataclass(frozen=True)
class System:
    source_words: list[str]
    target_forms: list[str]
    capitalises: bool
    table: PhraseTable
    model: LanguageModel

    def to_bytes(self) -> bytes:
        """Safetensors, with JSON in one of them: loading runs no code."""
        spelling = json.dumps([self.source_words, self.target_forms, self.capitalises]).encode()
        arrays = {f"table.{name}": array for name, array in self.table._asdict().items()}
        arrays |= {f"model.{name}": array for name, array in self.model._asdict().items()}
        return save(arrays | {"spelling": np.frombuffer(spelling, dtype=np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "System":
        try:
            arrays = load(content)
            source_words, target_forms, capitalises = json.loads(arrays["spelling"].tobytes())
            table = PhraseTable(*(arrays[f"table.{name}"] for name in PhraseTable._fields))
            model = LanguageModel(*(arrays[f"model.{name}"] for name in LanguageModel._fields))
        except (SafetensorError, KeyError, ValueError) as error:
            raise UsageError(f"the unsupervised translator cannot be read ({error}): learn it again") from None
        return cls(source_words, target_forms, capitalises, table, model)

    def translations(self, sentences: Sequence[str], tick: Tick) -> Iterator[str]:
        # All numerals share their contexts, so the table would swap one for another. As unknown words they are copied.
        source_numbers = {word: number for number, word in enumerate(self.source_words) if not tokens.is_numeral(word)}
        target_numbers = {form.lower(): number for number, form in enumerate(self.target_forms)}
        for first in range(0, len(sentences), BATCH):
            written = [self.source_words[EDGE]]
            for sentence in sentences[first : first + BATCH]:
                written += [*tokens.split(sentence), self.source_words[EDGE]]
            text, copies = (
                np.array([numbers.get(token.lower(), UNKNOWN) for token in written], dtype=np.int32)
                for numbers in (source_numbers, target_numbers)
            )
            segments = decode(text, copies, self.table, self.model, tick, reorder=True)
            line: list[str] = []
            for start, words, copied in zip(segments.starts, segments.targets.tolist(), segments.copied, strict=True):
                if words[0] == EDGE:
                    yield tokens.capitalise(tokens.join(line)) if self.capitalises else tokens.join(line)
                    line = []
                else:
                    line += [written[start]] if copied else [self.target_forms[word] for word in words if word != EDGE]


def translate(system: bytes, sentences: Sequence[str], tick: Tick = lambda: None) -> list[str]:
    """A line for each sentence. Numerals and unknown words are copied. `tick` may raise to cancel."""
    return list(System.from_bytes(system).translations(sentences, tick))
