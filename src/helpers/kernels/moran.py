"""Local Moran's I for every time step at once, with gaps and with conditional permutation tests."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .batches import as_floats, check_count
from .compiler import compiled
from .sharing import share

QUADRANTS = ("left out", "high-high", "low-high", "low-low", "high-low")  # the site, then its neighbours
_STEPS_PER_BLOCK = 512
_TIE = np.float32(1e-6)  # of the largest departure from the mean, for each neighbour


class LocalMoran(NamedTuple):
    """Each has the shape of the values. A site that is left out has NaN, and quadrant 0."""

    statistic: np.ndarray
    quadrant: np.ndarray
    p: np.ndarray  # one-tailed, on the side that was observed: double it for a two-sided test

    @property
    def overall(self) -> np.ndarray:
        """Global Moran's I of each step."""
        count = np.isfinite(self.statistic).sum(axis=-1)
        return np.nansum(self.statistic, axis=-1) / np.where(count > 1, count - 1, np.nan)


def local_moran(
    values: ArrayLike, neighbours: ArrayLike, permutations: int = 999, seed: int = 0, threads: int | None = None
) -> LocalMoran:
    """esda's statistic for each row of `values` (..., sites), with equal weights on a site's measured neighbours.

    Row i of `neighbours` marks those of site i. A step leaves out the sites that have a gap or no measured neighbour,
    and all of them if their values are equal. With no `permutations`, `p` is NaN.
    """
    check_count("permutations", permutations, 0)
    check_count("seed", seed, 0)
    given, links = as_floats(values), np.asarray(neighbours)
    if given.ndim == 0 or not given.shape[-1] or links.shape != given.shape[-1:] * 2:
        raise ValueError(f"need values (..., sites) and neighbours (sites, sites), not {given.shape} and {links.shape}")
    if ((links != 0) & (links != 1)).any() or links.diagonal().any():
        raise ValueError("neighbours must be true or false, and no site is its own neighbour")
    steps = np.array(given.reshape(-1, len(links)), order="C")
    starts, members = np.append(0, np.count_nonzero(links, axis=1).cumsum()), np.flatnonzero(links) % len(links)
    starts, members = starts.astype(np.uint32), members.astype(np.uint32)  # unsigned, so never checked for wrapping
    counts = _leave_out(steps, starts, members)
    uniform = np.random.default_rng(seed).random((np.diff(starts).max() + 1, permutations))
    statistic, p = np.full((2, *steps.shape), np.nan)
    quadrant = np.zeros(steps.shape, np.int8)
    alike = (np.flatnonzero(counts == count) for count in np.unique(counts[counts > 1]))
    blocks = [rows[at : at + _STEPS_PER_BLOCK] for rows in alike for at in range(0, len(rows), _STEPS_PER_BLOCK)]

    def run(rows: np.ndarray) -> None:
        ordered, shuffles = np.sort(steps[rows], axis=1), _shuffles(uniform, counts[rows[0]])
        _moran(steps, rows, ordered, starts, members, *shuffles, statistic, quadrant, p)

    share(run, blocks, threads)
    return LocalMoran(*(part.reshape(given.shape) for part in (statistic, quadrant, p)))


@compiled
def _leave_out(steps: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Blank the sites without a measured neighbour, which may isolate others in turn, and count the rest."""
    counts = np.zeros(len(steps), np.int64)
    for row, values in enumerate(steps):
        changed = True
        while changed:
            changed, counts[row] = False, 0
            for site in range(len(values)):
                if not np.isnan(values[site]):
                    for link in range(starts[site], starts[site + 1]):
                        if np.isfinite(values[site]) and np.isfinite(values[members[link]]):
                            break
                    else:
                        values[site], changed = np.nan, True
                    counts[row] += 1
    return counts


@compiled
def _shuffles(uniform: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first few ranks of each shuffle (turn × shuffle), and the turn at which each rank comes (rank × shuffle)."""
    turns, shuffles = min(len(uniform), count), uniform.shape[1]
    drawn, turn_of = np.empty((turns, shuffles), np.uint32), np.full((count, shuffles), turns, np.int32)
    pool = np.arange(count)
    for shuffle in range(shuffles):
        for turn in range(turns):
            pick = turn + int(uniform[turn, shuffle] * (count - turn))
            pool[turn], pool[pick] = pool[pick], pool[turn]
            drawn[turn, shuffle], turn_of[pool[turn], shuffle] = pool[turn], turn
    return drawn, turn_of


@compiled
def _tail(totals: np.ndarray, spare: np.ndarray, turn_of: np.ndarray, k: int, own: float, observed: float) -> int:
    """How many shuffles are as extreme as the observed total. One that drew the site itself takes its next instead."""
    low, high = np.float32(observed - _TIE * k), np.float32(observed + _TIE * k)
    itself, limit, above, below = np.float32(own), np.int32(k), np.int32(0), np.int32(0)
    for shuffle in range(len(totals)):
        plain, replaced = totals[shuffle], spare[shuffle] - itself
        total = replaced if turn_of[shuffle] < limit else plain
        above, below = np.int32(above + (total >= low)), np.int32(below + (total <= high))
    return min(int(above), int(below))


@compiled
def _moran(
    steps: np.ndarray,
    rows: np.ndarray,
    ordered: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    drawn: np.ndarray,
    turn_of: np.ndarray,
    statistic: np.ndarray,
    quadrant: np.ndarray,
    p: np.ndarray,
) -> None:
    """All sites share the shuffles' running totals. Shuffles pick by rank, so the sites' order never matters."""
    count, shuffles = turn_of.shape
    totals, singles = np.zeros((len(drawn) + 1, shuffles), np.float32), np.empty(count, np.float32)
    for place, row in enumerate(rows):
        values, ranked = steps[row], ordered[place, :count]  # gaps sort last
        if ranked[0] == ranked[-1]:
            continue
        mean = ranked.mean()
        shrink, squares, summed = 1 / max(ranked[-1] - mean, mean - ranked[0]), 0.0, 0
        for rank in range(count):
            singles[rank] = departure = (ranked[rank] - mean) * shrink
            squares += departure**2
        for site in range(len(values)):
            if np.isnan(values[site]):
                continue
            own, around, k = (values[site] - mean) * shrink, 0.0, 0
            for link in range(starts[site], starts[site + 1]):
                if not np.isnan(values[members[link]]):
                    around, k = around + (values[members[link]] - mean), k + 1
            around *= shrink
            statistic[row, site] = own * around * (count - 1) / (k * squares)
            high, among_high = own > 1e-12, around > 1e-12  # zero counts as low, however it was rounded
            quadrant[row, site] = 3 + high - among_high - 2 * (high & among_high)
            if shuffles:
                while summed <= k:
                    for shuffle in range(shuffles):
                        totals[summed + 1, shuffle] = totals[summed, shuffle] + singles[drawn[summed, shuffle]]
                    summed += 1
                rank = np.searchsorted(ranked, values[site])
                tail = _tail(totals[k], totals[k + 1], turn_of[rank], k, own, around) if abs(own) > 1e-12 else shuffles
                p[row, site] = (tail + 1) / (shuffles + 1)
