"""Empirical mode decomposition (Huang et al. 1998) and its ensemble forms, with PyEMD's stopping rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .batches import as_batch, check_amount, check_count, decompose_batch
from .compiler import compiled
from .envelopes import subtract_mean_envelope
from .knots import START, Spans, find_extrema, mirror_ends
from .lanes import WIDTH, buffer, load, ramp, total

MAX_SIFTS = 999


def emd(signals: ArrayLike, modes: int = 9, *, strict: bool = True, threads: int | None = None) -> np.ndarray:
    """Sift each signal into modes, fastest first: (batch, n) -> (batch, modes, n).

    The last row is the remainder, so the rows sum to the signal, and modes that it lacks are zero. `strict` sifts until
    a mode has no wave that fails to cross zero, as PyEMD does, which on a long signal takes hundreds of sifts. Without
    it, sifting stops once it changes under a tenth of the energy, as in the `emd` package.
    """
    batch = as_batch(signals)
    return _average_over_noise(batch, modes, np.zeros((1, batch.shape[1])), strict, threads)


def eemd(
    signals: ArrayLike,
    modes: int = 9,
    trials: int = 100,
    noise: float = 0.2,
    seed: int = 0,
    complementary: bool = False,
    *,
    strict: bool = True,
    threads: int | None = None,
) -> np.ndarray:
    """Average `emd` over noisy copies of each signal: (batch, n) -> (batch, modes, n).

    The noise is `default_rng(seed).standard_normal((trials, n))` for every signal, times `noise` times that signal's
    standard deviation. `complementary` also subtracts each draw, for twice the work. The rows sum to the signal.
    """
    check_count("trials", trials)
    check_count("seed", seed, least=0)
    check_amount("noise", noise)
    batch = as_batch(signals)
    draws = noise * np.random.default_rng(seed).standard_normal((trials, batch.shape[1]))
    return _average_over_noise(batch, modes, np.vstack([draws, -draws]) if complementary else draws, strict, threads)


class _Space(NamedTuple):
    """One thread's working memory."""

    rest: np.ndarray  # what the modes so far leave over
    mode: np.ndarray  # the mode being sifted
    previous: np.ndarray  # that mode before the latest sift
    x: np.ndarray
    y: np.ndarray
    marks: np.ndarray
    splines: np.ndarray


