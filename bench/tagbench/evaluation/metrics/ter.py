"""sacreBLEU's translation edit rate, with the same result from far fewer edit distances."""

from collections.abc import Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import lib_ter
from sacrebleu.metrics.ter import TER
from sacrebleu.tokenizers.tokenizer_char import TokenizerChar


class _Bounded:
    """sacreBLEU's edit distance, for one round of shifts.

    Its beam can only overestimate, so a shift whose exact distance is already worse than the best so far
    cannot win, and need not go through it.
    """

    def __init__(self, distance: lib_ter.BeamEditDistance, reference: list[str]) -> None:
        self._distance, self._reference = distance, reference
        self._best: int | None = None

    def __call__(self, words: list[str]) -> tuple[int, str]:
        if self._best is not None and (exact := Levenshtein.distance(words, self._reference)) > self._best:
            return exact, ""
        edits, trace = self._distance(words)
        self._best = edits - 1 if self._best is None else min(self._best, edits)  # A shift must gain.
        return edits, trace


def _edits(words: list[str], reference: list[str]) -> int:
    if not reference:
        return len(words)
    distance, shifts, checked = lib_ter.BeamEditDistance(reference), 0, 0
    while True:
        gain, shifted, checked = lib_ter._shift(words, reference, _Bounded(distance, reference), checked)
        if gain <= 0 or checked >= lib_ter._MAX_SHIFT_CANDIDATES:
            return shifts + distance(words)[0]
        words, shifts = shifted, shifts + 1


class FastTer(TER):
    """The fewest edits to any of a sentence's references, over their mean length."""

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[float]:
        references = ref_kwargs["ref_words"]
        edits = min(_edits(hypothesis.split(), reference) for reference in references)
        return [edits, sum(map(len, references)) / len(references)]


class TerOnCharacters(FastTer):
    """For the scripts without spaces that sacreBLEU's Asian support leaves whole, such as Thai."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._characters = TokenizerChar()
        super().__init__(references=references)
        self.tokenizer_signature = self._characters.signature()

    def _preprocess_segment(self, sent: str) -> str:
        return str(self._characters(super()._preprocess_segment(sent)))
