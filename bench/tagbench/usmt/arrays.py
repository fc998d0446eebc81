"""The types that the stages of the unsupervised translator hand to each other."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]  # Mostly the numbers of words in a vocabulary.
Indices = NDArray[np.int64]  # Positions, counts, or the keys of phrases.
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Tick = Callable[[], None]  # Long work calls this every few seconds to show that it is alive. It may raise to cancel.
