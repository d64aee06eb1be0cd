"""Quality control: readings become a record, and every value removed or flagged is counted."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.clock import HOUR
from helpers.data.project import StudyError
from helpers.data.reader import Readings
from helpers.data.record import STEPS, make_record, names, table
from helpers.data.values import FAULTS
from helpers.data.variables import AIR, VARIABLES
from helpers.data.weather import wind_components, wind_direction

MINUTES_NEEDED = 45  # of an hour, as in GB 3095
STUCK_STEPS = {"hour": 12, "day": 5}
JUMP_SDS = 3


def _question(first: pd.Series, second: pd.Series, variable: str, site: str, time: pd.Timestamp, step: str) -> str:
    files = " and ".join(dict.fromkeys([first["file"], second["file"]]))
    if step == "hour" and time.month in (3, 4, 9, 10, 11) and time.dayofweek == 6 and time.hour <= 3:
        advice = "If the clocks went back then, name their zone in a study file, as in `timezone: Europe/Rome`; if not,"
    else:
        advice = (
            "If other columns tell them apart, name them in a study file, as `layouts: [{site: [COLUMN]}]`, "
            "`layouts: [{instrument: COLUMN}]` or `layouts: [{time: [DATE, HOUR]}]`; if not,"
        )
    return (
        f"{files}: {variable} at {site} on {time} is given twice, as {first['value']:g} and {second['value']:g}. "
        f"{advice} add `duplicates: mean`, `first` or `last`"
    )


def _mean(rows: pd.DataFrame, by: list[str], variable: str) -> pd.Series:
    """Each group's mean. Directions are averaged on the circle."""
    if variable != "wind_direction":
        return rows.groupby(by)["value"].mean()
    east, north = wind_components(1.0, rows["value"].to_numpy())
    mean = rows.assign(east=east, north=north).groupby(by)[["east", "north"]].mean()
    return pd.Series(wind_direction(mean["east"].to_numpy(), mean["north"].to_numpy()).round(9), mean.index)


@dataclass
class _Grid:
    """A record's steps and sites, numbered as cells. One more cell, `size`, takes whatever is outside them."""

    times: pd.DatetimeIndex
    sites: list[str]
    step: str

    def __post_init__(self) -> None:
        self.size, self._places = len(self.times) * len(self.sites), {site: n for n, site in enumerate(self.sites)}
        self._start, self._stride = int(self.times[0].timestamp()), int(STEPS[self.step].total_seconds())
        self._found: dict[int, np.ndarray] = {}

    def cells(self, part: Readings) -> np.ndarray:
        if id(part.sites) not in self._found:  # a table's parts share one list
            self._found[id(part.sites)] = np.array([self._places.get(site, self.size) for site in part.sites])
        slot = (part.time - self._start) // self._stride
        cell = np.where(slot < 0, self.size, slot * len(self.sites)) + self._found[id(part.sites)][part.site]
        return np.broadcast_to(np.minimum(cell, self.size, out=cell), part.value.shape)

    def by_site(self, cells: np.ndarray | pd.Series) -> np.ndarray:
        return np.bincount(np.asarray(cells)[cells < self.size] % len(self.sites), minlength=len(self.sites))

    def brief(self, part: Readings) -> np.ndarray:
        """Which readings can't stand for their hour alone."""
        return (part.span < 60 * MINUTES_NEEDED) & (self.step == "hour")


def _rows(parts: list[Readings], grid: _Grid, wanted: np.ndarray) -> pd.DataFrame:
    """A row for each reading in the wanted cells."""
    frames = []
    for part in parts:
        if (these := wanted[cell := grid.cells(part)] & ~np.isnan(part.value)).any():
            columns, brief = {"cell": cell, "instrument": part.instrument, "value": part.value}, grid.brief(part)
            columns |= {"moment": np.where(brief, part.time, 0), "span": np.where(brief, part.span, HOUR)}
            frame = pd.DataFrame({name: np.broadcast_to(each, these.shape)[these] for name, each in columns.items()})
            frames.append(frame.assign(file=part.file))
    return pd.concat(frames, ignore_index=True)


def _repeated(rows: pd.DataFrame, name: str, grid: _Grid, rule: str | None, notes: list[str]) -> pd.Series:
    """Which rows repeat a reading. Where the values differ, the study's rule decides what the one that stays holds."""
    same = ["cell", "instrument", "moment"]
    if len(clash := rows[~np.isclose(rows.groupby(same)["value"].transform("first"), rows["value"])]):
        if not rule:
            earlier = rows[(rows[same] == clash.iloc[0][same]).all(axis=1)].iloc[0]
            time, site = divmod(earlier["cell"], len(grid.sites))
            raise StudyError(_question(earlier, clash.iloc[0], name, grid.sites[site], grid.times[time], grid.step))
        notes.append(f"Where {name} is given twice with different values, the {rule} is taken.")
        if rule == "mean":
            rows["value"] = rows.join(_mean(rows, same, name).rename("mean"), same)["mean"]
    return rows.duplicated(same, "last" if rule == "last" else "first")


def _one_value(rows: pd.DataFrame, name: str, notes: list[str]) -> tuple[pd.Series, pd.Series]:
    """Each cell's mean over its instruments, each over its hour; and the cells of readings that cover too little."""
    own = ["cell", "instrument"]
    values = rows.groupby(own)["value"].sum() if name == "rain" else _mean(rows, own, name)
    covered = rows.groupby(own)["span"].transform("sum") >= 60 * MINUTES_NEEDED
    kept = values[rows.assign(covered=covered).groupby(own)["covered"].first()].rename("value").reset_index()
    if (rows["span"] < HOUR).any():
        notes.append(f"Readings within an hour are combined, if they cover {MINUTES_NEEDED} minutes of it.")
    if kept["cell"].duplicated().any():
        notes.append(f"Where a site has several instruments for {name}, they are averaged.")
    return _mean(kept, ["cell"], name), rows["cell"][~covered]


def assemble(
    readings: list[Readings], times: pd.DatetimeIndex, sites: list[str], step: str, rule: str | None, notes: list[str]
) -> tuple[xr.DataArray, pd.DataFrame]:
    """The record of these times and sites, with one value for each; and a count of what was removed."""
    variables = [name for name in VARIABLES if any(part.variable == name for part in readings)]
    grid = _Grid(times, sites, step)
    record = np.full((grid.size + 1, len(variables)), np.nan)
    removed: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(len(sites), int))
    for name, values in zip(variables, record.T):
        parts, seen = [part for part in readings if part.variable == name], np.zeros(grid.size + 1, np.int32)
        for part in parts:
            cells, given = grid.cells(part), ~np.isnan(part.value)
            values[taken := cells[given]] = part.value[given]
            np.add.at(seen, taken, np.int32(1 + grid.brief(part).any()))
            for fault in range(1, part.fault.max() + 1):
                removed[FAULTS[fault], name] += grid.by_site(cells[part.fault == fault])
        seen[grid.size] = 0
        if (crowded := seen > 1).any():  # only these need a closer look
            repeated = _repeated(rows := _rows(parts, grid, crowded), name, grid, rule, notes)
            settled, incomplete = _one_value(rows[~repeated], name, notes)
            removed["repeated row", name] = grid.by_site(rows["cell"][repeated])
            removed["incomplete hour", name] = grid.by_site(incomplete)
            values[crowded] = np.nan
            values[settled.index] = settled
    statistics = {part.variable: part.statistic for part in readings if part.statistic and step == "day"}
    array = record[:-1].reshape(len(times), len(sites), len(variables))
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
