"""Today's forecast: the ensemble, fitted on all that is known and run from the newest data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.aqi import categorise, daily_aqi, daily_limit
from helpers.data.daily import daily_value, measured_days
from helpers.data.outlook import Outlook
from helpers.data.project import StudyError
from helpers.data.record import STEPS, extended, has_usual_statistic, table
from helpers.data.study import FEWEST_FOR_BASELINES, Study
from helpers.data.variables import POLLUTANTS, VARIABLES
from helpers.evaluation import workers
from helpers.evaluation.cache import Cache
from helpers.evaluation.ensemble import DAY, Panel, member_jobs, roster
from helpers.evaluation.fingerprint import fingerprint
from helpers.evaluation.jobs import Job
from helpers.evaluation.profiles import Profile
from helpers.evaluation.runner import execute
from helpers.evaluation.tasks import TASKS, InTime
from helpers.models.baselines import Persistence
from helpers.models.chronos import Chronos

KEEP = 30 * DAY  # how long a fit is used
CALIBRATION_DAYS = 180  # at most, and no more than three tenths of the record
FEWEST_DAYS = sum(FEWEST_FOR_BASELINES.values())
SILENT = 3 * DAY  # after this long without a reading, a forecast no longer counts towards the AQI or the bulletin
LONGEST_WINDOW = 70 * DAY  # no member looks further back
COLUMNS = ["site", "variable", "origin", "time", "lead", "forecast", "q10", "q90", "step", "unit", "limit", "chance"]
COLUMNS += ["category", "primary", "standard", "persistence", "last_measured", "issued"]


@dataclass(frozen=True)
class Issue:
    """A forecast, as the rows of forecast.csv, and what a reader should know about it."""

    rows: pd.DataFrame
    issued: pd.Timestamp  # the newest step seen
    fitted: pd.Timestamp  # the newest step that the fit saw
    variables: list[str]  # that have an ensemble; any other AQI is worked out from them
    members: list[str]  # of the targets' ensemble
    notes: list[str]
    today: pd.DataFrame  # each site's AQI on the day of issue, if that isn't over

    @property
    def current(self) -> pd.DataFrame:
        """The rows that rest on a recent reading at their own site."""
        return _current(self.rows)


def _current(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["issued"] - rows["last_measured"] <= SILENT]


def _newest(record: xr.DataArray) -> pd.Timestamp:
    return record.indexes["time"][-1]


def _reported(study: Study) -> xr.DataArray:
    """The record without any last hours, up to three, that most of the working sites have yet to report."""
    counts = study.record[-24:].sel(variable=study.air).notnull().any("variable").sum("site").to_numpy()
    waiting = int(np.argmax(2 * counts[::-1] >= counts.max()))
    return study.record[: len(study.record) - waiting * (study.step == "hour" and waiting <= 3)]


def _still_serves(kept: xr.DataArray, record: xr.DataArray) -> bool:
    """Whether a fit is recent, and from this very record. Agencies revise a few values, but not most of them."""
    if not pd.Timedelta(0) <= _newest(record) - _newest(kept) < KEEP:
        return False
    old, new = (part.to_numpy() for part in xr.align(kept, record))
    both = np.isfinite(old) & np.isfinite(new)
    changed = (both & ~np.isclose(old, new, rtol=0.01)).sum(axis=0)
    return bool(len(old) > len(record) / 2 and (changed <= 0.2 * both.sum(axis=0)).all())


def _fitted_on(study: Study, variables: list[str], cache: Cache, refit: bool) -> tuple[xr.DataArray, Outlook | None]:
    """The data behind the fit in use. The fits themselves are in the cache, under that data and their code."""
    layout = [study.record[:0], variables, study.outlook and study.outlook.variables]
    key = "fitted-on-" + fingerprint(layout, study.step, _newest(study.record).hour)
    if refit or (kept := cache.get(key)) is None or not _still_serves(kept[0], study.record):
        cache[key] = kept = study.record, study.outlook
    return kept


def forecastable(study: Study) -> tuple[list[str], list[str]]:
    """Those to forecast, and a note on each that can't be. The AQI follows from the rest, unless it is a target."""
    derived = "AQI" not in study.targets and set(POLLUTANTS) & set(study.air)
    usable, notes = [], []
    for name in (name for name in study.air if not (name == "AQI" and derived)):
        days = measured_days(study.record, name)
        if len(days) < FEWEST_DAYS:
            notes.append(f"{name} is not forecast: it has {len(days)} whole days of data, and needs {FEWEST_DAYS}.")
        elif days[-1] < _newest(study.record) - KEEP:
            notes.append(f"{name} is not forecast: no site has had a whole day of it since {days[-1]:%Y-%m-%d}.")
        else:
            usable.append(name)
    return usable, notes


def _rows(panel: Panel) -> pd.DataFrame:
    """The forecast from the newest origin."""
    base, step = panel.base, STEPS[panel.base.task.step]
    values = panel.ensemble() | {"persistence": np.broadcast_to(panel.persistence, panel.observed.shape)}
    cases = pd.MultiIndex.from_product([base.record.indexes["site"], range(1, base.task.leads + 1)])
    rows = pd.DataFrame({name: each[-1].ravel().round(3) for name, each in values.items()}, cases)
    rows = rows.reset_index(names=["site", "lead"]).assign(origin=panel.origins[-1], step=base.task.step)
    return rows.assign(variable=base.targets[0], time=rows["origin"] + rows["lead"] * step, limit=panel.limit)


def index_pollutants(study: Study) -> list[str]:
    """Those of the record that a daily AQI can be worked out from."""
    return [name for name in POLLUTANTS if name in study.air and has_usual_statistic(study.record, name)]


