"""EBK-style (empirical Bayesian) kriging: ordinary kriging, averaged over the variograms that the data allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .batches import as_floats, check_amount, check_count
from .geography import SAME_DISTANCE, as_positions, distances
from .sharing import serial_algebra, share

FEWEST_SITES = 3
_SCALES = 12
_NUGGET_SHARES = np.array([0.001, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99])
_CELLS_PER_BLOCK = 2**16


class Variograms(NamedTuple):
    """γ(h) = nugget + sill × (1 − exp(−h / scale)), with h in km. Each field has a value for every variogram."""

    nugget: np.ndarray
    sill: np.ndarray
    scale: np.ndarray


class Kriged(NamedTuple):
    """What a new site would measure at each target: the mean and variance of the mixture over variograms."""

    mean: np.ndarray
    variance: np.ndarray


def _measured(positions: ArrayLike, values: ArrayLike, fewest: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The sites without a gap, in an order of their own, so that the order in which they came never matters."""
    sites, z = as_positions(positions), as_floats(values)
    if z.shape != sites.shape[:1]:
        raise ValueError(f"need a value for each of the {len(sites)} positions, not shape {z.shape}")
    order = np.lexsort([z, *sites.T])
    if len(order := order[np.isfinite(z[order])]) < fewest:
        raise ValueError(f"need at least {fewest} sites with a value, not {len(order)}")
    return sites[order], z[order]


@serial_algebra()
def draw_variograms(positions: ArrayLike, values: ArrayLike, draws: int = 100, seed: int = 0) -> Variograms:
    """Draws from the variogram's posterior, for a Gaussian field of unknown mean and variance.

    The prior is even over a grid: the nugget's shares of the variance, by scales that span the network's distances.
    """
    check_count("draws", draws)
    check_count("seed", seed, 0)
    sites, z = _measured(positions, values, FEWEST_SITES)
    apart, rng = distances(sites), np.random.default_rng(seed)
    if apart.max() <= SAME_DISTANCE:
        raise ValueError("a variogram needs sites in more than one position")
    spacing = np.median(np.where(apart > SAME_DISTANCE, apart, apart.max()).min(axis=1))
    scales = np.geomspace(spacing / 2, 2 * apart.max(), _SCALES)
    squares, deviance = np.stack([_restricted_fit(np.exp(-apart / s), z - z.mean()) for s in scales], axis=1)
    likelihood = np.exp((deviance.min() - deviance) / 2).cumsum()
    evenly = (np.arange(draws) + rng.random()) / draws
    scale, nugget = np.unravel_index(np.searchsorted(likelihood / likelihood[-1], evenly), deviance.shape)
    total = squares[scale, nugget] / rng.chisquare(len(z) - 1, draws)
    return Variograms(total * _NUGGET_SHARES[nugget], total * (1 - _NUGGET_SHARES[nugget]), scales[scale])


