"""Which hour or day a value belongs to: steps, hour-ending stamps, time zones and clock changes."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.data.cells import day_comes_first, join_time, parse_stamp
from helpers.data.columns import Plan
from helpers.data.layouts import zone_named
from helpers.data.project import StudyError
from helpers.data.settings import Settings
from helpers.data.tables import Table

HOUR, DAY = 3600, 86400
NEARLY_A_DAY = 20 * HOUR
FEWEST_STAMPS = 8  # from which a series shows its own step


@dataclass
class Clock:
    """A table's times, a row each, in seconds since 1970 as they are written."""

    seconds: np.ndarray
    hour: np.ndarray  # as written; −1 for a bare date
    offset: np.ndarray | dt.tzinfo | None  # seconds ahead of UTC, or the zone, if the file says
    lasts: np.ndarray | None  # if the table also gives each period's end
    ending: bool  # whether a stamp marks the end of its period
    step: int  # the usual time between two stamps


def usual_gap(seconds: np.ndarray) -> int:
    """The median time between neighbouring stamps."""
    gaps = np.diff(np.sort(seconds, axis=None))
    gaps = np.sort(gaps[gaps > 0])
    gap = int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0
    return HOUR if NEARLY_A_DAY <= gap <= 23 * HOUR else gap  # such as a day's first hour and its last


def stamps_in(table: Table, columns: list[int]) -> tuple[np.ndarray, list[str]]:
    """Which time each row has in these columns, and the times as text."""
    codes, rows = table.combinations(columns)
    return codes, [join_time(*row) for row in rows]


def parsed(texts: tuple[np.ndarray, list[str]], day_first: bool | None) -> tuple[np.ndarray, ...]:
    """Each row's seconds, hour and offset, as in a `Stamp`."""
    stamps = np.array([tuple(parse_stamp(text, day_first)) for text in texts[1]])[texts[0]]
    seconds = stamps[:, 0].astype(np.int64)
    if not 0 < usual_gap(seconds) < 300:  # a spreadsheet's times drift by some seconds
        seconds = (seconds + 30) // 60 * 60
    return seconds, stamps[:, 1].astype(int), stamps[:, 2]


def zone_of(table: Table, columns: list[int]) -> dt.tzinfo | None:
    """The zone that the time's heading, the title or the layout gives."""
    headings = " ".join(table.header[at] for at in columns)
    if found := re.search(r"(UTC|GMT|utc|Utc|gmt)( ?[+-] ?\d\d?(:?\d\d)?)?", headings.replace("−", "-")):
        try:
            return zone_named(found[0])
        except ValueError as error:
            raise StudyError(f"in the heading {headings!r}, {error}") from None
    for labels, below in zip(table.above, table.above[1:]):
        if re.fullmatch(r"-?\d{1,5}", offset := dict(zip(labels, below)).get("utc_offset_seconds", "")):
            return dt.timezone(dt.timedelta(seconds=int(offset)))
    return zone_named(table.layout.timezone) if table.layout.timezone else None


def _lasts(table: Table, seconds: np.ndarray, day_first: bool | None) -> np.ndarray | None:
    if not table.sheet.cells[table.rows, table.ends[0]].all():
        return None
    lasts = parsed(stamps_in(table, table.ends), day_first)[0] - seconds
    if 1.5 * HOUR < (usual := np.median(lasts)) < NEARLY_A_DAY or usual > 2 * DAY:
        raise StudyError(f"its values are means over {usual / HOUR:g} hours: download hourly or daily ones")
    return np.where(lasts > 0, lasts, usual).astype(int) if usual > 0 else None


def local(utc: pd.DatetimeIndex, zone: dt.tzinfo) -> pd.DatetimeIndex:
    """Times in UTC as a clock in `zone` shows them."""
    return utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)


def _local_days(seconds: np.ndarray, zone: str | None) -> np.ndarray:
    """Daily stamps late in the day in UTC, which are the next day's midnights further east."""
    if not zone:
        raise StudyError("its days start late in the day in UTC: give the local clock, as in `timezone: UTC+8`")
    return local(pd.to_datetime(seconds, unit="s"), zone_named(zone)).as_unit("s").to_numpy().astype(np.int64)


