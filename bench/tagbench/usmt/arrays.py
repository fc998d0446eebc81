"""The types that the stages hand to each other."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Indices = NDArray[np.int64]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Tick = Callable[[], None]
