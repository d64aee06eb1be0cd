"""The weather forecasts that a study names, and how their tables are read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.blocks import blocks_of
from helpers.data.cells import day_comes_first
from helpers.data.clock import DAY, HOUR, local, parsed, stamps_in, standard_offset, zone_of
from helpers.data.columns import Plan
from helpers.data.files import Source, find, naming
from helpers.data.layouts import Layout, zone_named
from helpers.data.open_meteo import download
from helpers.data.outlook import Outlook
from helpers.data.project import StudyError
from helpers.data.reader import checked_plan, decimal_of
from helpers.data.record import names
from helpers.data.settings import Settings, WeatherForecasts
from helpers.data.sheets import HEAD, read_sheets
from helpers.data.sites import site_key, sites_of
from helpers.data.tables import Table
from helpers.data.values import IMPOSSIBLE, WrongUnit, read_values
from helpers.data.variables import WEATHER, plain, unit_named

# Patterns for `plain` headings. The first that fits any column is used.
ISSUED = (
    "issued?|起报时间|发布时间",
    "init|initiali[sz]ation|initial|(model)?run|base|(forecast)?ref(erence)?|created",
)
VALID = ("valid|target|预报时间", "|时间|日期", "forecast")
TIME_WORDS = "(date|time|stamp|hour|at|for|on|utc|gmt|local)*"
GRIB_NAMES = {"sp": "pressure", "tp": "rain"}  # among measurements, these could be sites
KEY = ["issued", "time", "site"]
NO_WEATHER = "it has no values of temperature, dew_point, humidity, pressure, rain or wind"


def _time_columns(header: list[str]) -> list[list[int]]:
    """The columns of the issue time and of the valid time, date first; or fewer lists if the header lacks one."""
    keys = list(map(plain, header))
    order = sorted(range(len(keys)), key=lambda at: not re.search("date|日期", keys[at]))
    found = [
        [at for at in order if keys[at] and re.fullmatch(f"({stem}){TIME_WORDS}", keys[at])][:2]
        for stem in (*ISSUED, *VALID)
    ]
    issued, valid = [each for each in found[:2] if each], [each for each in found[2:] if each]
    if not issued and found[2]:  # beside `valid_time`, a GRIB file's `time` is its issue
        issued = valid[1:]
    return issued[:1] + valid[:1]


def _tables(source: Source, study: Settings) -> Iterator[tuple[Table, list[list[int]]]]:
    """Each sheet's table of forecasts, with its columns of issue time and of valid time."""
    flags = {key: [flag for own in study.layouts for flag in getattr(own, key)] for key in ("valid", "invalid")}
    layout = Layout.model_validate({"aliases": GRIB_NAMES, **flags})
    for sheet in read_sheets(source, study.encoding):
        for number in range(min(HEAD, len(sheet.cells))):
            if len(times := _time_columns(header := sheet.row(number))) == 2:
                rows = np.arange(number + 1, len(sheet.cells))
                yield Table(sheet, layout, header, [], rows, sheet.widths[number]), times
                break


def _times(
    table: Table, columns: list[int], day_first: bool | None, timezone: str | None, valid: bool
) -> tuple[pd.DatetimeIndex, bool]:
    """The times in these columns on the record's clock, and whether they are days."""
    seconds, hour, offset = parsed(stamps_in(table, columns), day_first)
    times = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    if len(wrong := times[(times.year < 1970) | (times.year > 2200)]):
        raise StudyError(f"the year of {wrong[0]} is mistyped")
    if not (seconds % DAY).any() and ((hour < 0).all() or (valid and times.nunique() > 1)):
        return times, True
    if valid and len(between := times[seconds % HOUR > 0]):
        raise StudyError(f"the valid time {between[0]} is not on the hour")
    if zone := zone_of(table, columns):
        offset = np.nan_to_num(offset, nan=standard_offset(zone, 0))
    if (zoned := ~np.isnan(offset)).any():
        if not timezone:
            raise StudyError("its times are in UTC or carry an offset: put the record's `timezone` beside `files`")
        utc = times - pd.to_timedelta(np.nan_to_num(offset), "s")
        shown, before = (local(utc - pd.Timedelta(hours=back), zone_named(timezone)) for back in (0, 1))
        times = times.where(~zoned, shown.where(shown != before))  # an hour that the clock repeats counts once
    return times, False


