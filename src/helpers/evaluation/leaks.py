"""The test for looking ahead: change all data after some time, and no forecast issued up to then may change."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.project import StudyError
from helpers.data.variables import WEATHER
from helpers.evaluation.jobs import Forecasts, Job
from helpers.models.base import Quantiles


@contextmanager
def other_future(record: xr.DataArray, after: pd.Timestamp, keep_weather: bool) -> Iterator[None]:
    """Scramble later values and gaps in place, so that a model which reaches for the record itself is caught too."""
    later = np.flatnonzero(record.indexes["time"] > after)
    variables = [n for n, name in enumerate(record.indexes["variable"]) if not (keep_weather and name in WEATHER)]
    where, values = np.ix_(later, np.arange(record.shape[1]), variables), record.data
    original, rng = values[where], np.random.default_rng(0)
    changed = np.nan_to_num(original[::-1]) * rng.uniform(1.5, 3, original.shape) + 1
    values[where] = np.where(rng.random(original.shape) < 0.05, np.nan, changed)
    try:
        yield
    finally:
        values[where] = original


def _same(first: Forecasts, second: Forecasts, origins: int) -> bool:
    pairs = [(first.values[name], second.values[name]) for name in Quantiles._fields if name in first.values]
    return all(np.allclose(a[:origins], b[:origins], rtol=1e-6, atol=1e-6) for a, b in pairs)


def check_for_leaks(job: Job) -> None:
    """Raise if the job's fit sees past its first test origin, or its forecasts see past their own."""
    model = job.fit().model
    honest = job.forecast(model)
    for count in (1, len(honest.origins) // 2):
        issued = honest.origins[count - 1]
        if job.task.step == "day" and job.record.step == "hour":
            issued += pd.Timedelta(hours=job.issue_hour)
        with other_future(job.record, issued, job.protocol == "known-weather"):
            changed = job.forecast(job.fit().model if count == 1 else model)
        if not _same(honest, changed, count):
            if not _same(honest, job.forecast(job.fit().model), count):
                raise StudyError(f"{job.name} gives other forecasts each time: draw random numbers from `self.seed`")
            raise StudyError(
                f"{job.name} looks ahead on {job.task.name}: changing the data after {issued} changed a forecast "
                "issued by then. A forecast may use its own origin's window, but not those of the origins beside it"
            )
