"""Quality control: readings become a record, and every value removed or flagged is counted."""

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.project import StudyError
from helpers.data.reader import Readings
from helpers.data.record import STEPS, make_record, names, table
from helpers.data.variables import AIR, VARIABLES

DAY = np.timedelta64(1, "D")
LONGEST_SPAN = 60 * 366 * DAY
STUCK_STEPS = {"hour": 12, "day": 5}
JUMP_SDS = 3


def _time_axis(readings: list[Readings]) -> tuple[pd.DatetimeIndex, str]:
    """Every step from the first reading to the last, and the name of the step."""
    steps: dict[str, str] = {}
    for part in readings:
        if (between := part.time != part.time.astype("datetime64[h]")).any():
            raise StudyError(f"{part.file}: {part.time[between][0]} is not on the hour; give hourly or daily values")
        if len(np.unique(part.time)) > 1:
            steps["day" if (np.diff(part.time) % DAY == 0 * DAY).all() else "hour"] = part.file
    if len(steps) > 1:
        raise StudyError(f"{steps['hour']} is hourly and {steps['day']} is daily: a study needs one step")
    first, last = min(readings, key=lambda part: part.time.min()), max(readings, key=lambda part: part.time.max())
    start, end = first.time.min(), last.time.max()
    if end - start > LONGEST_SPAN:
        raise StudyError(f"times run from {start} ({first.file}) to {end} ({last.file}), over the limit of 60 years")
    step = next(iter(steps), "day")
    return pd.date_range(pd.Timestamp(start).floor(STEPS[step]), end, freq=STEPS[step]), step


def assemble(readings: list[Readings], sites: list[str]) -> tuple[xr.DataArray, pd.DataFrame]:
    """The record of these sites, without codes, impossible values or repeats; and a count of what was removed."""
    times, step = _time_axis(readings)
    variables = [name for name in VARIABLES if any(part.variable == name for part in readings)]
    values = np.full((len(variables), len(times) * len(sites)), np.nan)
    position = {site: number for number, site in enumerate(sites)}
    start, stride = times[0].to_datetime64(), STEPS[step].to_timedelta64()
    removed: dict[tuple[str, str], np.ndarray] = {}
    for part in readings:
        site = np.array([position.get(name, -1) for name in part.sites])[part.site]
        variable, cells = VARIABLES[part.variable], values[variables.index(part.variable)]
        given = (site >= 0) & ~part.coded & ~np.isnan(part.value)
        possible = given & (part.value >= variable.low) & (part.value <= variable.high)
        if given.sum() >= 20 and possible.sum() < given.sum() / 2:
            raise StudyError(
                f"{part.file}: most {part.variable} values are impossible in {variable.unit or 'its unit'} (median "
                f"{np.median(part.value[given]):g}): give the unit in a study file, as `units: {{{part.variable}: …}}`"
            )
        cell, value = ((part.time - start) // stride * len(sites) + site)[possible], part.value[possible]
        new = np.zeros(len(cell), bool)
        new[np.unique(cell, return_index=True)[1]] = True
        new &= np.isnan(cells[cell])
        cells[cell[new]] = value[new]
        if (clash := ~np.isclose(cells[cell], value)).any():
            at = cell[clash][0]
            raise StudyError(
                f"{part.file}: {part.variable} at {sites[at % len(sites)]} on {times[at // len(sites)]} is given "
                f"twice, as {cells[at]:g} and {value[clash][0]:g}. Remove one"
            )
        for check, where in [
            ("missing-value code", site[(site >= 0) & part.coded]),
            ("impossible value", site[given & ~possible]),
            ("repeated row", site[possible][~new]),
        ]:
            key = (check, part.variable)
            removed[key] = removed.get(key, 0) + np.bincount(where, minlength=len(sites))
    statistics = {part.variable: part.statistic for part in readings if part.statistic}
    array = np.ascontiguousarray(values.T).reshape(len(times), len(sites), len(variables))
    return make_record(array, times, sites, variables, step, statistics), _log(removed, sites, "removed")


def _log(counts: dict[tuple[str, str], np.ndarray], sites: list[str], action: str) -> pd.DataFrame:
    lines = [
        (check, action, variable, site, n)
        for (check, variable), by_site in counts.items()
        for site, n in zip(sites, by_site)
        if n
    ]
    return pd.DataFrame(lines, columns=["check", "action", "variable", "site", "count"]).astype({"count": int})


def stuck(values: pd.DataFrame, step: str) -> pd.DataFrame:
    """Where a value is part of a long run of one number."""
    steps = STUCK_STEPS[step]
    run_ends = (values.diff() == 0).rolling(steps - 1).sum() == steps - 1
    return run_ends[::-1].rolling(steps, min_periods=1).max()[::-1].astype(bool)


def jumps(values: pd.DataFrame) -> pd.DataFrame:
    """Where the change from the step before is beyond three standard deviations of such changes at that site."""
    change = values.diff()
    return (change - change.mean()).abs() > JUMP_SDS * change.std()


def flags(record: xr.DataArray) -> pd.DataFrame:
    """A count of suspect values. They stay in the record, and no model is told of them."""
    counts = {}
    for name in (name for name in names(record) if name in AIR):
        values = table(record, name)
        counts["stuck sensor", name] = stuck(values, record.step).sum().to_numpy()
        counts["jump", name] = jumps(values).sum().to_numpy()
        counts["small negative", name] = (values < 0).sum().to_numpy()
    return _log(counts, names(record, "site"), "flagged")
