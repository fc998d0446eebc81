"""What a metric consists of.

A metric reduces each sentence to a row of numbers, its statistics: BLEU's are lengths and counts of matching
n-grams. The score of any set of sentences is a formula of their summed rows. A domain or a bootstrap resample can
thus be scored from the stored statistics, without the text.

Reading a study file imports every metric's module. Those modules therefore import their libraries, NumPy included,
inside the functions that use them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"

# When a study computes a metric. One that is "on request" is computed on the test sets of a study that asks for it.
When = Literal["every split", "test sets", "on request"]


@dataclass(frozen=True)
class References:
    """What outputs are scored against."""

    texts: Sequence[Sequence[str]]  # [references, sentences]
    language: str
    stopwords: Sequence[str]  # Empty unless one of the metrics reads content words.

    @property
    def by_sentence(self) -> list[tuple[str, ...]]:
        """The same texts as [sentences, references]."""
        return list(zip(*self.texts, strict=True))


@dataclass(frozen=True)
class BoundMetric:
    """A metric that has read its references, and can score any number of outputs against them."""

    signature: str  # The settings and versions that someone needs to get the same score.
    statistics: Callable[[Sequence[str]], Sequence[Sequence[float]]]  # From an output, a row for each sentence.
    # Scores one row of sums in place of `Metric.formula`, where a score must equal a library's to the last digit.
    exact_score: Callable[[Floats], float] | None = None


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient of each two elements, or 0 where the denominator is 0."""
    import numpy as np

    quotient: Floats = np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
    return quotient


def percentage(sums: Floats) -> Floats:
    """The formula for statistics of two columns, a total and a count: 100 times the one over the other."""
    return 100 * ratio(sums[..., 0], sums[..., 1])


@dataclass(frozen=True, kw_only=True)
class Metric:
    """The definition of a metric. `registry.py` gives it its name."""

    title: str  # As tables and figures show it.
    computed: When
    bind: Callable[[References], BoundMetric]
    formula: Callable[[Floats], Floats] = percentage  # From summed statistics [..., columns] to scores [...].
    lower_is_better: bool = False
    worst: float = 0.0  # The score of an empty output, which a diverged run is given.
    ignores_spaces: bool = False  # It can then compare tokenised text with plain text.
    reads_content_words: bool = False  # It needs lemmas and stopwords, and `content_words: true` asks for it.
