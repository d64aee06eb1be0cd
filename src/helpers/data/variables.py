"""The variables that a record can hold: names, units, possible values and daily statistics."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from helpers.data.project import StudyError

VOCABULARY = yaml.load(Path(__file__).with_name("vocabulary.yml").read_bytes(), yaml.BaseLoader)


@dataclass(frozen=True)
class Variable:
    """One measured quantity. A value outside `low` to `high` can't be a reading."""

    label: str
    unit: str
    low: float
    high: float
    daily: str = "mean"
    daily_limit: float | None = None  # GB 3095-2012, grade II
    molar_mass: float | None = None


# A pollutant's range starts below zero because a working instrument reads slightly negative in clean air.
AIR = {
    "PM2.5": Variable("PM₂.₅", "µg/m³", -20, 5_000, daily_limit=75),
    "PM10": Variable("PM₁₀", "µg/m³", -20, 20_000, daily_limit=150),
    "SO2": Variable("SO₂", "µg/m³", -20, 5_000, daily_limit=150, molar_mass=64.06),
    "NO2": Variable("NO₂", "µg/m³", -20, 4_000, daily_limit=80, molar_mass=46.01),
    "CO": Variable("CO", "mg/m³", -0.5, 150, daily_limit=4, molar_mass=28.01),
    "O3": Variable("O₃", "µg/m³", -20, 1_500, "maximum 8-hour mean", 160, molar_mass=48.00),
    "AQI": Variable("AQI", "", 0, 2_000, daily="index of daily concentrations", daily_limit=100),
    "NAI": Variable("NAI", "ions/cm³", 0, 1_000_000),
}
WEATHER = {
    "temperature": Variable("temperature", "°C", -90, 60),
    "temperature_max": Variable("maximum temperature", "°C", -90, 60, daily="maximum"),
    "temperature_min": Variable("minimum temperature", "°C", -90, 60, daily="minimum"),
    "dew_point": Variable("dew point", "°C", -90, 40),
    "humidity": Variable("humidity", "%", 0, 105),
    "humidity_min": Variable("minimum humidity", "%", 0, 105, daily="minimum"),
    "pressure": Variable("pressure", "hPa", 400, 1_100),
    "pressure_max": Variable("maximum pressure", "hPa", 400, 1_100, daily="maximum"),
    "pressure_min": Variable("minimum pressure", "hPa", 400, 1_100, daily="minimum"),
    "rain": Variable("rain", "mm", 0, 2_000, "total"),
    "wind_speed": Variable("wind speed", "m/s", 0, 115),
    "wind_speed_max": Variable("maximum wind speed", "m/s", 0, 115, daily="maximum"),
    "wind_direction": Variable("wind direction", "°", 0, 360, "direction of the mean wind"),
    "wind_east": Variable("wind towards the east", "m/s", -115, 115),
    "wind_north": Variable("wind towards the north", "m/s", -115, 115),
    "decoy": Variable("decoy", "", -100, 100),
}
VARIABLES = AIR | WEATHER
POLLUTANTS = ("PM2.5", "PM10", "SO2", "NO2", "CO", "O3")

MOLAR_VOLUME = 24.45  # litres at 25 °C and one atmosphere
SCALES = {"°F": (5 / 9, -160 / 9), "K": (1.0, -273.15)}  # the factor and offset that give °C


@lru_cache(maxsize=1 << 16)
def plain(name: object) -> str:
    """A name without case, spaces or punctuation, so that `PM₂.₅`, `pm25` and `PM2_5` are one. `PM1.0` is `pm1`."""
    text = re.sub(r"(?<=\d)[._,]0(?!\d)", "", unicodedata.normalize("NFKC", str(name)).casefold())
    return re.sub(r"[\W_]", "", text).replace("μ", "u")


def spellings(listed: str) -> list[str]:
    """A list in the vocabulary, as plain names."""
    return [plain(each) for each in listed.split(",") if each]


NAMES = {key: name for name in VARIABLES for key in spellings(f"{name},{VOCABULARY['variables'].get(name, '')}")}
UNITS = {key: unit for unit, (*_, others) in VOCABULARY["units"].items() for key in [plain(unit), *spellings(others)]}


def variable_named(text: object) -> str | None:
    """The variable that a column's name means, if any."""
    return NAMES.get(plain(text))


def unit_named(text: str) -> str:
    """A unit in its usual spelling, without a remark in brackets. One that isn't known stays as it is."""
    return UNITS.get(plain(re.sub(r"(?<=.)\(.*", "", text.strip())), text)


def unit_factor(name: str, unit: str) -> float:
    """What to multiply a value in `unit` by, to get it in the variable's own unit."""
    variable = VARIABLES[name]
    known = (VOCABULARY["units"].get(unit_named(each), (each, 1)) for each in (unit, variable.unit))
    (have, size), (want, own_size) = ((base, float(multiple)) for base, multiple, *_ in known)
    if have == "ppb" and variable.molar_mass:
        have, size = "µg/m³", size * variable.molar_mass / MOLAR_VOLUME
    if have != want:
        raise StudyError(f"{name} can't be converted from {unit!r} to {variable.unit or 'a plain number'}")
    return size / own_size


def conversion(name: str, unit: str) -> tuple[float, float]:
    """The factor, and then the offset, that take a value in `unit` to the variable's own unit."""
    if VARIABLES[name].unit == "°C" and unit_named(unit) in SCALES:
        return SCALES[unit_named(unit)]
    return unit_factor(name, unit), 0.0


def label(name: str, unit: bool = True) -> str:
    """A variable as it should be printed, such as `PM₂.₅ (µg/m³)`."""
    variable = VARIABLES[name]
    return f"{variable.label} ({variable.unit})" if unit and variable.unit else variable.label
