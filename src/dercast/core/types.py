"""Type aliases shared by every package."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` imports this module, and must not load NumPy
    import numpy as np
    from numpy.typing import NDArray

type FloatArray = NDArray[np.floating]
type IntArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool_]
StrPath = str | os.PathLike[str]
