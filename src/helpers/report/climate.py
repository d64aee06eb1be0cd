"""Statistics and figures that describe a record. Tables are time × site, on an unbroken axis with gaps as NaN."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats
from scipy.ndimage import gaussian_filter

from helpers.data.cells import COMPASS
from helpers.evaluation.scores import RESAMPLES, block_length, interval, resample_counts
from helpers.report.style import ACCENT, MUTED

EPISODE_DAYS = 7  # added to the bootstrap's blocks, so that an episode is drawn whole
FEWEST_MONTHS = 24  # for a trend to be told from the annual cycle
CALM = 0.5  # m/s; a lighter wind has no direction


def network_mean(values: pd.DataFrame) -> pd.Series:
    """The mean over sites, with an absent site counted at its usual ratio to the rest, so its gaps make no step."""
    values = values.dropna(axis=1, how="all")
    present, filled = values.notna().to_numpy(float), values.fillna(0).to_numpy()
    ratio = np.ones(values.shape[1])
    for _ in range(30):  # iterative proportional fitting of value = level of the time × ratio of the site
        level = filled.sum(1) / np.maximum(present @ ratio, 1e-12)
        ratio = np.maximum(filled.sum(0) / np.maximum(level @ present, 1e-12), 1e-6)
        ratio /= np.average(ratio, weights=present.sum(0))
    return pd.Series(level, values.index).where(present.any(1))


@dataclass(frozen=True)
class Means:
    """Each group's mean and count, and its mean in each resample of blocks of whole days."""

    mean: pd.Series
    count: pd.Series
    draws: pd.DataFrame

    @classmethod
    def of(cls, values: pd.Series | pd.DataFrame, groups: Any) -> "Means":
        """`groups` labels each time, or, if it is a Series indexed by the table's columns, each site."""
        frame = pd.DataFrame(values)
        times, by_site = pd.DatetimeIndex(frame.index), isinstance(groups, pd.Series)
        codes, labels = pd.factorize(groups[frame.columns] if by_site else groups, sort=True)
        day = (times.normalize() - times[0].normalize()).days.to_numpy()
        cell = day[:, None] * len(labels) + (codes[None] if by_site else codes[:, None])
        measured, days = frame.notna().to_numpy(), day[-1] + 1
        cell = np.broadcast_to(cell, frame.shape)[measured]
        sums, counts = (
            np.bincount(cell, weights, days * len(labels)).reshape(days, -1).astype(float)
            for weights in (frame.to_numpy(float)[measured], None)
        )
        seen = counts.any(0)
        sums, counts, index = sums[:, seen], counts[:, seen], pd.Index(list(labels[seen]))
        drawn = resample_counts(days, EPISODE_DAYS).astype(float)
        draws = pd.DataFrame(drawn @ sums, columns=index) / (drawn @ counts)
        return cls(pd.Series(sums.sum(0) / counts.sum(0), index), pd.Series(counts.sum(0), index), draws)

    def p_value(self) -> float:
        """How often resampling alone moves the groups' means as far apart as they are."""

        def spread(means: pd.DataFrame) -> pd.Series:
            return means.sub(means @ self.count / self.count.sum(), axis=0) ** 2 @ self.count

        by_chance = spread((self.draws - self.mean).dropna())
        return (1 + (by_chance >= spread(self.mean.to_frame().T).iloc[0]).sum()) / (1 + len(by_chance))

    def plot(self, axes: Axes, color: str = ACCENT, relative: bool = False, **line: Any) -> None:
        """The means of whole-numbered groups, with their 95% band. A group without values breaks the line."""
        places = pd.RangeIndex(self.mean.index.min(), self.mean.index.max() + 1)
        mean, draws = self.mean, self.draws
        if relative:  # to the mean of the groups
            mean, draws = mean / mean.mean(), draws.div(draws.fillna(mean).mean(axis=1), axis=0)
        low, high = draws.quantile([0.025, 0.975]).reindex(columns=places).to_numpy()
        axes.fill_between(places, low, high, color=color, alpha=0.18, linewidth=0)
        axes.plot(mean.reindex(places), color=color, **line)


