"""What every decomposition does around its kernel: check the input, tame its scale, and share it among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real

import numba
import numpy as np
from numpy.typing import ArrayLike

ORDINARY_PEAKS = (1e-3, 1e100)
_SAMPLES_PER_BLOCK = 16_384
_SAMPLES_WORTH_A_THREAD = 1_024


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_amount(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")


def as_floats(values: ArrayLike) -> np.ndarray:
    """As float64, with masked values as NaN, so that a gap cannot pass for a measurement."""
    if np.iscomplexobj(values):
        raise ValueError("signals must be real, not complex")
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values, dtype=np.float64)


def as_batch(signals: ArrayLike) -> np.ndarray:
    batch = as_floats(signals)
    if batch.ndim != 2 or batch.shape[1] == 0:
        raise ValueError(f"signals must have shape (batch, n) with n > 0, not {batch.shape}; for one, pass [signal]")
    if not np.isfinite(batch).all():
        row, sample = np.argwhere(~np.isfinite(batch))[0]
        raise ValueError(f"signal {row} has a gap (NaN or infinity) at sample {sample}; fill gaps first")
    return np.ascontiguousarray(batch)


def decompose_batch(
    kernel: Callable[[np.ndarray, np.ndarray], None], batch: np.ndarray, modes: int, threads: int | None
) -> np.ndarray:
    """Call `kernel(signals, out)` on blocks of the batch, where `out` is their zeroed part of the result.

    The threads are Python's and last for one call. Unlike numba's own pool they bring no OpenMP runtime to clash with
    PyTorch's or LightGBM's, survive a fork, and may be started from several threads at once.
    """
    check_count("modes", modes)
    threads = numba.config.NUMBA_NUM_THREADS if threads is None else threads  # type: ignore[attr-defined]
    check_count("threads", threads)
    count, n = batch.shape
    out = np.zeros((count, modes, n))
    threads = max(1, min(threads, count, batch.size // _SAMPLES_WORTH_A_THREAD))
    rows = max(1, min(_SAMPLES_PER_BLOCK // n, -(-count // threads)))

    def run(start: int) -> None:
        _run_at_ordinary_scale(kernel, batch[start : start + rows], out[start : start + rows])

    if threads == 1:
        for start in range(0, count, rows):
            run(start)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run, range(0, count, rows)))
    return out


def _run_at_ordinary_scale(
    kernel: Callable[[np.ndarray, np.ndarray], None], signals: np.ndarray, out: np.ndarray
) -> None:
    """The stopping rules are absolute and squares overflow, so bring extreme signals near 1 by a power of two."""
    peaks = np.abs(signals).max(axis=1)
    extreme = (peaks < ORDINARY_PEAKS[0]) | (peaks > ORDINARY_PEAKS[1])
    exponents = np.frexp(peaks)[1] * extreme
    if exponents.any():
        kernel(np.ldexp(signals, -exponents[:, None]), out)
        np.ldexp(out, exponents[:, None, None], out=out)
    else:
        kernel(signals, out)
