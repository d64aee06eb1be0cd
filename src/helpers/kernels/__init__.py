"""Compiled decompositions of batches of signals. See docs/kernels.md."""

from .empirical import eemd, emd
from .variational import vmd
from .windows import trailing

__all__ = ["eemd", "emd", "trailing", "vmd"]
