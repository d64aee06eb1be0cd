"""The `nai` paper's way of testing: expanding half-year folds, at the sites or on their mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.daily import measured_days
from helpers.data.record import make_record, names, table
from helpers.data.study import FEWEST_DAYS, Study
from helpers.data.variables import AIR
from helpers.evaluation.jobs import Job
from helpers.evaluation.run import Run
from helpers.evaluation.tasks import InTime, Task
from helpers.models.base import Model
from helpers.models.nai import VALIDATION_SHARE

TESTED_MONTHS = 18


def _enough(days: pd.DatetimeIndex, split: InTime) -> bool:
    """Whether each of the three periods has the measured days that a study would need."""
    until = split.until or pd.Timestamp.max
    before = [0, *((days < edge).sum() for edge in (split.validation_from, split.test_from, until))]
    return bool((np.diff(before) >= list(FEWEST_DAYS.values())).all())


def expanding_folds(days: pd.DatetimeIndex, count: int) -> list[InTime]:
    """`count` test windows that cover the last 18 months of the measured `days`, or the last half if that is less.

    Each is fitted on all that came before it, and validated on the tail of that. Too few days give no folds.
    """
    if days.empty:
        return []
    start, end = days[0], days[-1] + pd.Timedelta(days=1)
    edges = [end - pd.DateOffset(months=TESTED_MONTHS * left // count) for left in range(count, -1, -1)]
    if edges[0] < (middle := start + (end - start) / 2) - pd.Timedelta(days=15):
        edges = list(pd.date_range(middle, end, count + 1).normalize())
    folds = [
        InTime((test - VALIDATION_SHARE * (test - start)).normalize(), test, until)
        for test, until in zip(edges, edges[1:])
    ]
    return folds if all(_enough(days, fold) for fold in folds) else []


def _running_mean(values: pd.DataFrame) -> pd.Series:
    """The mean over sites, each at its usual ratio to that mean so far. `climate.network_mean` reads later days too."""
    own, beside, means = np.zeros(values.shape[1]), np.zeros(values.shape[1]), []
    for day in values.to_numpy():
        known = np.isfinite(day) & (own > 0) & (beside > 0)
        means.append(day[known].sum() / (own[known] / beside[known]).sum() if known.any() else pd.Series(day).mean())
        own += np.nan_to_num(day)
        beside[np.isfinite(day)] += means[-1]
    return pd.Series(means, values.index)


def as_one_site(daily: xr.DataArray) -> xr.DataArray:
    """The network's mean as a record of one site. No day's value depends on a later day."""
    tables = {name: table(daily, name) for name in names(daily) if name != "wind_direction"}
    means = {name: _running_mean(values) if name in AIR else values.mean(axis=1) for name, values in tables.items()}
    return make_record(pd.DataFrame(means).to_numpy()[:, None], daily.indexes["time"], ["network"], list(means), "day")


def main_variables(study: Study) -> list[str]:
    """Ions, if they are a target. Otherwise the first target, and ozone, which follows temperature as ions do."""
    if "NAI" in study.targets:
        return ["NAI"]
    target = study.targets[0]
    split = InTime(study.validation_from, study.test_from)
    ozone = target != "O3" and "O3" in study.air and _enough(measured_days(study.daily, "O3"), split)
    return [target, "O3"] if ozone else [target]


@dataclass
class Experiment:
    """One of the paper's two tasks on a daily record, for the `main_variables`.

    Unless it runs in full, it takes the first of them, and one fit of one seed covers all three test windows.
    """

    run: Run
    task: Task
    record: xr.DataArray
    published_seeds: int

    def __post_init__(self) -> None:
        study, profile, full = self.run.study, self.run.profile, self.run.in_full("nai")
        self.variables, count = (main_variables(study), 3) if full else (main_variables(study)[:1], 1)
        self.target = self.variables[0]
        self.ranked_seeds = 1 if profile.name == "quick" else self.published_seeds
        self.seeds = self.published_seeds if profile.name == "paper" else profile.seeds if full else 1
        self.folds = {
            name: expanding_folds(measured_days(study.daily, name), count) or [self.run.split]
            for name in self.variables
        }

    def jobs(self, models: Sequence[Model], variables: Sequence[str] | None = None, **options: Any) -> list[Job]:
        """A job for each variable, fold and model. `options` are those of `Run.jobs`."""
        options.setdefault("record", self.record)
        options.setdefault("budget", self.run.profile.side)
        return [
            job
            for name in variables or self.variables
            for fold in self.folds[name]
            for job in self.run.jobs(models, self.task, targets=[name], split=fold, **options)
        ]
