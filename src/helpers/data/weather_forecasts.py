"""The study-file key `weather_forecasts`, and the tables of forecasts that it can name."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import charset_normalizer
import numpy as np
import pandas as pd
import xarray as xr
from pandas.errors import ParserError
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from helpers.data.cells import parse_numbers, parse_times
from helpers.data.files import Source, find
from helpers.data.open_meteo import OpenMeteo, Zone, download, local
from helpers.data.outlook import Outlook
from helpers.data.project import StudyError
from helpers.data.record import names
from helpers.data.variables import UNITS, WEATHER, plain, unit_factor, variable_named

# Patterns for `plain` headings. The first that fits any column is used.
ISSUED = (
    "issued?|起报时间|发布时间",
    "init|initiali[sz]ation|initial|(model)?run|base|(forecast)?ref(erence)?|created",
)
VALID = ("valid|target|预报时间", "|时间|日期", "forecast")
TIME_WORDS = "(date|time|stamp|hour|at|for|on|utc|gmt|local)*"
SITE = r"(site|station|city|location)(name|id)?|站点|城市"
ALIASES = {
    "temperature": "t2m|airtemp(erature)?|气温|温度",
    "temperature_max": "t(emp)?max|maxtemp(erature)?",
    "temperature_min": "t(emp)?min|mintemp(erature)?",
    "dew_point": "d2m|dewpointtemperature|露点",
    "humidity": "(相对)?湿度",
    "pressure": "sp|surfacepressure|气压",
    "rain": "tp|precip|prcp|rainfall|precipitationsum|降水量?",
    "wind_speed": "wspd|风速",
    "wind_direction": "wdir|winddir|风向",
    "wind_east": "u10m?",
    "wind_north": "v10m?",
}
OTHER_UNITS: dict[str, dict[str, tuple[float, float]]] = {  # our unit: {spellings: (scale, shift)}
    "°C": {"c|celsius": (1, 0), "k|kelvin": (1, -273.15), "(deg)?f|fahrenheit": (5 / 9, -160 / 9)},
    "m/s": {"mps|ms1": (1, 0), "kph": (1 / 3.6, 0), "mph": (0.44704, 0), "kn|kts?|knots?": (1852 / 3600, 0)},
    "mm": {"mm|kgm2": (1, 0), "cm": (10, 0), "m": (1000, 0), "in|inch(es)?": (25.4, 0)},
    "hPa": {"mb": (1, 0), "inhg": (33.8639, 0), "mmhg": (1.33322, 0)},
    "%": {"pct|percent": (1, 0)},
}
OFFSET = r"(?i)\d\s*(?:Z|UTC)$|:\d\d(?:\.\d+)?\s*([+-])(\d\d):?(\d\d)$"
KEY = ["issued", "time", "site"]


class WeatherForecasts(BaseModel):
    """The keys under `weather_forecasts`, as docs/weather-forecasts.md describes them."""

    model_config = ConfigDict(extra="forbid")

    files: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    timezone: Zone | None = None
    delay_hours: float = Field(default=0, ge=0, le=240)
    day_first: bool | None = None
    open_meteo: OpenMeteo | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.files) == bool(self.open_meteo):
            raise ValueError("give either `files` or `open_meteo`")
        if self.open_meteo and (self.timezone or self.delay_hours or self.day_first is not None):
            raise ValueError("beside `open_meteo`, `timezone`, `delay_hours` and `day_first` have no effect")
        return self


def _time_columns(header: Sequence[str]) -> list[list[str]]:
    """The columns of the issue time and of the valid time, date first; or fewer lists if the header lacks one."""
    found = [
        sorted((h for h in header if plain(h) and re.fullmatch(f"({stem}){TIME_WORDS}", plain(h))), key=_is_no_date)
        for stem in (*ISSUED, *VALID)
    ]
    issued, valid = [each for each in found[:2] if each], [each for each in found[2:] if each]
    if not issued and found[2]:  # beside `valid_time`, a GRIB file's `time` is its issue
        issued = valid[1:]
    return issued[:1] + valid[:1]


def _is_no_date(heading: str) -> bool:
    return not re.search("date|日期", plain(heading))


def _cells(source: Source) -> pd.DataFrame:
    """A table's text, from below any title. A row of units moves into the headings."""
    matches = charset_normalizer.from_bytes(
        source.read(), cp_isolation=["utf_8", "gb18030", "utf_16", "cp1252"], threshold=1
    )
    lines = io.StringIO(str(min(matches, key=lambda match: match.encoding != "utf_8", default="")), newline=None)
    for _, line in zip(range(40), lines):
        separator = max(",;\t|", key=line.count)
        header = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        if len(_time_columns(header)) == 2:
            break
    else:
        raise StudyError("no header names an issue time and a valid time: call the columns `issued` and `time`")
    rows = io.StringIO(separator * (len(header) + 9) + "\n" + lines.read())  # a wide first row lets others be ragged
    cells = pd.read_csv(rows, sep=separator, header=None, dtype=str, na_filter=False, skipinitialspace=True)
    if (cells.iloc[:, len(header) :] != "").any(axis=None):
        raise StudyError("its rows have more cells than the header")
    cells = cells.iloc[:, : len(header)][(cells != "").any(axis=1)]
    if len(cells) and not any(re.match(r"-?\d", cell) for cell in cells.iloc[0]):
        header = [f"{name} {unit}".strip() if _meaning(name) else name for name, unit in zip(header, cells.iloc[0])]
        cells = cells.iloc[1:]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise StudyError(f"two columns are called {twice[0]!r}")
    cells.columns, cells.attrs["separator"] = pd.Index(header), separator
    return cells


