"""Decompose only the past: one window for each origin."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .batches import as_floats, check_count

_SAMPLES_PER_CALL = 2**17
_LEAST_WINDOWS_PER_CALL = 16  # so that long windows still fill the threads


def trailing(
    decompose: Callable[[np.ndarray], np.ndarray],
    series: ArrayLike,
    window: int,
    keep: int,
    origins: ArrayLike | None = None,
) -> np.ndarray:
    """The last `keep` samples of each mode of the window that ends at each origin.

    Shapes: (..., n) -> (..., origins, modes, keep).

    An origin is the index of the newest sample seen; the default is every one from `window - 1` on. `decompose` is a
    kernel, such as `vmd` or `partial(eemd, trials=20)`. Gaps matter only inside the windows that are asked for.
    """
    check_count("window", window)
    check_count("keep", keep)
    values = as_floats(series)
    if values.ndim == 0 or not keep <= window <= values.shape[-1]:
        raise ValueError(f"need keep <= window <= series length, not {keep}, {window} and shape {values.shape}")
    ends = _as_origins(origins, window, values.shape[-1])
    modes = decompose(np.empty((0, window))).shape[1]
    out = np.empty((*values.shape[:-1], len(ends), modes, keep))
    step = max(_LEAST_WINDOWS_PER_CALL, _SAMPLES_PER_CALL // window)
    for index in np.ndindex(values.shape[:-1]):
        windows = sliding_window_view(values[index], window)
        for start in range(0, len(ends), step):
            part = slice(start, start + step)
            batch = windows[ends[part] - (window - 1)]
            _refuse_gaps(batch, ends[part], index)
            out[index][part] = decompose(batch)[:, :, -keep:]
    return out


def _as_origins(origins: ArrayLike | None, window: int, n: int) -> np.ndarray:
    ends = np.arange(window - 1, n) if origins is None else np.asarray(origins)
    if ends.ndim != 1 or (ends.size and ends.dtype.kind not in "iu"):
        raise ValueError("origins must be a flat list of sample indices")
    outside = ends[(ends < window - 1) | (ends >= n)]
    if outside.size:
        raise ValueError(f"origin {outside[0]} has no whole window; origins must lie from {window - 1} to {n - 1}")
    return ends.astype(np.intp, copy=False)


def _refuse_gaps(batch: np.ndarray, ends: np.ndarray, index: tuple[int, ...]) -> None:
    if not np.isfinite(batch).all():
        row, offset = np.argwhere(~np.isfinite(batch))[0]
        place = [*index, int(ends[row] - (batch.shape[1] - 1) + offset)]
        raise ValueError(
            f"series{place} is a gap (NaN or infinity) in the window of origin {ends[row]}; fill gaps first"
        )
