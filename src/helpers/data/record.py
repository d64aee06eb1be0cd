"""The record: one array of time × site × variable on an unbroken time axis, with gaps as NaN."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.variables import VARIABLES

STEPS = {"hour": pd.Timedelta(hours=1), "day": pd.Timedelta(days=1)}


def make_record(
    values: np.ndarray,
    times: pd.DatetimeIndex,
    sites: Sequence[str],
    variables: Sequence[str],
    step: str,
    statistics: Mapping[str, str] | None = None,
) -> xr.DataArray:
    """Label an array. Each variable records its unit, and which statistic of the step it is."""
    usual = {name: VARIABLES[name].daily if step == "day" and name in VARIABLES else "hourly" for name in variables}
    statistic = usual | dict(statistics or {})
    coords = {
        "time": times.as_unit("ns"),
        "site": np.array(sites, dtype=object),
        "variable": np.array(variables, dtype=object),
        "unit": ("variable", [VARIABLES[name].unit if name in VARIABLES else "" for name in variables]),
        "statistic": ("variable", [statistic[name] for name in variables]),
        "longitude": ("site", np.full(len(sites), np.nan)),
        "latitude": ("site", np.full(len(sites), np.nan)),
    }
    return xr.DataArray(values, coords, ("time", "site", "variable"), attrs={"step": step})


def names(record: xr.DataArray, dimension: str = "variable") -> list[str]:
    """The record's variables, or its sites."""
    return list(record.indexes[dimension])


def table(record: xr.DataArray, variable: str) -> pd.DataFrame:
    """One variable, with a row for each time and a column for each site."""
    values = record.sel(variable=variable).to_numpy()
    return pd.DataFrame(values, record.indexes["time"], pd.Index(names(record, "site"), name="site"))


def with_variables(record: xr.DataArray, tables: Mapping[str, np.ndarray | pd.DataFrame]) -> xr.DataArray:
    """A copy in which each time × site table replaces the variable of its name, or is added."""
    variables = list(dict.fromkeys([*names(record), *tables]))
    values = np.stack([tables[name] if name in tables else record.sel(variable=name) for name in variables], axis=-1)
    statistics = dict(zip(names(record), record["statistic"].to_numpy()))
    result = make_record(values, record.indexes["time"], names(record, "site"), variables, record.step, statistics)
    return result.assign_coords(longitude=record["longitude"], latitude=record["latitude"])


def has_usual_statistic(record: xr.DataArray, variable: str) -> bool:
    """Whether daily limits and indices apply. They don't to a daily file whose ozone is the day's mean, say."""
    statistic = record["statistic"].sel(variable=variable).item()
    return record.step == "hour" or variable == "AQI" or statistic == VARIABLES[variable].daily


def extended(record: xr.DataArray, by: pd.Timedelta) -> xr.DataArray:
    """The record with an empty stretch after it, so that its newest step can be an origin."""
    times = record.indexes["time"]
    return record.reindex(time=pd.date_range(times[0], times[-1] + by, freq=STEPS[record.step], unit="ns"))


def season(times: pd.DatetimeIndex | pd.Series) -> pd.Categorical:
    """Northern meteorological seasons: spring is March to May."""
    codes = (pd.DatetimeIndex(times).month.to_numpy() - 3) % 12 // 3
    return pd.Categorical.from_codes(codes, pd.Index(["spring", "summer", "autumn", "winter"]), ordered=True)
