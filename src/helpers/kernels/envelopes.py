"""Subtract the mean of two cubic splines from a signal: one sift, given the knots that `knots` lays out.

Both splines are solved as one system, and their mean is one cubic between each pair of adjacent knots, so each sample
is evaluated once. A knot's `bend` is half the second derivative of its spline there.
"""

from typing import Any

import numpy as np

from .compiler import compiled
from .knots import BITS, MARGIN, Spans
from .lanes import WIDTH, count_bits, load, pick, ramp, store

# For each byte of marks, how many knots each sample lies beyond the first sample of its block.
_KNOTS_PASSED = (BITS.cumsum(axis=1) - BITS[:, :1]).astype(np.uint8).view(np.uint64).ravel()


@compiled
def subtract_mean_envelope(
    signal: np.ndarray, n: int, x: np.ndarray, y: np.ndarray, marks: np.ndarray, spans: Spans, work: np.ndarray
) -> None:
    """`work` is a buffer of shape (2, 3, knots), and must hold only finite values."""
    system, spare = work[0], work[1]
    first, last = min(spans[0][0], spans[1][0]), max(spans[0][1], spans[1][1])
    _set_up(x, y, first, last, system)
    for start, stop in spans:
        _close_ends(x, start, stop, system)
    bend = _solve(system, spare, first, last)
    for start, stop in spans:
        _extend_bends(x, start, stop, bend)
    _mean_cubics(x, y, bend, first, last, system[0], system[1], system[2], spare[0])
    _subtract(signal, n, x, marks, first, system[0], system[1], system[2], spare[0])


@compiled
def _set_up(x: np.ndarray, y: np.ndarray, first: int, last: int, system: np.ndarray) -> None:
    """At each inner knot j: lower[j] * bend[j - 2] + bend[j] + upper[j] * bend[j + 2] = right[j]."""
    lower, upper, right = system[0], system[1], system[2]
    for j in range(first, last + 1, WIDTH):
        behind, ahead = load(x, j) - load(x, j - 2), load(x, j + 2) - load(x, j)
        turn = (load(y, j + 2) - load(y, j)) * behind - (load(y, j) - load(y, j - 2)) * ahead
        scale = 0.5 / (behind * ahead * (behind + ahead))
        share = scale * behind * ahead * behind
        store(lower, j, share)
        store(upper, j, 0.5 - share)
        store(right, j, 3 * scale * turn)
    for part in range(3):
        system[part, first] = system[part, first + 1] = system[part, last - 1] = 0.0
        store(system[part], last, ramp(0, 0))


@compiled
def _close_ends(x: np.ndarray, first: int, last: int, system: np.ndarray) -> None:
    """Remove one envelope's end knots from the system: not-a-knot ends, or natural ones if it has three knots."""
    for outward, j, way in ((0, first + 2, 2), (1, last - 2, -2)):
        system[0, j - way] = system[1, j - way] = system[2, j - way] = system[outward, j] = 0.0
        if last - first > 4:
            outer, inner = x[j] - x[j - way], x[j + way] - x[j]
            system[1 - outward, j] = (inner - outer) / (outer + 2 * inner)
            system[2, j] *= 2 * inner / (outer + 2 * inner)


@compiled
def _extend_bends(x: np.ndarray, first: int, last: int, bend: np.ndarray) -> None:
    if last - first > 4:
        for j, way in ((first + 2, 2), (last - 2, -2)):
            bend[j - way] = bend[j] + (bend[j] - bend[j + way]) * (x[j] - x[j - way]) / (x[j + way] - x[j])