def _meaning(heading: str) -> tuple[str, float, float] | None:
    """The weather variable in a heading such as `Temp (°F)` or `wind_speed_10m_kmh`, with its scale and shift."""
    text = re.sub(r"(?<!^[tduv])(2|10)m", "", plain(heading), count=1)
    bracketed = plain(match[1]) if (match := re.search(r"[(\[（](.*)[)\]）]$", heading)) else None
    for cut in range(len(text), 0, -1):
        name, unit = text[:cut], text[cut:]
        name = next((v for v, alias in ALIASES.items() if re.fullmatch(alias, name)), variable_named(name) or "")
        if name in WEATHER:
            for spellings, (scale, shift) in OTHER_UNITS.get(WEATHER[name].unit, {}).items():
                if re.fullmatch(spellings, unit):
                    return name, scale, shift
            if unit in ("", bracketed, *UNITS):
                return name, unit_factor(name, unit or WEATHER[name].unit), 0
    return None


def _times(cells: pd.DataFrame, settings: WeatherForecasts, valid: bool) -> tuple[np.ndarray, bool]:
    """The times in these columns on the record's clock, and whether they are days."""
    texts = cells.iloc[:, 0].str.cat(cells.iloc[:, 1:], sep=" ") if cells.shape[1] > 1 else cells.iloc[:, 0]
    position, distinct = pd.factorize(texts)
    texts = pd.Series(distinct).str.strip()
    times = pd.DatetimeIndex(parse_times([texts.to_numpy()], settings.day_first))
    clock = texts.str.contains(r":|[T ]0?0Z?$|\d{10}").any()
    if (times == times.normalize()).all() and (not clock or (valid and len(times) > 1)):
        return times.to_numpy()[position], True
    if valid and len(between := times[times != times.floor("h")]):
        raise StudyError(f"the valid time {between[0]} is not on the hour")
    zoned = np.array([bool(re.search(OFFSET, text)) for text in texts]) | bool(re.search("(?i)utc|gmt", str([*cells])))
    if zoned.any():
        if not settings.timezone:
            raise StudyError("its times are in UTC or carry an offset: put the record's `timezone` beside `files`")
        sign, hours, minutes = (part for _, part in texts.str.extract(OFFSET).fillna("0").items())
        ahead = pd.to_timedelta((hours.astype(int) * 60 + minutes.astype(int)) * np.where(sign == "-", -1, 1), "min")
        shown, before = (local(times - ahead.to_numpy() - np.timedelta64(h, "h"), settings.timezone) for h in (0, 1))
        times = times.where(~zoned, shown.where(shown != before))  # an hour that the clock repeats counts once
    return times.to_numpy()[position], False


