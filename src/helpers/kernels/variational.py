"""Variational mode decomposition (Dragomiretskiy and Zosso 2014).

The spectrum of a mirrored signal is its cosine transform times a fixed phase, and every update scales it by a real
number. So the iteration runs on n real values in place of 2n complex ones.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .batches import as_batch, check_amount, decompose_batch
from .compiler import compiled
from .lanes import WIDTH, buffer, load, ramp, store, total

MAX_SWEEPS = 499


def vmd(
    signals: ArrayLike, modes: int = 9, alpha: float = 2000, tol: float = 1e-7, *, threads: int | None = None
) -> np.ndarray:
    """Split each signal into narrow bands: (batch, n) -> (batch, modes, n), by vmdpy's rules.

    `alpha` narrows the bands, and `tol` is the absolute change at which to stop. Centre frequencies start evenly
    spaced, lowest first. The modes do not sum to the signal: keep `signals - result.sum(axis=1)` if you need the rest.
    """
    check_amount("alpha", alpha)
    check_amount("tol", tol)

    def kernel(block: np.ndarray, out: np.ndarray) -> None:
        n = block.shape[1]
        _split_spectra(fft.dct(block, workers=1), float(alpha), float(tol), out, buffer(2, modes, n), buffer(n))
        highest = out[:, :, -1].copy()
        _add_nyquist(fft.idct(out, overwrite_x=True, workers=1), highest, out)

    return decompose_batch(kernel, as_batch(signals), modes, threads)


@compiled
def _split_spectra(
    spectra: np.ndarray, alpha: float, tol: float, out: np.ndarray, bands: np.ndarray, rest: np.ndarray
) -> None:
    count, modes, n = out.shape
    centres = np.empty(modes)
    for row in range(count):
        bands[0] = 0.0
        for i in range(n):
            rest[i] = spectra[row, i]
        for k in range(modes):
            centres[k] = k / (2 * modes)
        result = _converge(bands, rest, centres, n, alpha, tol)
        for k in range(modes):
            for i in range(n):
                out[row, k, i] = result[k, i]


@compiled
def _converge(bands: np.ndarray, rest: np.ndarray, centres: np.ndarray, n: int, alpha: float, tol: float) -> np.ndarray:
    """Sweep at least twice, between the halves of `bands`. Like vmdpy, return the sweep before the last."""
    old, new = bands[1], bands[0]
    for sweep in range(MAX_SWEEPS):
        old, new = new, old
        if _sweep(old, new, rest, centres, n, alpha) / (2 * n) <= tol and sweep > 0:
            break
    return old


@compiled
def _sweep(old: np.ndarray, new: np.ndarray, rest: np.ndarray, centres: np.ndarray, n: int, alpha: float) -> float:
    """Refit each band to itself plus `rest`, which no band explains yet. Return the squared change."""
    change = ramp(0, 0)
    step = 1 / (2 * n)
    for k in range(len(centres)):
        source, target = old[k], new[k]
        power = moment = ramp(0, 0)
        bins, centre = ramp(0, 1), centres[k]
        for i in range(0, n, WIDTH):
            offset = bins * step - centre
            before = load(source, i)
            available = load(rest, i) + before
            after = available / (1 + alpha * offset * offset)
            store(target, i, after)
            store(rest, i, available - after)
            change = change + (after - before) * (after - before)
            power = power + after * after
            moment = moment + after * after * bins
            bins = bins + WIDTH
        if total(power) > 0:
            centres[k] = step * total(moment) / total(power)
    return total(change)


@compiled
def _add_nyquist(waves: np.ndarray, highest: np.ndarray, out: np.ndarray) -> None:
    """The authors' program and vmdpy copy the highest bin to the Nyquist frequency before they invert."""
    count, modes, n = out.shape
    weight = np.cos(np.pi / (2 * n)) / (2 * n)
    for row in range(count):
        for k in range(modes):
            amplitude = weight * highest[row, k]
            for i in range(n):
                out[row, k, i] = waves[row, k, i] + (amplitude if i & 1 else -amplitude)