@compiled
def _solve(system: np.ndarray, spare: np.ndarray, first: int, last: int) -> np.ndarray:
    """Parallel cyclic reduction, which unlike elimination has no chain from one knot to the next.

    Each pass ties a knot to neighbours twice as far away, and squares the strength of the tie, which starts near 0.27.
    After five it is below rounding, however many knots there are. The result is spare[2].
    """
    _reduce(system, spare, first, last, 2)
    _reduce(spare, system, first, last, 4)
    _reduce(system, spare, first, last, 8)
    _reduce(spare, system, first, last, 16)
    lower, upper, right, bend = system[0], system[1], system[2], spare[2]
    for j in range(first, last + 1, WIDTH):
        pull = load(lower, j) * load(right, j - MARGIN) + load(upper, j) * load(right, j + MARGIN)
        store(bend, j, load(right, j) - pull)
    return bend


@compiled
def _reduce(source: np.ndarray, target: np.ndarray, first: int, last: int, reach: int) -> None:
    lower, upper, right = source[0], source[1], source[2]
    new_lower, new_upper, new_right = target[0], target[1], target[2]
    for j in range(first, last + 1, WIDTH):
        behind, ahead = load(lower, j), load(upper, j)
        scale = 1 / (behind * load(upper, j - reach) + ahead * load(lower, j + reach) - 1)
        pull = behind * load(right, j - reach) + ahead * load(right, j + reach)
        store(new_lower, j, scale * behind * load(lower, j - reach))
        store(new_upper, j, scale * ahead * load(upper, j + reach))
        store(new_right, j, scale * (pull - load(right, j)))


@compiled
def _piece(x: np.ndarray, y: np.ndarray, bend: np.ndarray, j: int) -> tuple[Any, Any, Any, Any]:
    """Coefficients of the cubics that start at knots j, j + 1, ..., lowest power first."""
    width = load(x, j + 2) - load(x, j)
    inverse = 1 / width
    here, there = load(bend, j), load(bend, j + 2)
    slope = (load(y, j + 2) - load(y, j)) * inverse - width * (2 * here + there) * (1 / 3)
    return load(y, j), slope, here, (there - here) * inverse * (1 / 3)


@compiled
def _mean_cubics(
    x: np.ndarray,
    y: np.ndarray,
    bend: np.ndarray,
    first: int,
    last: int,
    c0: np.ndarray,
    c1: np.ndarray,
    c2: np.ndarray,
    c3: np.ndarray,
) -> None:
    """From each knot to the next, average its own cubic with the other envelope's, which began one knot earlier."""
    for j in range(first, last - 1, WIDTH):
        a0, a1, a2, a3 = _piece(x, y, bend, j)
        b0, b1, b2, b3 = _piece(x, y, bend, j - 1)
        t = load(x, j) - load(x, j - 1)
        store(c0, j, 0.5 * (a0 + b0 + t * (b1 + t * (b2 + t * b3))))
        store(c1, j, 0.5 * (a1 + b1 + t * (2 * b2 + 3 * t * b3)))
        store(c2, j, 0.5 * (a2 + b2 + 3 * t * b3))
        store(c3, j, 0.5 * (a3 + b3))
    for part in (c0, c1, c2, c3):  # outside these knots the values mean nothing, and may not be finite
        part[first] = 0.0
        store(part, last - 1, ramp(0, 0))


@compiled
def _subtract(
    signal: np.ndarray,
    n: int,
    x: np.ndarray,
    marks: np.ndarray,
    knot: int,
    c0: np.ndarray,
    c1: np.ndarray,
    c2: np.ndarray,
    c3: np.ndarray,
) -> None:
    """A block of WIDTH samples spans at most WIDTH cubics, so each sample picks its own from one load."""
    while x[knot + 1] <= 0:
        knot += 1
    positions = ramp(0, 1)
    for block in range((n + WIDTH - 1) // WIDTH):
        bits = marks[block]
        j, order = knot + (bits & 1), _KNOTS_PASSED[bits]
        t = positions - pick(load(x, j), order)
        mean = pick(load(c3, j), order) * t + pick(load(c2, j), order)
        mean = (mean * t + pick(load(c1, j), order)) * t + pick(load(c0, j), order)
        store(signal, block * WIDTH, load(signal, block * WIDTH) - mean)
        knot += count_bits(bits)
        positions = positions + WIDTH
    store(signal, n, ramp(0, 0))
