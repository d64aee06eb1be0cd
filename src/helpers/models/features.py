"""The inputs of the tabular baselines: lags, running means, the other variables and the rest of the network."""

from itertools import compress
from typing import Any

import numpy as np

from helpers.data.variables import AIR
from helpers.models.windows import Windows

LAGS = {"hour": (0, 1, 2, 3, 5, 8, 12, 23, 47), "day": (0, 1, 2, 3, 6)}
SPANS = {"hour": (3, 6, 12, 24, 72, 168), "day": (3, 7, 14, 60)}
CHANGES = {"hour": (1, 6, 24), "day": (1,)}
LEVEL_SPAN = {"hour": 14 * 24, "day": 14}


def root(values: Any) -> Any:
    """The square root, which evens out the spread of concentrations. Readings below zero count as zero."""
    return np.sqrt(np.maximum(values, 0))


def waves(turns: np.ndarray) -> list[np.ndarray]:
    return [np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]


def positions(days: int, width: int) -> np.ndarray:
    """A Transformer's marks of position, with sines in the even channels and cosines in the odd ones: day × channel."""
    angles = np.arange(days)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(days, width).astype(np.float32)


def mae(forecast: np.ndarray, truth: np.ndarray) -> float:
    return float(np.nanmean(np.abs(forecast - truth)))


def _network(values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values.mean(axis=1, keepdims=True), values.shape)


def _at_step(windows: Windows, step: str, others: bool) -> list[np.ndarray]:
    target = [windows.target]
    lags = root(windows.lags(LAGS[step], target, step)[..., 0])
    means = root(np.concatenate([windows.mean(span, target, step) for span in SPANS[step]], axis=-1))
    now = lags[..., :1]
    own = np.concatenate([now, lags[..., 1:] - now, means - now], axis=-1)
    columns = [own, _network(own), now - _network(now), means[..., 3:] - _network(means[..., 3:])]
    if others and (variables := [name for name in windows.variables(step) if name != windows.target]):
        values = windows.lags((0, *CHANGES[step]), variables, step)
        values = np.where([name in AIR for name in variables], root(values), values)
        changes = (values[:, :, :1] - values[:, :, 1:]).reshape(*values.shape[:2], -1)
        columns += [values[:, :, 0], changes[..., : len(variables)], _network(values[:, :, 0]), _network(changes)]
    return columns


def origin_features(windows: Windows) -> np.ndarray:
    """What is known at each origin and site, from the hours wherever the record has them: origin × site × feature."""
    columns = _at_step(windows, windows.finest_step, others=True)
    if windows.step != windows.finest_step:
        columns += _at_step(windows, windows.step, others=False)
    columns.append(np.minimum(windows.age(), 48))
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def _weather_features(windows: Windows) -> list[np.ndarray]:
    """The weather ahead, its change since the origin, and its running means. A forecast's gaps stay gaps."""
    ahead, measured = windows.ahead(), np.isin(windows.weather_ahead, windows.variables())
    before = ahead[:, :, :1].repeat(24, axis=2).astype(float)  # for a variable that is forecast but not measured
    before[..., measured] = windows.past(24, list(compress(windows.weather_ahead, measured)))
    now = before[:, :, -1:]
    network = _network(np.where(np.isnan(ahead), now, ahead))
    totals = np.cumsum(np.nan_to_num(np.concatenate([_network(before), network], axis=2)), axis=2)
    spans = (3, 8, 24) if windows.step == "hour" else (2, 3)
    means = [(totals[:, :, 24:] - totals[:, :, 24 - span : -span]) / span for span in spans]
    columns = [ahead, network - _network(now), *means]
    return columns if windows.question.known_weather else [np.where(np.isnan(ahead), np.nan, c) for c in columns]


def lead_features(windows: Windows, seasonal: bool) -> np.ndarray:
    """What is known of each lead: the calendar, and any weather ahead. origin × site × lead × feature."""
    turns = [windows.calendar("hour") / 24] if windows.step == "hour" else []
    turns += [windows.calendar("dayofyear") / 365.25] if seasonal else []
    calendar = [wave for turn in turns for wave in waves(turn)]
    calendar += [windows.calendar("dayofweek") >= 5, np.broadcast_to(np.arange(windows.leads), windows.shape[::2])]
    columns = [np.broadcast_to(np.stack(calendar, axis=-1)[:, None], (*windows.shape[:3], len(calendar)))]
    if windows.weather_ahead:
        columns += _weather_features(windows)
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def recent_level(windows: Windows) -> np.ndarray:
    """The target's mean over the last fortnight: origin × site × 1."""
    return windows.mean(LEVEL_SPAN[windows.step])


def knows_seasons(examples: Windows) -> bool:
    """The day of the year only helps a model that has seen each season more than once."""
    return (examples.origins[-1] - examples.origins[0]).days > 500
