"""The knots of a signal's envelopes: its extrema, and their mirror images past each end, placed as PyEMD does.

Maxima and minima alternate, so one list holds the knots of both envelopes, and a knot's neighbours on its own envelope
are two places away. Positions go in `x` and values in `y`, with the first extremum at index START. Bit k of `marks[b]`
is set when sample WIDTH * b + k is a knot and not an end of the signal.
"""

import numpy as np

from .compiler import compiled
from .lanes import WIDTH, count_bits, load, pick, ramp, store

IMAGES = 4  # at each end, two for each envelope
MARGIN = 32  # free places on both sides of the knots, as far as the spline solver looks
START = MARGIN + IMAGES

# The indices of each envelope's first and last knots. The first envelope is the one through the first extremum.
Spans = tuple[tuple[int, int], tuple[int, int]]

# For each byte of marks, the order of lanes that brings the marked ones to the front.
BITS = np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1
_MARKED_FIRST = np.argsort(-BITS, axis=1, kind="stable").astype(np.uint8).view(np.uint64).ravel()


@compiled
def find_extrema(signal: np.ndarray, n: int, x: np.ndarray, y: np.ndarray, marks: np.ndarray) -> int:
    """Record the extrema and return their number. `signal` is a buffer that holds n samples."""
    count = level = 0
    rose = 1 if signal[1] > signal[0] else 0
    positions = ramp(0, 1)
    for block in range((n + WIDTH - 1) // WIDTH):
        i = block * WIDTH
        here, after = load(signal, i), load(signal, i + 1)
        inside = 255 if i + WIDTH < n else (1 << (n - 1 - i)) - 1
        rises = after > here
        turns = (rises ^ (rises << 1 | rose)) & inside
        rose = rises >> (WIDTH - 1)
        level |= (after == here) & inside
        marks[block] = turns
        store(x, START + count, pick(positions, _MARKED_FIRST[turns]))
        store(y, START + count, pick(here, _MARKED_FIRST[turns]))
        count += count_bits(turns)
        positions = positions + WIDTH
    return _find_among_plateaus(signal, n, x, y, marks) if level else count


@compiled
def _find_among_plateaus(signal: np.ndarray, n: int, x: np.ndarray, y: np.ndarray, marks: np.ndarray) -> int:
    """The same, one sample at a time, when some neighbours are equal. A flat top counts at its middle.

    Two habits of PyEMD are kept, because they change every mode: it ignores a plateau that starts at the second sample,
    and it takes the signal's last step as the one that leads into a plateau at the very start.
    """
    marks[:] = 0
    count = start = 0
    before = signal[n - 1] - signal[n - 2] if signal[1] == signal[0] else 0.0
    for i in range(n - 1):
        step = signal[i + 1] - signal[i]
        if step == 0:
            continue
        if before != 0 and (before > 0) != (step > 0) and (start != 1 or i == 1):
            middle = int(np.rint((start + i) / 2))
            x[START + count], y[START + count] = middle, signal[middle]
            _mark(marks, middle, n)
            count += 1
        before, start = step, i + 1
    return count


@compiled
def mirror_ends(signal: np.ndarray, n: int, x: np.ndarray, y: np.ndarray, marks: np.ndarray, count: int) -> Spans:
    """Extend three or more extrema past both ends."""
    left = _mirror(x, y, marks, n, count, START, -1, 0, signal[0])
    right = _mirror(x, y, marks, n, count, START + count - 1, 1, n - 1, signal[n - 1])
    return (left[0], right[1 - count % 2]), (left[1], right[count % 2])


@compiled
def _mirror(
    x: np.ndarray, y: np.ndarray, marks: np.ndarray, n: int, count: int, outer: int, way: int, end: int, value: float
) -> tuple[int, int]:
    """Add knots beyond the extremum at index `outer`, going `way`, towards the sample `end` that holds `value`.

    Return the index of the farthest knot on that extremum's envelope, and on the other.
    """
    inner = outer - way
    is_maximum = y[outer] > y[inner]
    if (value <= y[inner]) if is_maximum else (value >= y[inner]):  # the end sticks out, so it becomes a knot
        x[outer + way], y[outer + way] = end, value
        return (
            _reflect(x, y, marks, n, count, outer, outer + 2 * way, way, float(end), 2),
            _reflect(x, y, marks, n, count, inner, outer + 3 * way, way, float(end), 1),
        )
    # Mirror at the extremum if both envelopes then reach the end, and at the end if not.
    shorter = outer - way * (min(IMAGES, count - 1) - 1)
    reaches = way * (2 * x[outer] - x[shorter] - end) >= 0
    axis, source = (x[outer], outer - 2 * way) if reaches else (float(end), outer)
    return (
        _reflect(x, y, marks, n, count, source, outer + 2 * way, way, axis, 2),
        _reflect(x, y, marks, n, count, inner, outer + way, way, axis, 2),
    )


@compiled
def _reflect(
    x: np.ndarray,
    y: np.ndarray,
    marks: np.ndarray,
    n: int,
    count: int,
    source: int,
    target: int,
    way: int,
    axis: float,
    images: int,
) -> int:
    """Write the images of up to two extrema of one envelope, from `target` outwards. Return the index of the last."""
    x[target], y[target] = 2 * axis - x[source], y[source]
    _mark(marks, int(x[target]), n)
    source, beyond = source - 2 * way, target + 2 * way
    if images == 1 or not START <= source < START + count:
        x[beyond], y[beyond] = x[target] + way, y[target]  # unused, but the other envelope may reach past it
        return target
    x[beyond], y[beyond] = 2 * axis - x[source], y[source]
    _mark(marks, int(x[beyond]), n)
    return beyond


@compiled
def _mark(marks: np.ndarray, position: int, n: int) -> None:
    if 0 < position < n - 1:
        marks[position // WIDTH] |= 1 << position % WIDTH