def _today(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The AQI of the day's hours so far, completed by the forecast for the rest."""
    day, values = _newest(study.record).normalize(), {}
    rest = _current(rows[(rows["step"] == "hour") & (rows["time"] < day + DAY)])
    for name, own in rest.groupby("variable"):
        ahead = own.pivot(index="time", columns="site", values="forecast")
        hours = pd.concat([table(study.record, str(name)).loc[day:], ahead], join="inner").bfill()
        values[name] = pd.Series(daily_value(hours.to_numpy()[None], str(name))[0], hours.columns)
    return daily_aqi(pd.DataFrame(values), study.settings.aqi_standard).dropna(subset="aqi")


def _with_index(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Add the daily AQI. Its interval is the index of the pollutants' ends, and its chance the highest of theirs."""
    standard, case = study.settings.aqi_standard, ["site", "origin", "time", "lead", "step"]
    days = _current(rows[(rows["step"] == "day") & rows["variable"].isin(index_pollutants(study))])
    index = rows[(rows["step"] == "day") & (rows["variable"] == "AQI")].set_index(case)
    rest = rows[(rows["step"] == "hour") | (rows["variable"] != "AQI")]
    if len(days):
        columns = ["forecast", "q10", "q90", "persistence"]
        parts = {name: daily_aqi(days.pivot(index=case, columns="variable", values=name), standard) for name in columns}
        if index.empty:
            index = pd.DataFrame({name: part["aqi"] for name, part in parts.items()}).dropna(subset="forecast")
            index = index.assign(variable="AQI", limit=daily_limit("AQI", standard))
            index = index.join(days.groupby(case)[["chance", "last_measured", "issued"]].max())
        index["primary"] = parts["forecast"]["primary"].reindex(index.index)
    index = index.assign(category=categorise(index["forecast"].round(), standard).astype(str), standard=standard)
    return pd.concat([rest, index.reset_index()], ignore_index=True)


def _table(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The tasks' forecasts, as forecast.csv has them."""
    rows = rows.drop_duplicates(["site", "variable", "step", "lead"])  # next-day's lead 1 before week's
    last = {name: table(study.record, name).apply(pd.Series.last_valid_index) for name in rows["variable"].unique()}
    rows = rows.join(pd.to_datetime(pd.concat(last)).rename("last_measured"), ["variable", "site"])
    rows = _with_index(rows.assign(issued=_newest(study.record)).reindex(columns=COLUMNS), study)
    rows = rows.assign(unit=[VARIABLES[name].unit for name in rows["variable"]])[COLUMNS]
    order = {"site": study.sites, "variable": list(VARIABLES), "step": list(STEPS)}
    places = {key: pd.Index(names).get_indexer for key, names in order.items()}
    return rows.sort_values([*order, "lead"], key=lambda c: places.get(c.name, pd.Series)(c), ignore_index=True)


def issue(study: Study, cache: Cache, profile: Profile, refit: bool = False) -> Issue:
    """The next 60 hours and 7 days, from members that are fitted and calibrated for the hour of the newest data."""
    study = replace(study, record=_reported(study))
    variables, notes = forecastable(study)
    if study.record.sel(time=slice(_newest(study.record) - SILENT, None), variable=variables).count() == 0:
        raise StudyError(f"{study.name}: nothing can be forecast from the newest readings. {' '.join(notes)}")
    (record, outlook), (members, absence) = _fitted_on(study, variables, cache, refit), roster(study, profile)
    newest, take_over = _newest(study.record), _newest(record).normalize() + DAY
    tasks = [TASKS[name] for name in ("60-hours", "next-day", "week") if study.step in ("hour", TASKS[name].step)]
    hour, standard = newest.hour if study.step == "hour" else 23, study.settings.aqi_standard
    then, now = extended(record, DAY), extended(study.record, DAY)
    plans, jobs = {}, []
    for name in variables:
        days = measured_days(record, name)
        first = days[-min(CALIBRATION_DAYS, 3 * len(days) // 10)]
        budget = profile.headline if name in study.targets else profile.side
        options = (now, (name,), InTime(first, first), budget, "operational", 0, hour, standard, study.outlook)
        plans[name] = first, [Job(Persistence(), task, *options) for task in tasks]
        own = members if name in study.targets else roster(study, profile, cheap=True)[0]
        earlier = [replace(base, record=then, outlook=outlook) for base in plans[name][1]]
        jobs += member_jobs(earlier, [each for each in own if not isinstance(each, Chronos)], [first, take_over])
        jobs += member_jobs(plans[name][1], [each for each in own if isinstance(each, Chronos)], [first])

    pieces, recent = [], now.sel(time=slice(take_over - LONGEST_WINDOW, None))
    for result in execute(jobs, cache):
        if result.job.record is then and result.job.first_origin >= take_over - DAY:
            live = replace(result.job, record=recent, outlook=study.outlook)
            with workers.alone():
                pieces.append((live, workers.forecast(live, result.fit)))
        else:
            pieces.append((result.job, result.forecasts))
    frames = []
    for first, bases in plans.values():
        since = now.sel(time=slice(first - LONGEST_WINDOW, None))
        frames += [_rows(Panel.of(replace(base, record=since), first, pieces)) for base in bases]
    rows = _table(pd.concat(frames), study)
    counted = [name for name in index_pollutants(study) if name in set(_current(rows)["variable"])]
    if "AQI" not in variables and counted and (lacking := [name for name in POLLUTANTS if name not in counted]):
        notes.append(f"The AQI may be too low, since it leaves out {', '.join(lacking)}.")
    names, notes = [member.name for member in members], [*notes, *filter(None, [absence])]
    return Issue(rows, newest, _newest(record), variables, names, notes, _today(rows, study))