def read_clocks(tables: Sequence[tuple[Table, Plan]], settings: Settings) -> list[Clock]:
    """The times of tables that share a header. What one of them settles, such as the day's place, holds for all."""
    layout, written = tables[0][0].layout, [stamps_in(table, plan.time) for table, plan in tables]
    day_first = settings.day_first
    if day_first is None:
        with tables[0][0].blamed():
            day_first = day_comes_first({text for _, texts in written for text in texts}, layout.day_first)
    times = []
    for (table, _), texts in zip(tables, written):
        with table.blamed():
            times.append(parsed(texts, day_first))
    columns = {value.hour for value in tables[0][1].values if value.hour is not None}
    hours = columns or set(np.unique(np.concatenate([hour for _, hour, _ in times]).clip(0)))
    everything = np.concatenate([seconds for seconds, _, _ in times])
    step = HOUR if columns else usual_gap(everything) or (HOUR if everything[0] % DAY else DAY)
    clocks = []
    for (table, plan), (seconds, hour, offset) in zip(tables, times):
        said = any(re.search(r"(?i)hour[ -]ending", text) for row in [*table.above, table.header] for text in row[:8])
        at_end = plan.time[0] in table.ends
        ending = said or at_end or ({1, 24} <= hours and 0 not in hours)
        ending = (stamps == "end") if (stamps := settings.stamps or layout.stamps) else ending
        own = 0 if columns or len(seconds) < FEWEST_STAMPS else usual_gap(seconds)
        with table.blamed():
            lasts = _lasts(table, seconds, day_first) if table.ends and not at_end and len(plan.time) == 1 else None
            zone = zone_of(table, plan.time) if np.isnan(offset).all() else np.nan_to_num(offset, nan=np.nanmin(offset))
            if own >= 28 * DAY and len(np.unique(seconds)) >= FEWEST_STAMPS:
                raise StudyError("its values are a month or more apart: download hourly or daily ones")
            if own >= NEARLY_A_DAY and lasts is None and (offset == 0).all() and (seconds % DAY > DAY / 2).all():
                seconds = _local_days(seconds, settings.timezone)
        clocks.append(Clock(seconds, hour, zone, lasts, ending and lasts is None, own or step))
    return clocks


def spans(clock: Clock, rows: np.ndarray, series: np.ndarray, present: np.ndarray) -> np.ndarray:
    """How many seconds each of these rows covers: to its period's end, or else the usual gap in its series."""
    if clock.lasts is not None:
        return clock.lasts[rows]
    result, order = np.full(len(rows), clock.step), np.argsort(series, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
        if len(seconds := clock.seconds[rows[own[present[own]]]]) >= FEWEST_STAMPS:
            result[own] = usual_gap(seconds) or clock.step
    return result


def days(clock: Clock, rows: np.ndarray) -> np.ndarray:
    """The midnight at which each row's day starts. A day is never moved to another zone."""
    ended = (clock.hour[rows] == 24) | (clock.ending & (clock.hour[rows] >= 0))
    return (clock.seconds[rows] - ended + (0 if clock.lasts is None else DAY // 2)) // DAY * DAY


def standard_offset(zone: dt.tzinfo, seconds: int) -> int:
    """How far ahead of UTC a zone is, outside daylight saving, around that time."""
    year = min(max(1970 + seconds // 31_556_952, 1900), 2200)
    offsets = (zone.utcoffset(dt.datetime(year, month, 15)) or dt.timedelta() for month in (1, 7))
    return int(min(offsets).total_seconds())


def offsets_in(zone: dt.tzinfo, seconds: np.ndarray, series: np.ndarray, ending: bool) -> np.ndarray:
    """How far ahead of UTC each stamp on a zone's clock is. Of an hour written twice, summer's is the earlier."""
    if isinstance(zone, dt.timezone):
        return np.array(standard_offset(zone, 0))
    seconds, series = np.broadcast_arrays(seconds, series)
    rows = pd.DataFrame({"time": seconds.ravel(), "series": series.ravel()})
    again = rows.duplicated(keep="first" if seconds.flat[0] <= seconds.flat[-1] else "last").to_numpy()
    written = pd.to_datetime(seconds.ravel().clip(0, 2**32), unit="s")  # a mistyped year is dealt with later
    placed = written.tz_localize(zone, ambiguous=~again, nonexistent="shift_forward" if ending else "NaT")
    if placed.hasnans:
        raise StudyError(
            f"it has the time {written[placed.isna()][0]}, which the clocks of {zone} skip. If it keeps standard "
            f"time all year, give that instead: `timezone: {zone_label(standard_offset(zone, seconds.flat[0]))}`"
        )
    return (written - placed.tz_convert(None)).total_seconds().to_numpy().astype(int).reshape(seconds.shape)


def zone_label(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return "UTC" + (f"{'-' if offset < 0 else '+'}{hours}" + f":{minutes:02}" * bool(minutes)) * bool(offset)
