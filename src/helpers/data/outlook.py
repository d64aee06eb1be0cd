"""Weather forecasts by the hour, handed out only to origins by which they had been issued."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from helpers.data.record import make_record, names
from helpers.data.variables import WEATHER
from helpers.data.weather import with_derived_weather

LONGEST_STEP = 12  # hours; a longer gap within an issue stays a gap
SPAN = 2**34  # a key is valid hour × SPAN + issue second, both since 1970, so keys sort by hour and then by issue


def _since_1970(times: np.ndarray | pd.Index | pd.Series | pd.Timestamp, unit: str) -> np.ndarray:
    return np.asarray(times, f"datetime64[{unit}]").astype(np.int64)


def _hourly(hour: np.ndarray, value: np.ndarray, first: np.ndarray, total: bool, daily: bool) -> tuple[np.ndarray, ...]:
    """Fill in the hours of series laid end to end, each starting at a `first`. Gives source rows, hours and values."""
    if daily:
        row = np.arange(len(hour)).repeat(24)
        return row, hour[row] + np.tile(np.arange(24), len(hour)), value[row] / (24 if total else 1)
    gap = np.diff(hour, prepend=0)
    gap = np.where(first | (gap > LONGEST_STEP), np.inf, gap)
    step = np.nan_to_num(np.minimum(gap, np.roll(gap, -1)), posinf=1)  # an absent row doesn't lengthen it
    count = (step if total else np.nan_to_num(gap, posinf=1)).astype(int)
    row = np.arange(len(hour)).repeat(count)
    back = count.cumsum()[row] - 1 - np.arange(len(row))
    filled = (value / count)[row] if total else value[row] + (value[row - 1] - value[row]) * back / count[row]
    return row, hour[row] - back, filled


@dataclass(frozen=True, eq=False)
class Outlook:
    """Forecasts of `variables`. A row holds all that was known of one hour once one issue was out."""

    variables: list[str]
    keys: np.ndarray  # of each row, ascending
    values: np.ndarray  # row × place × variable
    places: np.ndarray  # each site's place; sites may share one

    @classmethod
    def from_table(cls, table: pd.DataFrame, sites: Sequence[str], daily: bool | None = None) -> Self:
        """From columns `issued`, `time` and weather in our units, a row each. Without `site`, a row serves all sites.

        Rain is the total of the step that ends at `time`. In a `daily` table (by default, one whose times are all
        midnight) values are those of the day that starts there.
        """
        place = pd.Index(sites).get_indexer(table["site"]) if "site" in table else np.zeros(len(table), int)
        places = np.arange(len(sites)) if "site" in table else np.zeros(len(sites), int)
        hour, issued = _since_1970(table["time"], "h"), _since_1970(table["issued"], "s")
        daily = not (hour % 24).any() if daily is None else daily
        order = np.lexsort((hour, issued, place))[(place < 0).sum() :]
        place, hour, issued = place[order], hour[order], issued[order]
        given = [name for name in WEATHER if name in table]
        numbers = table[given].to_numpy(float)[order, None]
        weather = with_derived_weather(make_record(numbers, pd.to_datetime(hour, unit="h"), [""], given, "hour"))
        variables = [name for name in WEATHER if name in names(weather) and name != "wind_direction"]
        parts = []
        for name in variables:
            value = weather.sel(variable=name).to_numpy()[:, 0]
            known = np.flatnonzero(np.isfinite(value))
            first = np.diff(place[known] * SPAN + issued[known], prepend=-1) != 0
            row, hours, filled = _hourly(hour[known], value[known], first, WEATHER[name].daily == "total", daily)
            parts.append((hours * SPAN + issued[known][row], place[known][row], filled))
        keys = np.unique(np.concatenate([pd.unique(key) for key, _, _ in parts]))
        width = places.max() + 1
        values = np.full((len(keys), width * len(variables)), np.nan, np.float32)
        for column, (key, where, filled) in enumerate(parts):
            values[keys.searchsorted(key), where * len(variables) + column] = filled
        values = pd.DataFrame(values).groupby(keys // SPAN).ffill().to_numpy()  # an older issue serves a newer's gaps
        return cls(variables, keys, np.ascontiguousarray(values).reshape(len(keys), width, len(variables)), places)

    def at(self, seen: pd.DatetimeIndex, times: np.ndarray) -> np.ndarray:
        """The newest forecasts issued by `seen` for origin × k `times`, or NaN: origin × site × k × variable."""
        if not len(self.keys):
            return np.full((len(seen), len(self.places), times.shape[1], len(self.variables)), np.nan, np.float32)
        hour = _since_1970(times, "h")
        row = self.keys.searchsorted(hour * SPAN + _since_1970(seen, "s")[:, None], "right") - 1
        cell = row[:, None] * self.values.shape[1] + self.places[:, None]
        result = self.values.reshape(-1, len(self.variables)).take(cell, axis=0)
        result.swapaxes(1, 2)[(row < 0) | (self.keys[row] // SPAN != hour)] = np.nan
        return result

    def later(self, hours: int) -> Self:
        """The same forecasts on a clock that is `hours` ahead."""
        return replace(self, keys=self.keys + hours * (SPAN + 3600))

    def until(self, time: pd.Timestamp) -> Self:
        """Only what had been issued by `time`."""
        issued = self.keys % SPAN <= _since_1970(time, "s")
        return replace(self, keys=self.keys[issued], values=self.values[issued])
