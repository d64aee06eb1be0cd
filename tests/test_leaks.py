"""Every model in `helpers.models`, present and future, against a changed future."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest

import helpers.models
from helpers.data import StudyError, to_daily
from helpers.evaluation import TASKS
from helpers.evaluation.leaks import check_for_leaks
from helpers.models.base import Model
from helpers.models.baselines import Persistence
from helpers.models.msfrpm import msfrpm_plus
from helpers.models.msfrpm_rivals import rivals
from helpers.models.tabular import LightGBM, Ridge

# Their own tests run the same check: TensorFlow is kept apart from PyTorch, and the others need weights or weather.
CHECKED_APART = {"mtft", "chronos-2", "ensemble/weather"}


def registered():
    found = [Persistence(), msfrpm_plus(), *rivals()]
    for module in pkgutil.iter_modules(helpers.models.__path__, "helpers.models."):
        for _, kind in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            if issubclass(kind, Model) and getattr(kind, "name", "") not in {"", *CHECKED_APART}:
                found.append(kind())
    return {model.name: model for model in found}


MODELS = registered()
PAIRS = [
    (name, task)
    for name, model in MODELS.items()
    for task in TASKS
    if TASKS[task].step in model.steps and ("/" not in name or TASKS[task].leads == 1)
]


def test_the_search_finds_the_models():
    assert {"persistence", "last-hour", "climatology", "arima", "ridge", "lightgbm", "msfrpm"} <= MODELS.keys()


@pytest.mark.parametrize(("name", "task"), PAIRS)
def test_no_forecast_changes_with_the_future(job_for, name, task):
    check_for_leaks(job_for(MODELS[name], task, issue_hour=23 if TASKS[task].leads == 1 else 21))


@pytest.mark.parametrize("name", MODELS)
def test_a_forecast_is_the_same_alone_and_beside_others(job_for, name):
    job = job_for(MODELS[name], "next-day" if "day" in MODELS[name].steps else "next-hour")
    model, windows = job.fit().model, job.tested()[0]
    alone, together = (np.asarray(model.predict(batch)) for batch in (windows[3:4], windows[:9]))
    np.testing.assert_allclose(alone, together.take([3], axis=-4), rtol=1e-4)  # any quantiles come first


@pytest.mark.parametrize("model", [Ridge(), LightGBM()])
def test_known_weather_and_daily_records_leak_nothing_else(job_for, small_record, model):
    check_for_leaks(job_for(model, "60-hours", protocol="known-weather"))
    check_for_leaks(job_for(model, "week", record=to_daily(small_record)))


class ReadsItsNeighbour(Model):
    def predict(self, windows):
        return np.roll(windows.past(1), -1, axis=0)


class ScalesByTheBatch(Model):
    def predict(self, windows):
        return windows.past(1) / windows.past(1).mean()


@pytest.mark.parametrize("model", [ReadsItsNeighbour(), ScalesByTheBatch()])
def test_the_check_catches_a_model_that_looks_along_the_batch(job_for, model):
    with pytest.raises(StudyError, match="looks ahead"):
        check_for_leaks(job_for(model, "next-hour"))


def test_the_check_catches_a_fit_on_the_whole_record_and_restores_it(job_for, small_record):
    class Peeks(Model):
        def fit(self, train, validation):
            self.mean = float(small_record.sel(variable="PM2.5").mean())

        def predict(self, windows):
            return np.full(windows.shape, self.mean)

    before = small_record.copy()
    with pytest.raises(StudyError, match="looks ahead"):
        check_for_leaks(job_for(Peeks(), "week"))
    assert small_record.equals(before)