def _average_over_noise(
    batch: np.ndarray, modes: int, draws: np.ndarray, strict: bool, threads: int | None
) -> np.ndarray:
    def kernel(block: np.ndarray, out: np.ndarray) -> None:
        n = block.shape[1]
        rest, mode, previous, x, y = buffer(5, n + 2 * START)
        space = _Space(rest, mode, previous, x, y, np.zeros(n // WIDTH + 1, np.uint8), buffer(2, 3, n + 2 * START))
        spreads = (block - block[:, :1]).std(axis=1)  # exactly zero for a constant
        _decompose(block, spreads, draws, bool(strict), out, space)

    return decompose_batch(kernel, batch, modes, threads)


@compiled
def _decompose(
    signals: np.ndarray, spreads: np.ndarray, draws: np.ndarray, strict: bool, out: np.ndarray, space: _Space
) -> None:
    count, modes, n = out.shape
    for row in range(count):
        signal, spread, remainder = signals[row], spreads[row], out[row, modes - 1]
        for trial in range(len(draws)):
            for i in range(n):
                space.rest[i] = signal[i] + spread * draws[trial, i]
            _add_modes(space, strict, 1 / len(draws), out[row])
        _copy(signal, remainder, n)
        for k in range(modes - 1):
            _add(out[row, k], -1.0, remainder, n)


@compiled
def _add_modes(space: _Space, strict: bool, weight: float, out: np.ndarray) -> None:
    """Add the modes of `space.rest` to all but the last row of `out`."""
    modes, n = out.shape
    for k in range(modes - 1):
        _copy(space.rest, space.mode, n)
        found, extrema = _sift(space, n, strict)
        _add(space.mode, -1.0, space.rest, n)
        final = k == modes - 2 or _is_spent(space.rest, n)
        if not found or (final and extrema <= 2):
            return
        _add(space.mode, weight, out[k], n)
        if final:
            return


@compiled
def _sift(space: _Space, n: int, strict: bool) -> tuple[bool, int]:
    """Sift `space.mode` in place. Return whether it gave a mode, and how many extrema it is left with."""
    _, mode, previous, x, y, marks, splines = space
    extrema = find_extrema(mode, n, x, y, marks)
    for _ in range(MAX_SIFTS):
        if extrema <= 2:
            return False, extrema
        spans = mirror_ends(mode, n, x, y, marks, extrema)
        may_stop = not strict or _straddles_zero(y, spans)
        if may_stop:
            _copy(mode, previous, n)
        subtract_mean_envelope(mode, n, x, y, marks, spans, splines)
        extrema = find_extrema(mode, n, x, y, marks)
        if may_stop and _has_settled(mode, previous, n, extrema, strict):
            break
    return True, extrema


@compiled
def _straddles_zero(y: np.ndarray, spans: Spans) -> bool:
    """No upper knot is negative, and no lower knot is positive."""
    sign = 1.0 if y[START] > y[START + 1] else -1.0
    for first, last in spans:
        for j in range(first, last + 1, 2):
            if sign * y[j] < 0:
                return False
        sign = -sign
    return True


@compiled
def _has_settled(mode: np.ndarray, previous: np.ndarray, n: int, extrema: int, strict: bool) -> bool:
    change, energy_before, energy = _energies(mode, previous, n)
    if not strict:
        return change < 0.1 * energy_before
    if energy < 1e-10 or abs(extrema - _count_zero_crossings(mode, n)) > 1:
        return False
    return change < 0.2 * energy_before or _barely_moved(mode, previous, n, change)


@compiled
def _energies(mode: np.ndarray, previous: np.ndarray, n: int) -> tuple[float, float, float]:
    """Sums of squares of the change, of `previous` and of `mode`. Both buffers are zero past their n samples."""
    change = energy_before = energy = ramp(0, 0)
    for i in range(0, n, WIDTH):
        before, after = load(previous, i), load(mode, i)
        change = change + (after - before) * (after - before)
        energy_before = energy_before + before * before
        energy = energy + after * after
    return total(change), total(energy_before), total(energy)


@compiled
def _barely_moved(mode: np.ndarray, previous: np.ndarray, n: int, change: float) -> bool:
    relative, low, high = 0.0, np.inf, -np.inf
    for i in range(n):
        relative += ((mode[i] - previous[i]) / mode[i]) ** 2
        low, high = min(low, previous[i]), max(high, previous[i])
    return change / (high - low) < 0.001 or relative < 0.2


@compiled
def _count_zero_crossings(mode: np.ndarray, n: int) -> int:
    """A run of zeros counts once."""
    count = int(mode[0] == 0)
    for i in range(n - 1):
        count += (mode[i] * mode[i + 1] < 0) | ((mode[i] != 0) & (mode[i + 1] == 0))
    return count


@compiled
def _is_spent(rest: np.ndarray, n: int) -> bool:
    """Too flat or too small to hold another mode."""
    mass, low, high = 0.0, np.inf, -np.inf
    for i in range(n):
        mass, low, high = mass + abs(rest[i]), min(low, rest[i]), max(high, rest[i])
        if high - low >= 0.001 and mass >= 0.005:
            return False
    return True


# numba's own slice assignment and in-place arithmetic take longer both to compile and to run than these loops.
@compiled
def _copy(source: np.ndarray, target: np.ndarray, n: int) -> None:
    for i in range(n):
        target[i] = source[i]


@compiled
def _add(source: np.ndarray, weight: float, target: np.ndarray, n: int) -> None:
    for i in range(n):
        target[i] += weight * source[i]
