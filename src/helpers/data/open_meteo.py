"""Weather forecasts from Open-Meteo: earlier runs to learn from, and the live one for the newest origin."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from time import sleep

import numpy as np
import pandas as pd
import requests
import xarray as xr
from pydantic import HttpUrl

from helpers.data.clock import local
from helpers.data.layouts import zone_named
from helpers.data.outlook import Outlook
from helpers.data.progress import progress
from helpers.data.project import StudyError
from helpers.data.record import STEPS, names
from helpers.data.settings import OpenMeteo
from helpers.data.variables import WEATHER
from helpers.data.writing import write_text

CREDIT = "Weather data by Open-Meteo.com (CC BY 4.0)"
NAMES = {
    "temperature": "temperature_2m",
    "dew_point": "dew_point_2m",
    "pressure": "surface_pressure",
    "rain": "precipitation",
    "wind_speed": "wind_speed_10m",
    "wind_direction": "wind_direction_10m",
}
AGES = range(1, 8)  # the N of `_previous_dayN`
HOUR, DAY = STEPS["hour"], STEPS["day"]
FORTNIGHT = 14 * DAY  # a shorter request costs as much quota
LIVE_WITHIN = {"hour": 6 * HOUR, "day": DAY}  # a later forecast would flatter the track record
GRID = 0.25  # degrees, as in the global models
POINTS_A_REQUEST = 20


def _ask(url: HttpUrl, query: dict[str, str]) -> requests.Response:
    """A successful reply. No message shows the query, which may hold a key."""
    for tries_left in (2, 1, 0):
        try:
            reply = requests.get(str(url), query, timeout=(10, 120))
        except requests.RequestException as error:
            fault = f"can't be reached ({type(error).__name__})"
            break
        if reply.ok:
            return reply
        try:
            reason = str(reply.json()["reason"])
        except (ValueError, KeyError, TypeError):
            reason = reply.reason
        fault = f"answered {reply.status_code}: {reason.rstrip('.')}"
        if reply.status_code != 429 or reason.startswith(("Hourly", "Daily")) or not tries_left:
            break
        sleep(61)
    raise StudyError(f"Open-Meteo at {url.host} {fault}. What was fetched is kept, and the next run carries on")


def _checked(reply: requests.Response, units: dict[str, str], count: int) -> list[dict]:
    """The `hourly` block of each of `count` locations. A variable that the model lacks has no unit, and only nulls."""
    try:
        blocks = content if isinstance(content := reply.json(), list) else [content]
        if len(blocks) != count or any(block["utc_offset_seconds"] for block in blocks):
            raise ValueError("other locations or another clock")
        for block in blocks:
            given = pd.DataFrame(block["hourly"]).set_index("time")[list(units)].astype(float).dropna(axis=1, how="all")
            if wrong := [name for name in given if block["hourly_units"][name] != units[name]]:
                raise ValueError(f"{wrong[0]} is in {block['hourly_units'][wrong[0]]}")
    except (ValueError, KeyError, TypeError) as error:
        raise StudyError(f"Open-Meteo's reply is not what was asked for ({type(error).__name__}: {error})") from None
    return [block["hourly"] for block in blocks]


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").tz_localize(None)


def _fetch(
    settings: OpenMeteo, points: np.ndarray, keep: Path, first: pd.Timestamp | None, since: pd.Timestamp
) -> list[pd.DataFrame]:
    """Rows in UTC for the archive's fortnight from `first`, or for the live forecast.

    A point is asked for only if no reply was kept after `since`.
    """
    url, suffixes, period = settings.forecast_url, {0: ""}, {"forecast_days": "10"}
    if first is not None:
        url, suffixes = settings.archive_url, {age: f"_previous_day{age}" for age in AGES}
        last = min(first + FORTNIGHT - DAY, _now() + 8 * DAY)
        period = {"start_date": f"{first:%Y-%m-%d}", "end_date": f"{last:%Y-%m-%d}"}
    units = {theirs + suffix: WEATHER[ours].unit for suffix in suffixes.values() for ours, theirs in NAMES.items()}
    query = {"hourly": ",".join(units), "timezone": "GMT", "wind_speed_unit": "ms", "timeformat": "unixtime"}
    query |= {"models": settings.model} if settings.model else {}
    folder = keep / hashlib.sha256(f"{url} {query}".encode()).hexdigest()[:12]
    paths = [folder / f"{period.get('start_date', 'live')}_{north:g}_{east:g}.json" for north, east in points]
    kept = {place: json.loads(path.read_bytes()) for place, path in enumerate(paths) if path.exists()}
    wanted = [place for place in range(len(paths)) if place not in kept or pd.Timestamp(kept[place]["asked"]) < since]
    query |= period | ({"apikey": os.environ["OPEN_METEO_API_KEY"]} if settings.send_key else {})
    for begin in range(0, len(wanted), POINTS_A_REQUEST):
        batch = wanted[begin : begin + POINTS_A_REQUEST]
        where = {axis: ",".join(map(str, points[batch, i])) for i, axis in enumerate(("latitude", "longitude"))}
        for place, hourly in zip(batch, _checked(_ask(url, query | where), units, len(batch))):
            kept[place] = {"asked": str(_now()), "hourly": hourly}
            write_text(paths[place], json.dumps(kept[place]))
    tables = []
    for place, reply in kept.items():
        valid = pd.to_datetime(reply["hourly"]["time"], unit="s")
        for age, suffix in suffixes.items():
            weather = {ours: np.array(reply["hourly"][theirs + suffix], float) for ours, theirs in NAMES.items()}
            issued = _published(valid, age) if age else pd.Timestamp(reply["asked"])
            tables.append(pd.DataFrame({"issued": issued, "time": valid, "site": str(place), **weather}))
    return tables


def _published(valid: pd.DatetimeIndex, age: int) -> pd.DatetimeIndex:
    """When a `_previous_dayN` value was out at the latest, in UTC.

    The server stores the newest run that started N days or more before a model step. An hour is interpolated from
    steps up to 11 hours later, global runs start every 6 hours, and the slowest take about 8 to be published.
    """
    return (valid + 11 * HOUR - age * DAY).floor("6h") + 8 * HOUR


def _points(record: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Latitude and longitude of the grid points nearest to the sites, and each site's point."""
    position = np.column_stack([record["latitude"], record["longitude"]])
    if absent := [site for site, known in zip(names(record, "site"), np.isfinite(position).all(1)) if not known]:
        raise StudyError(f"`open_meteo` needs `coordinates` for {', '.join(absent)}")
    points, places = np.unique(np.round(position / GRID) * GRID, axis=0, return_inverse=True)
    return points, places.ravel()


