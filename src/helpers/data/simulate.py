"""A simulated monitoring network, whose true drivers, trend and noise floor are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from helpers.data.record import make_record
from helpers.data.weather import wind_components, wind_direction

START = "2021-01-01"
NOISE = 0.06  # a reading is the true value × (1 + NOISE × a standard normal draw)
EMISSION_TREND = -0.06  # emissions are multiplied by exp(EMISSION_TREND × years)
DRIVERS = {  # the weather in each variable's equation; `decoy` and `pressure` are in none
    "PM2.5": ("wind_speed", "temperature", "humidity", "rain"),
    "O3": ("temperature", "humidity", "wind_speed"),
    "NAI": ("temperature", "humidity", "wind_speed"),
}


@dataclass(frozen=True)
class Simulation:
    """What the instruments read, and the air as it really was."""

    record: xr.DataArray
    truth: xr.DataArray

    def noise_floor(self, variable: str) -> float:
        """The hourly MAE of a forecaster who knew the true air: no model can expect to do better."""
        return NOISE * np.sqrt(2 / np.pi) * float(self.truth.sel(variable=variable).mean())


def _wander(rng: np.random.Generator, shape: tuple[int, int], hours: float) -> np.ndarray:
    """Smooth noise of unit variance that forgets its past in about `hours`."""
    keep = np.exp(-2 / hours)
    burn_in = int(5 * hours)
    noise = rng.standard_normal((shape[0] + burn_in, shape[1]))
    return lfilter([1], [1, -2 * keep, keep**2], noise, axis=0)[burn_in:] * np.sqrt((1 - keep**2) ** 3 / (1 + keep**2))


def _weather(rng: np.random.Generator, times: pd.DatetimeIndex, sites: int) -> dict[str, np.ndarray]:
    def field(hours: float) -> np.ndarray:
        return 0.97 * _wander(rng, (len(times), 1), hours) + 0.25 * _wander(rng, (len(times), sites), hours / 3)

    summer = -np.cos(2 * np.pi * (times.dayofyear.to_numpy()[:, None] - 15) / 365.25)
    afternoon = np.cos(2 * np.pi * (times.hour.to_numpy()[:, None] - 14) / 24)
    front, damp = field(48), field(36)
    east, north = (
        (1 + 0.25 * afternoon) * (0.6 + 1.7 * field(30)),
        (1 + 0.25 * afternoon) * (0.4 * summer - 1.9 * front),
    )
    return {
        "temperature": 15 + 11 * summer + 4 * afternoon + 3 * field(72) - front,
        "humidity": np.clip(62 + 6 * summer - 12 * afternoon + 15 * damp, 8, 100),
        "pressure": 1012 - 8 * summer + 5 * field(60),
        "rain": 2.5 * np.maximum(0.7 * damp + 0.7 * field(8) + 0.3 * summer - 1.4, 0),
        "wind_speed": np.hypot(east, north),
        "wind_direction": wind_direction(east, north),
        "decoy": field(48),
    }


def _disperse(source: np.ndarray, loss: np.ndarray, wind: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Each hour a site gains its source, loses a share `loss`, and trades air for that of the sites upwind."""
    offset = position[:, None] - position[None]
    distance = np.linalg.norm(offset, axis=-1) + np.eye(len(position))
    closeness = np.exp(-distance / 30)
    reach = offset / distance[..., None] * (closeness / closeness.sum(1, keepdims=True))[..., None]
    level, result = source.mean(0) / loss.mean(0), np.empty_like(source)
    for hour in range(len(source)):
        inflow = 0.25 * np.maximum(reach @ wind[hour], 0)
        level = (level + source[hour] + inflow @ level) / (1 + loss[hour] + inflow.sum(1, keepdims=True))
        result[hour] = level
    return result


def _air(
    rng: np.random.Generator, times: pd.DatetimeIndex, weather: dict[str, np.ndarray], position: np.ndarray
) -> dict[str, np.ndarray]:
    temperature, humidity, speed = weather["temperature"], weather["humidity"], weather["wind_speed"]
    shape, hour = temperature.shape, times.hour.to_numpy()[:, None]
    years = np.arange(len(times))[:, None] / (24 * 365.25)
    activity = rng.uniform(0.6, 1.5, shape[1]) * np.exp(EMISSION_TREND * years + 0.2 * _wander(rng, shape, 6))
    rush = np.exp(-(((hour - 8) / 2) ** 2)) + np.exp(-(((hour - 18) / 2.5) ** 2))
    traffic = (0.6 + rush) * np.where(times.dayofweek.to_numpy()[:, None] >= 5, 0.75, 1)
    heating = 1 + np.maximum(15 - temperature, 0) / 14
    dust = np.maximum(_wander(rng, (len(times), 1), 24) - 2.2, 0) * speed
    fine = (0.6 + 0.4 * traffic) * heating * (0.5 + humidity / 100)
    emitted = [2.2 * fine, 1.6 * traffic, 1.1 * heating, 4.5 * traffic, 0.03 * traffic * heating]
    source = np.stack([activity * part for part in emitted], axis=-1) + dust[..., None] * [3, 30, 0, 0, 0]
    loss = 0.012 * speed[..., None] ** 1.5 + weather["rain"][..., None] * [0.15, 0.3, 0.15, 0.03, 0]
    wind = np.stack(wind_components(speed, weather["wind_direction"]), axis=-1).mean(1)
    levels = _disperse(source, loss + [0.02, 0.04, 0.06, 0.09, 0.02], wind, position)
    pm, coarse, so2, no2, co = np.moveaxis(levels, -1, 0)
    sun = np.maximum(np.cos(2 * np.pi * (hour - 14) / 24), 0)
    ozone = (45 + 55 * sun * np.exp((temperature - 20) / 16) * (1.5 - humidity / 100)) * np.exp(-no2 / 120)
    warmth, calm = 900 / (1 + np.exp(-(temperature - 20) / 4)), 150 * (speed < 1.5)
    ions = rng.uniform(2200, 3200, shape[1]) + warmth + calm + 0.4 * (temperature - 12) * (humidity - 60)
    ions = ions * np.exp(0.05 * _wander(rng, shape, 120))
    return {"PM2.5": pm, "PM10": pm + coarse, "SO2": so2, "NO2": no2, "CO": 0.2 + co, "O3": ozone, "NAI": ions}


def simulate(seed: int = 0, days: int = 1095, sites: int = 6) -> Simulation:
    """An hourly network. Calm spells and dust storms give it episodes; outages and lost hours give it gaps."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(START, periods=24 * days, freq="h")
    position = rng.uniform(-15, 15, (sites, 2)) * np.sqrt(sites)  # km east and north of the centre
    weather = _weather(rng, times, sites)
    air = _air(rng, times, weather, position)
    values = np.stack([*air.values(), *weather.values()], axis=-1)
    site_names = [f"Site {number + 1}" for number in range(sites)]
    truth = make_record(values, times, site_names, [*air, *weather], "hour").assign_coords(
        longitude=("site", 110 + position[:, 0] / (111.2 * np.cos(np.radians(32)))),
        latitude=("site", 32 + position[:, 1] / 111.2),
    )
    read = values.copy()
    measured = read[..., : len(air)]
    measured *= 1 + NOISE * rng.standard_normal(measured.shape)
    measured[rng.random(measured.shape) < 0.01] = np.nan
    for start in rng.integers(len(times), size=max(1, sites * days // 120)):
        measured[start : start + rng.integers(6, 96), rng.integers(sites)] = np.nan
    return Simulation(truth.copy(data=read), truth)