def correlation_draws(values: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of each pair of daily columns, on the days that have both, in each block resample."""
    drawn, result = resample_counts(len(values), EPISODE_DAYS).astype(float), {}
    for first, second in ((a, b) for a in values for b in values if a != b):
        pair = values[[first, second]]
        both = pair.notna().all(axis=1).to_numpy()
        x, y = np.where(both, (pair - pair.mean()).to_numpy().T, 0)
        mean = pd.DataFrame(drawn @ np.stack([x, y, x * x, y * y, x * y], axis=1)).div(drawn @ both, axis=0)
        variances = (mean[2] - mean[0] ** 2) * (mean[3] - mean[1] ** 2)
        result[first, second] = (mean[4] - mean[0] * mean[1]) / variances.where(variances > 0) ** 0.5
    return pd.DataFrame(result)


def autocorrelation(values: pd.Series, lags: int) -> pd.DataFrame:
    """`ACF` and `PACF` at lags 0 to `lags`, as correlations, so that gaps can't push them beyond 1.

    The ACF uses the pairs that were both measured, and the PACF the stretches that were measured throughout.
    """
    past = pd.DataFrame({lag: (values - values.mean()).shift(lag) for lag in range(lags + 1)})
    unbroken, rows = past.notna().cumprod(axis=1).sum(axis=1), np.column_stack([np.ones(len(past)), past.fillna(0)])
    products, pacf = np.zeros((lags + 2, lags + 2)), np.r_[1, np.full(lags, np.nan)]
    for lag in range(lags, 0, -1):  # a shorter lag can use the stretches of the longer ones, and more
        added = rows[unbroken == lag + 1]
        products += added.T @ added
        if products[0, 0] >= 3 * (lag + 2):
            precision = np.linalg.pinv(products[: lag + 2, : lag + 2], hermitian=True)
            pacf[lag] = -precision[1, -1] / np.sqrt(precision[1, 1] * precision[-1, -1])
    acf = [past[[0, lag]].corr(min_periods=3).iloc[0, 1] for lag in past]
    return pd.DataFrame({"ACF": acf, "PACF": pacf})


@dataclass(frozen=True)
class Trend:
    """A slope per year with its 95% interval, the deseasonalised values, and the line through them."""

    slope: float
    low: float
    high: float
    values: pd.Series
    line: pd.Series


def theil_sen(monthly: pd.Series) -> Trend | None:
    """The Theil–Sen trend of monthly means without their annual cycle, or None if there are too few.

    The cycle is fitted together with a line, or it would take up part of the trend. The interval comes from a wild
    block bootstrap: each run of months keeps its residuals in place, times one random number. So gaps stay gaps, and
    winter stays as variable as it is.
    """
    measured = monthly.dropna()
    times, y = pd.DatetimeIndex(measured.index), measured.to_numpy()
    if len(y) < FEWEST_MONTHS:
        return None
    month = (12 * (times.year - times.year[0]) + times.month - times.month[0]).to_numpy()
    years, calendar = month / 12, pd.get_dummies(times.month).to_numpy(float)
    design = np.column_stack([years, calendar])
    fit = np.linalg.pinv(design)
    fitted, cycle = design @ fit @ y, (calendar - calendar.mean(0)) @ fit[1:]
    residual = (y - fitted) / np.sqrt(np.maximum(1 - np.diag(design @ fit), 1e-9))  # fitting shrank them

    rng, block = np.random.default_rng(0), block_length(len(y), overlap=2)
    run = (month + rng.integers(block, size=(RESAMPLES, 1))) // block
    factors = np.take_along_axis(rng.standard_normal((RESAMPLES, run.max() + 1)), run, axis=1)
    series = np.vstack([y, fitted + factors * residual])
    series -= series @ cycle.T
    first, second = np.triu_indices(len(y), 1)
    apart, batches = years[second] - years[first], np.array_split(series, 20)
    slopes = np.concatenate([np.median((each[:, second] - each[:, first]) / apart, axis=1) for each in batches])
    free = len(y) / block - 2  # so few blocks need Student's t, and the line has used up two of them
    widen = stats.t.ppf(0.975, free) / stats.norm.ppf(0.975) * np.sqrt(1 + 2 / free)
    low, high = slopes[0] + widen * np.array(interval(slopes[1:] - np.median(slopes[1:])))
    line = slopes[0] * years + np.median(series[0] - slopes[0] * years)
    return Trend(slopes[0], low, high, pd.Series(series[0], times).reindex(monthly.index), pd.Series(line, times))


def sector(direction: pd.Series, sectors: int = len(COMPASS)) -> pd.Series:
    """The sector of each direction in degrees, clockwise from 0, which is centred on north."""
    return (np.floor(direction * sectors / 360 + 0.5) % sectors).astype(int)


def _compass(axes: Any) -> None:
    axes.set(theta_zero_location="N", theta_direction=-1, rlabel_position=112, axisbelow=False)
    axes.set_thetagrids(range(0, 360, 90), COMPASS[::4])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], prune="both"))
    axes.tick_params(labelsize=8, pad=0)
    axes.grid(True, color=MUTED, alpha=0.35, linewidth=0.5)


def wind_rose(axes: Axes, speed: pd.Series, direction: pd.Series) -> pd.DataFrame:
    """Draw and return the share of the time that the wind comes from each sector at each speed. The rest is calm."""
    blowing = (speed >= CALM) & direction.notna()
    bands = pd.cut(speed[blowing], [CALM, 2, 4, 6, np.inf], right=False, labels=["0.5–2", "2–4", "4–6", "6 or more"])
    counts = pd.crosstab(sector(direction[blowing]).to_numpy(), bands.array).reindex(range(len(COMPASS)), fill_value=0)
    shares = counts.set_axis(COMPASS) / (blowing | (speed < CALM)).sum()
    angles, inside = np.radians(np.arange(0, 360, 22.5)), shares.cumsum(axis=1) - shares
    for band, shade in zip(shares, (0.3, 0.55, 0.8, 1.0)):
        axes.bar(angles, shares[band], 0.35, inside[band], color=colormaps["Blues"](shade), label=band, linewidth=0)
    _compass(axes)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return shares


def polar_plot(axes: Axes, speed: pd.Series, direction: pd.Series, values: pd.Series) -> QuadMesh:
    """The mean value by wind direction and speed, smoothed round the circle. Rare winds are left blank."""
    rings, sectors, top = 24, 72, max(speed.quantile(0.995), CALM)
    used = values.notna() & direction.notna() & (speed <= top)
    cell = np.minimum(speed[used] / top * rings, rings - 1).astype(int) * sectors + sector(direction[used], sectors)
    sums, counts = (
        np.bincount(cell, weights, rings * sectors).reshape(rings, sectors).astype(float)
        for weights in (values[used], None)
    )
    width = (1.5, 3)  # in cells; 15° bridges the steps of a 16-point vane
    sums, counts = (gaussian_filter(each, width, mode=("constant", "wrap")) for each in (sums, counts))
    enough = counts * 2 * np.pi * np.prod(width) >= 5  # values under the kernel
    mean = sums / np.where(enough, counts, np.nan)
    angles = (np.arange(sectors + 1) - 0.5) * 2 * np.pi / sectors
    mesh = axes.pcolormesh(angles, np.linspace(0, top, rings + 1), mean, cmap="YlOrRd", rasterized=True)
    _compass(axes)
    return mesh