def download(settings: OpenMeteo, record: xr.DataArray, start: pd.Timestamp, keep: Path) -> Outlook:
    """The forecasts for the record's sites that were out between `start` and its end."""
    (points, places), zone, now = _points(record), zone_named(settings.timezone), _now()
    newest = record.indexes["time"][-1]
    end = newest + STEPS[record.step] - HOUR
    end_utc = end.tz_localize(zone, ambiguous=False, nonexistent="shift_forward").tz_convert(None)
    known = min(end_utc, now)
    if settings.send_key and not os.environ.get("OPEN_METEO_API_KEY"):
        raise StudyError("`send_key` needs the key in the environment variable OPEN_METEO_API_KEY")
    if known < (opens := pd.Timestamp(settings.archive_from)):
        raise StudyError(f"the record ends on {end:%Y-%m-%d}, before Open-Meteo's `archive_from` of {opens:%Y-%m-%d}")
    fortnights = pd.date_range(opens, known + 7 * DAY, freq=FORTNIGHT)
    tables = []
    for first in progress(fortnights[fortnights + FORTNIGHT > min(start, known) - DAY], "Fetching weather forecasts"):
        tables += _fetch(settings, points, keep, first, since=min(known, first + FORTNIGHT + DAY))
    table = pd.concat(tables).loc[lambda rows: rows["issued"] <= known]
    table = table.assign(issued=local(pd.DatetimeIndex(table["issued"]), zone))
    if end_utc > now - LIVE_WITHIN[record.step]:
        # Only the newest origin sees the live forecast, and only for hours that were still to come when it was asked.
        live = pd.concat(_fetch(settings, points, keep, None, now - HOUR)).loc[lambda r: r["time"] > r["issued"]]
        superseded = (table["issued"] >= newest) & (table["time"] >= live["time"].min())
        table = pd.concat([table[~superseded], live.assign(issued=newest)])
    table = table.assign(time=local(pd.DatetimeIndex(table["time"]), zone).floor("h"))
    table = table.drop_duplicates(["issued", "time", "site"]).dropna(axis=1, how="all")  # a clock set back repeats
    if table.columns.intersection(list(NAMES)).empty:
        raise StudyError(f"Open-Meteo has no forecasts for these sites from {start:%Y-%m-%d}: try another `model`")
    return replace(Outlook.from_table(table, list(map(str, range(len(points)))), daily=False), places=places)
