"""sacreBLEU's translation edit rate, with the same result from far fewer of its slow edit distances."""

from collections.abc import Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import lib_ter
from sacrebleu.metrics.ter import TER
from sacrebleu.tokenizers.tokenizer_char import TokenizerChar


class _PrunedEditDistance:
    """sacreBLEU's edit distance for one round of shifts, skipped for the shifts that cannot win.

    sacreBLEU searches with a beam, which can only overestimate. So a shift cannot win if its exact distance, which
    RapidFuzz finds quickly, is already worse than the best so far.
    """

    def __init__(self, distance: lib_ter.BeamEditDistance, reference: list[str]) -> None:
        self._distance = distance
        self._reference = reference
        self._best: int | None = None

    def __call__(self, words: list[str]) -> tuple[int, str]:
        """The number of edits from these words to the reference, and sacreBLEU's trace of them."""
        if self._best is None:  # The first call is for the words as they stand, on which a shift must improve.
            edits, trace = self._distance(words)
            self._best = edits - 1
            return edits, trace
        exact = Levenshtein.distance(words, self._reference)
        if exact > self._best:
            return exact, ""
        edits, trace = self._distance(words)
        self._best = min(self._best, edits)
        return edits, trace


def _count_edits(words: list[str], reference: list[str]) -> int:
    """Shift phrases for as long as that helps. Gives the number of shifts plus the edit distance that remains."""
    if not reference:
        return len(words)
    distance = lib_ter.BeamEditDistance(reference)
    shifts = 0
    checked = 0
    while True:
        gain, shifted, checked = lib_ter._shift(words, reference, _PrunedEditDistance(distance, reference), checked)
        if gain <= 0 or checked >= lib_ter._MAX_SHIFT_CANDIDATES:
            break
        words = shifted
        shifts += 1
    remaining_edits, _ = distance(words)
    return shifts + remaining_edits


class FastTer(TER):
    """TER: the fewest edits to any of a sentence's references, over their mean length."""

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[float]:
        references = ref_kwargs["ref_words"]
        edits = min(_count_edits(hypothesis.split(), reference) for reference in references)
        mean_length = sum(map(len, references)) / len(references)
        return [edits, mean_length]


class TerOnCharacters(FastTer):
    """TER on characters, for the scripts without spaces that sacreBLEU's Asian support leaves whole, such as Thai."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._characters = TokenizerChar()
        super().__init__(references=references)
        self.tokenizer_signature = self._characters.signature()

    def _preprocess_segment(self, sent: str) -> str:
        return str(self._characters(super()._preprocess_segment(sent)))
