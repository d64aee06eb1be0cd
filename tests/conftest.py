import os

import numpy as np
import pandas as pd
import pytest

from helpers.data.record import make_record
from helpers.data.simulate import simulate
from helpers.data.weather import with_derived_weather
from helpers.evaluation import TASKS, InTime, Run
from helpers.evaluation.jobs import Job
from helpers.evaluation.profiles import PROFILES


@pytest.fixture
def real_data():
    if not os.environ.get("AIRSTUDY_DATA"):
        pytest.skip("AIRSTUDY_DATA doesn't name local copies of the public data")


@pytest.fixture(scope="session")
def small_record():
    return with_derived_weather(simulate(seed=1, days=150, sites=3).record)


@pytest.fixture
def job_for(small_record):
    """A quick job on the small simulated network."""

    def make(model, task, **changes):
        split = InTime(pd.Timestamp("2021-04-25"), pd.Timestamp("2021-05-18"))
        usual = {"record": small_record, "targets": ("PM2.5",), "split": split, "budget": PROFILES["quick"].headline}
        return Job(model, TASKS[task], **usual | changes)

    return make


@pytest.fixture
def one_series():
    """A record of one site, from a list of values for each variable."""

    def make(step="hour", start="2021-03-01", **series):
        values = np.array(list(series.values()), float).T[:, None]
        times = pd.date_range(start, periods=len(values), freq={"hour": "h", "day": "D"}[step])
        return make_record(values, times, ["A"], [name.replace("PM25", "PM2.5") for name in series], step)

    return make


@pytest.fixture
def small_run(tmp_path, monkeypatch):
    """A run of a small simulated study. Further lines for its study file can be given."""
    monkeypatch.setenv("AIRSTUDY_WORKERS", "1")

    def make(notebook="03_baselines", extra="", seed=0, profile=None):
        (tmp_path / "small.yml").write_text(f"simulate: {{days: 100, sites: 2, seed: {seed}}}\n{extra}")
        run = Run(tmp_path / "small.yml", profile, tmp_path / "out")
        run.begin(notebook)
        return run

    return make
