"""Learning from errors as they come in: weights for an ensemble's members, and intervals for its forecast.

Arrays are origin × site × lead, for evenly spaced origins. The error at lead l of origin o is first used at origin
`o + delays[l]`, by when its time has passed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.signal import lfilter

WEIGHT_MEMORY = 180  # days, the half-life of an error in choosing weights
TAIL = 0.1  # the share of values meant to fall below the interval, and above it
EDGES = np.sinh(np.linspace(-4, 4, 161))  # of the histogram of errors, in widths of the uncalibrated interval


@dataclass(frozen=True)
class Clock:
    """When errors become known."""

    delays: np.ndarray  # for each lead, in origins
    per_day: int  # origins

    def remembered(self, values: np.ndarray, days: float) -> np.ndarray:
        """For origin × lead × …, the sum of what is known at each origin, fading with a half-life of `days`."""
        sums = lfilter([1], [1, -(0.5 ** (1 / (days * self.per_day)))], values, axis=0)
        known = np.zeros_like(sums)
        for lead, delay in enumerate(self.delays):
            known[delay:, lead] = sums[: max(0, len(sums) - delay), lead]
        return known


def _near(leads: int, width: float) -> np.ndarray:
    """For each lead, weights that sum to 1 over the leads within about this share of it."""
    place = np.log(np.arange(leads) + 1)
    weights = np.exp(-0.5 * ((place[:, None] - place) / width) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def corrections(
    terms: np.ndarray, wanted: np.ndarray, importance: np.ndarray, clock: Clock, caution: np.ndarray
) -> np.ndarray:
    """Coefficients, origin × lead × term, with which `terms` (origin × site × lead × term) add up to `wanted`.

    They minimise the absolute error so far, by reweighted least squares, at this lead and those near it. Each is held
    towards zero as if `caution` days had shown its term to be useless, times the days over which its errors overlap.
    `wanted` is NaN where nothing was measured.
    """
    measured, wanted = np.isfinite(wanted), np.nan_to_num(wanted)
    near = _near(wanted.shape[2], 0.35)
    doubt = caution * np.maximum(clock.delays, clock.per_day)[:, None]
    by_lead, residual = terms.swapaxes(1, 2), np.abs(wanted)

    def pooled(values: np.ndarray) -> np.ndarray:
        return np.einsum("lm,om...->ol...", near, clock.remembered(values, WEIGHT_MEMORY), optimize=True)

    for _ in range(3):
        typical = (residual * measured).sum(axis=1).cumsum(axis=0) / np.maximum(measured.sum(axis=1).cumsum(axis=0), 1)
        weight = measured * importance / np.maximum(residual, 0.5 * typical[:, None] + 1e-9)
        weighted = (by_lead * weight.swapaxes(1, 2)[..., None]).swapaxes(2, 3)
        gram = pooled(weighted @ by_lead)
        moment = pooled(weighted @ wanted.swapaxes(1, 2)[..., None])
        origins = pooled((measured[..., None] & (terms != 0)).any(axis=1).astype(float))
        penalty = np.einsum("olkk->olk", gram) * (doubt / np.maximum(origins, 1e-3) + 1e-6) + 1e-12
        coefficients = np.linalg.solve(gram + penalty[..., None] * np.eye(terms.shape[-1]), moment)[..., 0]
        residual = np.abs(wanted - np.einsum("oslk,olk->osl", terms, coefficients))
    return coefficients


class Conformal:
    """The distribution of scaled errors, as known at each origin, by adaptive conformal inference.

    An interval's ends are quantiles of recent errors at that lead. After too many misses on one side the quantile moves
    outwards, and after too few inwards (Gibbs and Candès, 2021), so coverage holds when the errors change.
    """

    MEMORY = 90  # days, the half-life of an error
    RATE = 0.04  # how far a day's misses move a quantile's level; less where they come late, or it would swing
    TAILS = 0.03, 0.3  # how far the level may go: one dust storm must not set the interval for weeks
    TRUST = 5  # days' worth of belief that the uncalibrated interval is right

    def __init__(self, errors: np.ndarray, clock: Clock) -> None:
        origins, _, leads = errors.shape
        origin, _, lead = np.nonzero(measured := np.isfinite(errors))
        cell = (origin * leads + lead) * len(EDGES) + np.minimum(EDGES.searchsorted(errors[measured]), len(EDGES) - 1)
        counts = np.bincount(cell, minlength=origins * leads * len(EDGES)).reshape(origins, leads, -1)
        sites, near = measured.sum(axis=1), _near(leads, 0.1)
        below = near @ clock.remembered(counts.cumsum(axis=2) / np.maximum(sites, 1)[..., None], self.MEMORY)
        below += self.TRUST * clock.per_day * stats.t.cdf(EDGES * stats.t.isf(TAIL, 4), 4)
        self._below = below / below[..., -1:]
        ranks = self._rank(np.nan_to_num(errors))
        ranks = np.where(measured, np.stack([ranks, 1 - ranks]), np.nan)
        tails, excess, every = np.empty((origins, 2, leads)), np.zeros((origins + 1, 2, leads)), np.arange(leads)
        owed, rate = np.full((2, leads), TAIL), self.RATE / np.sqrt(clock.per_day * clock.delays)
        for now in range(origins):
            known = excess[np.maximum(now - clock.delays, -1), :, every].T  # row −1 stays empty
            owed = np.clip(owed - rate * (known @ near.T), -0.2, 0.5)  # beyond the bounds, misses are made up for later
            tails[now] = tail = np.clip(owed, *self.TAILS)
            excess[now] = ((ranks[:, now] < tail[:, None]).sum(axis=1) - TAIL * sites[now]) / np.maximum(sites[now], 1)
        self._low, self._high = tails[:, None, 0], 1 - tails[:, None, 1]

    def _rank(self, errors: np.ndarray) -> np.ndarray:
        place = np.interp(errors, EDGES, np.arange(len(EDGES)))
        left = np.minimum(place.astype(int), len(EDGES) - 2)
        origin, lead = np.arange(len(errors))[:, None, None], np.arange(errors.shape[2])
        return self._below[origin, lead, left] * (left + 1 - place) + self._below[origin, lead, left + 1] * (
            place - left
        )

    def _quantile(self, level: np.ndarray) -> np.ndarray:
        right = np.clip((self._below < level.swapaxes(1, 2)).sum(axis=2, keepdims=True), 1, len(EDGES) - 1)
        low, high = (np.take_along_axis(self._below, side, axis=2) for side in (right - 1, right))
        share = np.clip((level.swapaxes(1, 2) - low) / (high - low), 0, 1)
        return (EDGES[right - 1] * (1 - share) + EDGES[right] * share).swapaxes(1, 2)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled errors at the two ends of the 80% interval: origin × 1 × lead."""
        return self._quantile(self._low), self._quantile(self._high)

    def chance_above(self, errors: np.ndarray) -> np.ndarray:
        """The probability of a scaled error above these. It is 90% and 10% at the interval's ends."""
        rank, low, high = self._rank(errors), self._low, self._high
        inside = TAIL + (1 - 2 * TAIL) * (rank - low) / (high - low)
        return 1 - np.where(
            rank < low, TAIL * rank / low, np.where(rank > high, 1 - TAIL * (1 - rank) / (1 - high), inside)
        )