def _restricted_fit(correlation: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each nugget share, the generalised sum of squares about the mean, and −2 log of the restricted likelihood."""
    spectrum, basis = np.linalg.eigh(correlation)
    precision = 1 / (spectrum[:, None] * (1 - _NUGGET_SHARES) + _NUGGET_SHARES)
    ones, modes = basis.sum(axis=0), z @ basis
    weight = ones**2 @ precision
    squares = np.maximum(modes**2 @ precision - ((ones * modes) @ precision) ** 2 / weight, np.finfo(float).tiny)
    return squares, (len(z) - 1) * np.log(squares) + np.log(weight) - np.log(precision).sum(axis=0)


def _as_variograms(variograms: Variograms) -> Variograms:
    nugget, sill, scale = parts = np.array(np.broadcast_arrays(*(as_floats(part).ravel() for part in variograms)))
    if not (parts.size and np.isfinite(parts).all() and (parts >= 0).all() and scale.all()):
        raise ValueError("need at least one variogram, with a finite nugget and sill from 0 and a scale above 0")
    return Variograms(nugget, sill, scale)


def _predictor(
    apart: np.ndarray, z: np.ndarray, nugget: np.ndarray, sill: np.ndarray, scale: float
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Ordinary kriging for variograms of one scale, which are all diagonal in one basis.

    From distances (target × site) it gives each variogram's prediction, and the sum of their variances.
    """
    spectrum, basis = np.linalg.eigh(np.exp(-apart / scale))
    total = nugget + sill
    signal = np.divide(sill, total, out=np.zeros_like(total), where=total > 0)
    eigenvalues = spectrum[:, None] * signal + (1 - signal)
    precision = 1 / np.where(eigenvalues > 1e-11, eigenvalues, np.inf)  # without a nugget, twin sites are averaged
    ones, modes = basis.sum(axis=0), z @ basis
    weight = ones**2 @ precision
    level = (ones * modes) @ precision / weight
    to_departure = signal * precision * (modes[:, None] - ones[:, None] * level)
    to_weights, to_explained = signal * precision * ones[:, None], precision @ (total * signal**2)

    def predict(away: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near = np.exp(away * (-1 / scale)) @ basis
        unknown_level = (1 - near @ to_weights) ** 2 @ (total / weight)
        return level + near @ to_departure, total.sum() - near**2 @ to_explained + unknown_level

    return predict


@serial_algebra()
def krige(
    positions: ArrayLike,
    values: ArrayLike,
    targets: ArrayLike,
    variograms: Variograms | None = None,
    threads: int | None = None,
) -> Kriged:
    """Ordinary kriging at `targets` with each variogram, by default those of `draw_variograms`, mixed equally.

    The variance is the mean kriging variance plus the variance between the predictions. Sites with a gap are left out.
    """
    sites, z = _measured(positions, values)
    points, apart, centre = as_positions(targets), distances(sites), z.mean()
    nugget, sill, scale = draw_variograms(sites, z) if variograms is None else _as_variograms(variograms)
    predictors = [_predictor(apart, z - centre, nugget[scale == s], sill[scale == s], s) for s in np.unique(scale)]
    result, size = Kriged(*np.empty((2, len(points)))), max(64, _CELLS_PER_BLOCK // max(len(z), len(scale)))

    def run(block: slice) -> None:
        away = distances(points[block], sites)
        predictions, variances = zip(*(predict(away) for predict in predictors))
        every = np.concatenate(predictions, axis=1)
        result.mean[block] = centre + every.mean(axis=1)
        result.variance[block] = np.maximum(sum(variances) / len(scale), 0) + every.var(axis=1)

    share(run, [slice(at, at + size) for at in range(0, len(points), size)], threads)
    return result


def inverse_distance(positions: ArrayLike, values: ArrayLike, targets: ArrayLike, power: float = 2) -> np.ndarray:
    """The mean of the sites, weighted by distance to the minus `power`. At a site it is what was measured there."""
    check_amount("power", power)
    sites, z = _measured(positions, values)
    away = np.maximum(distances(targets, sites), SAME_DISTANCE)
    weights = (away.min(axis=1, keepdims=True) / away) ** power
    return weights @ z / weights.sum(axis=1)


def leave_one_out(positions: ArrayLike, values: ArrayLike, sites: ArrayLike | None = None) -> np.ndarray:
    """Predict each of `sites` (indices; by default all) from the rest, with variograms drawn without it.

    The rows are the kriged means, their variances, and inverse-distance weighting.
    """
    places, z = as_positions(positions), as_floats(values)
    rows = []
    for site in np.arange(len(z))[slice(None) if sites is None else np.asarray(sites)]:
        rest = np.delete(places, site, axis=0), np.delete(z, site), places[[site]]
        rows.append(np.concatenate([*krige(*rest), inverse_distance(*rest)]))
    return np.reshape(rows, (-1, 3)).T