def _sites(table: Table, plan: Plan, study: Settings, sites: list[str]) -> np.ndarray | str:
    """Each row's site as the study spells it, from the column that has most of its sites. An empty one is all."""
    spelt = {site_key(site): site for site in sites} | {site: site for site in sites}
    choices = []
    for columns in [[at] for at in table.having("site") if plan.site] or [[]]:
        written, codes = sites_of(table, replace(plan, site=columns), study.rename_sites)
        choices.append(([spelt.get(name, spelt.get(site_key(name), name)) for name in written], codes))
    found, codes = max(choices, key=lambda choice: len(set(choice[0]) & set(sites)))
    return np.array(found, object)[codes] if plan.site else found[0] * (found[0] in sites)


def _weather(table: Table, plan: Plan, daily: bool, decimal: str | None) -> dict[str, np.ndarray]:
    """Each variable's values in our units, a row each."""
    weather: dict[str, np.ndarray] = {}
    for block in (block for block in blocks_of(table, plan, daily) if block.variable in WEATHER):
        if block.twin or len(block.at) > 1:
            raise StudyError(f"two columns give {block.variable}: remove the second column")
        unit = WEATHER[block.variable].unit if block.unit is None else block.unit
        try:
            value, fault = read_values(table, block, unit_named(unit), block.unit is not None, decimal, [])
            if (fault == IMPOSSIBLE).sum() > np.isfinite(value).sum():
                raise WrongUnit(f"most of {block.heading!r} is impossible in {unit}")
        except WrongUnit as error:
            raise StudyError(f"{error}: put its unit in brackets after its name") from None
        weather.setdefault(block.variable, np.full(len(table.rows), np.nan))[block.rows] = value[:, 0]
    if all(np.isnan(values).all() for values in weather.values()):
        raise StudyError(NO_WEATHER)
    return weather


def _read(
    table: Table, columns: list[list[int]], asked: WeatherForecasts, study: Settings, sites: list[str]
) -> tuple[pd.DataFrame, bool]:
    """A table as tidy rows, and whether it is daily."""
    issue, valid = columns
    if not (plan := checked_plan(table, valid + issue, "")):
        raise StudyError(NO_WEATHER if len(table.rows) else "it has no rows")
    if (day_first := asked.day_first) is None:
        day_first = day_comes_first([text for each in columns for text in stamps_in(table, each)[1]], study.day_first)
    issued, dated = _times(table, issue, day_first, asked.timezone, valid=False)
    time, daily = _times(table, valid, day_first, asked.timezone, valid=True)
    if (time < issued).any() and (time <= issued).all() and not daily:
        late, early = table.header[valid[0]], table.header[issue[0]]
        raise StudyError(f"no {late!r} comes after its {early!r}: are the two swapped?")
    rows = {"issued": issued + pd.Timedelta(hours=23 * dated + asked.delay_hours), "time": time.floor("h")}
    weather = _weather(table, plan, daily, study.decimal or decimal_of(table, plan))
    site = _sites(table, plan, study, sites)
    return pd.DataFrame({**rows, "site": site, **weather, "file": table.sheet.source.name}), daily


def _from_files(settings: WeatherForecasts, folder: Path, record: xr.DataArray, study: Settings) -> Outlook:
    tables, sites = [], names(record, "site")
    steps: dict[bool, str] = {}  # a file of days, and one of hours
    for source in dict.fromkeys(source for pattern in settings.files for source in find(pattern, folder)):
        with naming(source):
            if not (found := [_read(*each, settings, study, sites) for each in _tables(source, study)]):
                raise StudyError("no header names an issue time and a valid time: call the columns `issued` and `time`")
        tables += [table for table, _ in found]
        steps |= {daily: source.name for _, daily in found}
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
            raise StudyError(f"{file} has forecasts for {site!r} but none for {absent[0]!r}: use `rename_sites`")
    groups = table.drop(columns="file").groupby(KEY)
    merged = groups.max()
    if len(clash := merged.index[(merged - groups.min() > 1e-6).any(axis=1)]):
        files = ", ".join(table["file"][(table[KEY] == clash[0]).all(axis=1)].unique())
        issued, time, site = clash[0]
        raise StudyError(f"{files}: the forecast issued {issued} for {time} has two values at {site or 'every site'}")
    merged = merged.reset_index().dropna(axis=1, how="all")
    return Outlook.from_table(merged if named.any() else merged.drop(columns="site"), sites, True in steps)


def load_outlook(
    settings: WeatherForecasts,
    folder: Path,
    record: xr.DataArray,
    start: pd.Timestamp,
    keep: Path,
    study: Settings | None = None,
) -> Outlook:
    """The forecasts that a study in `folder` names. Open-Meteo's are fetched from `start` on, and kept in `keep`."""
    if settings.open_meteo:
        return download(settings.open_meteo, record, start, keep)
    return _from_files(settings, folder, record, study or Settings())