def _read(source: Source, settings: WeatherForecasts, sites: list[str]) -> tuple[pd.DataFrame, bool]:
    """A file as a tidy table in our units, with an empty site for all sites; and whether it is daily."""
    cells = _cells(source)
    if cells.empty:
        raise StudyError("it has no rows")
    issue_columns, valid_columns = _time_columns(list(cells.columns))
    issued, dated = _times(cells[issue_columns], settings, valid=False)
    time, daily = _times(cells[valid_columns], settings, valid=True)
    if (time < issued).any() and (time <= issued).all() and not daily:
        raise StudyError(f"no {valid_columns[0]!r} comes after its {issue_columns[0]!r}: are the two swapped?")
    table = pd.DataFrame({"issued": issued + pd.Timedelta(hours=23 * dated + settings.delay_hours), "time": time})
    table["site"] = stem if (stem := Path(source.name).stem) in sites else ""
    spelt = {site.casefold(): site for site in sites} | {site: site for site in sites}
    if given := [cells[name].str.strip() for name in cells if re.fullmatch(SITE, plain(name))]:
        column = max(given, key=lambda each: each.str.casefold().isin(spelt).sum())
        table["site"] = column.map({t: spelt.get(t, spelt.get(t.casefold(), t)) for t in column.unique()}).to_numpy()
    for heading in cells.columns:
        if meaning := _meaning(heading):
            name, scale, shift = meaning
            if name in table:
                raise StudyError(f"{heading!r} is a second column of {name}: remove one")
            position, texts = pd.factorize(cells[heading].str.strip())
            value = parse_numbers(list(texts), name, cells.attrs["separator"])[position] * scale + shift
            possible = (value >= WEATHER[name].low) & (value <= WEATHER[name].high)
            if possible.sum() < np.isfinite(value).sum() / 2:
                raise StudyError(f"most of {heading!r} is impossible in {WEATHER[name].unit}: put its unit in brackets")
            table[name] = np.where(possible, value, np.nan)
    if table.drop(columns=KEY).isna().all(axis=None):
        raise StudyError("it has no values of temperature, dew_point, humidity, pressure, rain or wind")
    return table.assign(time=table["time"].dt.floor("h"), file=source.name), daily


def _from_files(settings: WeatherForecasts, folder: Path, record: xr.DataArray) -> Outlook:
    tables, steps, sites = [], {}, names(record, "site")
    for source in dict.fromkeys(source for pattern in settings.files for source in find(pattern, folder)):
        try:
            table, daily = _read(source, settings, sites)
        except (StudyError, OSError, zipfile.BadZipFile, csv.Error, ParserError) as error:
            raise StudyError(f"{source.path / source.member}: {error}") from error
        tables.append(table)
        steps[daily] = source.name
    if len(steps) > 1:
        raise StudyError(f"{steps[True]} forecasts days and {steps[False]} hours: a study needs one kind")
    table, (first, last) = pd.concat(tables, ignore_index=True), record.indexes["time"][[0, -1]]
    if not ((table["time"] >= first) & (table["issued"] < last + pd.Timedelta(days=1))).any():
        raise StudyError(f"{', '.join(settings.files)}: no forecast falls in the record, {first} to {last}")
    if (named := table["site"] != "").any():
        everywhere = table[~named].drop(columns="site").merge(pd.Series(sites, name="site"), how="cross")
        table = pd.concat([table[named], everywhere], ignore_index=True)
        others, absent = table[~table["site"].isin(sites)], sorted(set(sites) - set(table["site"].unique()))
        if absent and len(others):
            file, site = others[["file", "site"]].iloc[0]
            raise StudyError(f"{file} has forecasts for {site!r} but none for {absent[0]!r}: use the study's names")
    groups = table.drop(columns="file").groupby(KEY)
    merged = groups.max()
    if len(clash := merged.index[(merged - groups.min() > 1e-6).any(axis=1)]):
        files = ", ".join(table["file"][(table[KEY] == clash[0]).all(axis=1)].unique())
        issued, time, site = clash[0]
        raise StudyError(f"{files}: the forecast issued {issued} for {time} has two values at {site or 'every site'}")
    merged = merged.reset_index().dropna(axis=1, how="all")
    return Outlook.from_table(merged if named.any() else merged.drop(columns="site"), sites, True in steps)


def load_outlook(
    settings: WeatherForecasts, folder: Path, record: xr.DataArray, start: pd.Timestamp, keep: Path
) -> Outlook:
    """The forecasts that a study in `folder` names. Open-Meteo's are fetched from `start` on, and kept in `keep`."""
    if settings.open_meteo:
        return download(settings.open_meteo, record, start, keep)
    return _from_files(settings, folder, record)
