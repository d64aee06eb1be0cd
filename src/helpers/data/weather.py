"""Weather variables that follow from others."""

import numpy as np
import xarray as xr

from helpers.data.record import names, with_variables


def saturation(temperature: np.ndarray) -> np.ndarray:
    """Saturation vapour pressure in hPa, by the Magnus formula with Alduchov and Eskridge's constants."""
    return 6.1094 * np.exp(17.625 * temperature / (243.04 + temperature))


def wind_components(speed: np.ndarray | float, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wind towards the east and the north. `direction` is where it comes from, in degrees."""
    return -speed * np.sin(np.radians(direction)), -speed * np.cos(np.radians(direction))


def wind_direction(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """Where a wind with these components comes from, in degrees."""
    return np.degrees(np.arctan2(-east, -north)) % 360


def with_derived_weather(record: xr.DataArray) -> xr.DataArray:
    """Add humidity and the wind's components, which can be averaged, filled and scaled as degrees can't."""
    have = {name: record.sel(variable=name).to_numpy() for name in names(record)}
    derived = {}
    if "humidity" not in have and {"temperature", "dew_point"} <= have.keys():
        derived["humidity"] = np.minimum(100 * saturation(have["dew_point"]) / saturation(have["temperature"]), 100)
    if "wind_direction" in have:
        east, north = wind_components(have.get("wind_speed", 1.0), have["wind_direction"])
        derived |= {"wind_east": east, "wind_north": north}
    return with_variables(record, derived) if derived else record
