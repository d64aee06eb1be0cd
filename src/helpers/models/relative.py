"""The inputs of the ensemble's networks. Each is relative to the last fortnight, so it carries over to a new season."""

from dataclasses import dataclass

import numpy as np

from helpers.data.variables import AIR
from helpers.kernels.geography import stencil
from helpers.models.features import LEVEL_SPAN, root, waves
from helpers.models.windows import Windows

LAGS = {"hour": (0, 1, 2, 3, 4, 6, 9, 12, 15, 18, 21, 23, 30, 36, 48, 72), "day": (0, 1, 2, 3, 4, 6)}
FEW_LAGS = {"hour": (0, 1, 3, 6, 12, 24), "day": (0, 1, 2)}
WEATHER_LAGS = {"hour": (0, 1, 3, 6, 9, 12, 18, 24, 36, 48, 72), "day": (0, 1, 2, 3)}
SPANS = {"hour": (6, 24, 72, 168, 1440), "day": (3, 7, 28, 60)}
NEIGHBOURS = {"region": 10, "next door": 2}
MOST_NAMED = 40  # sites
WIND = ["wind_east", "wind_north"]


def level(windows: Windows, variables: list[str] | None = None) -> np.ndarray:
    """The last fortnight's mean: origin × site × variable.

    It stays above a twentieth of the network's mean so far, since a zero that is held through an outage is no level.
    """
    step = windows.finest_step
    recent, ever = (windows.mean(span, variables, step) for span in (LEVEL_SPAN[step], 10**9))
    return np.maximum(recent, 0.05 * np.abs(ever).mean(axis=1, keepdims=True) + 1e-6)


def site_marks(windows: Windows) -> np.ndarray:
    """Which site this is, as origin × site × site; in a large network, nothing."""
    sites = len(windows.sites)
    marks = np.eye(sites, sites * (sites <= MOST_NAMED), dtype=np.float32)
    return np.broadcast_to(marks, (len(windows), *marks.shape))


def _and_changes(lagged: np.ndarray) -> np.ndarray:
    """The newest value, then how the earlier ones differ from it, along the third axis."""
    return np.concatenate([lagged[:, :, :1], lagged[:, :, 1:] - lagged[:, :, :1]], axis=2, dtype=np.float32)


@dataclass
class Surroundings:
    """Averages over each site's neighbours, and slopes across them. Without coordinates it is the network's mean."""

    weights: np.ndarray

    @classmethod
    def of(cls, windows: Windows, neighbours: int) -> "Surroundings":
        sites = len(windows.sites)
        if not neighbours:
            return cls(np.eye(sites, dtype=np.float32)[None])
        if sites < 3 or np.isnan(windows.coordinates).any():
            return cls(np.full((1, sites, sites), 1 / sites, np.float32))
        return cls(stencil(windows.coordinates, neighbours).astype(np.float32))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Origin × site × anything, as origin × site × feature."""
        return self.weights[0] @ values.reshape(*values.shape[:2], -1).astype(np.float32)

    def slopes(self, values: np.ndarray) -> list[np.ndarray]:
        return [weights @ values for weights in self.weights[1:]]


def relative_features(
    windows: Windows, around: Surroundings, beside: Surroundings, seasonal: bool
) -> list[tuple[float, np.ndarray]]:
    """Groups of origin × site × feature, each with its share of the noise that training adds to inputs.

    Slow inputs get the most noise, since a network could otherwise learn from them which day it is.
    """
    step, usual = windows.step, level(windows)
    means = [windows.mean(span) for span in SPANS[step]]
    own = _and_changes(root(np.concatenate([windows.lags(LAGS[step])[..., 0], *means], axis=-1) / usual))
    near, slopes = around.mean(own), around.slopes(own[..., [0, 1, 3, 5, -4]])
    origins = windows.origins
    turns = [origins.hour / 24, origins.hour / 12] * (step == "hour") + [origins.dayofyear / 365.25] * seasonal
    calendar = [wave[:, None, None] for turn in turns for wave in waves(turn.to_numpy())]
    clear = [own[..., :1], near[..., :1], *(np.broadcast_to(wave, usual.shape) for wave in calendar)]
    noisy = [own[..., 1:], near[..., 1:], own[..., :1] - near[..., :1], *slopes]
    noisy += [np.log(usual), np.log(usual / around.mean(usual)), np.minimum(windows.age(), 24)]
    logged = np.log(own[..., :1] ** 2 + 0.05) + np.log(usual)
    noisy += [beside.mean(own[..., :4]), beside.mean(logged) - logged, *beside.slopes(own[..., :2])]
    clear.append(site_marks(windows))
    recent = []
    if air := [name for name in windows.variables() if name in AIR and name != windows.target]:
        theirs = level(windows, air)
        others = _and_changes(root(windows.lags(FEW_LAGS[step], air) / theirs[:, :, None]))
        mix = np.log((others[:, :, 0] ** 2 + 0.05) * theirs / ((own[..., :1] ** 2 + 0.05) * usual))
        noisy += [others[:, :, 0], others[:, :, 1], around.mean(others), around.mean(mix)]
    if weather := [name for name in windows.variables() if name not in AIR]:
        normal = windows.mean(LEVEL_SPAN[step], weather)
        departures = _and_changes(windows.lags(WEATHER_LAGS[step], weather) - normal[:, :, None])
        now = departures[:, :, 0] + normal
        recent += [around.mean(departures[:, :, :4]), around.mean(now), around.mean(normal)]
        noisy += [now - around.mean(now), *[around.mean(departures[:, :, 4:])] * (step == "hour")]
        noisy += [around.mean(windows.mean(span, weather) - normal) for span in SPANS[step][:3]]
        if slopes and WIND[0] in weather:  # how much dirtier the air is upwind
            wind = around.mean(windows.mean(3 if step == "hour" else 1, WIND))
            noisy.append(-sum(wind[..., [axis]] * slopes[axis][..., :1] for axis in (0, 1)))
    return [(share, group) for share, groups in [(0.1, clear), (0.4, recent), (1, noisy)] for group in groups]
