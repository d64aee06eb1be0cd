"""The built-in studies against figures that were measured independently on the same files."""

import pytest

from helpers.data import load_study, table
from helpers.evaluation import Run, scores
from helpers.models.baselines import Persistence

pytestmark = pytest.mark.usefixtures("real_data")
BEIJING = {
    "next-hour": (102_753, 10.290),
    "60-hours": (256_444, 59.457),
    "next-day": (4_251, 44.778),
    "week": (29_505, 64.023),
}
CHENGDU = {"next-hour": (27_463, 3.612), "60-hours": (67_872, 17.755), "next-day": (1_136, 12.886)}


@pytest.mark.parametrize(
    ("study", "count", "mean", "tasks"),
    [("beijing", 412_029, 79.7934, BEIJING), ("chengdu-chongqing", 139_444, 35.0395, CHENGDU)],
)
def test_readings_cases_and_persistence(tmp_path, monkeypatch, study, count, mean, tasks):
    monkeypatch.setenv("AIRSTUDY_WORKERS", "1")
    run = Run(study, out=tmp_path)
    values = table(run.study.record, "PM2.5").stack()
    assert (values.count(), round(values.mean(), 4)) == (count, mean)
    result = scores(run.forecast(Persistence(), list(tasks)).cases, "task")
    assert {task: (row.n, round(row.mae, 3)) for task, row in result.iterrows()} == tasks


@pytest.mark.parametrize(
    ("name", "step", "sites", "day", "first_site"),
    [
        ("nine-cities", "day", 9, "2019-12-01", {"AQI": 58, "PM2.5": 40, "NO2": 47, "CO": 0.86, "O3": 38}),
        ("nine-cities", "day", 9, "2014-01-01", {"temperature": -12.1, "pressure": 833, "humidity_min": 26}),
        ("sichuan", "day", 21, "2013-12-02", {"AQI": 236, "PM2.5": 215.1, "CO": 1.95, "NO2": 117.8, "O3": 68}),
        ("guangdong", "hour", 21, "2020-01-01", {"AQI": 55, "PM2.5": 36}),
    ],
)
def test_the_other_studies(name, step, sites, day, first_site):
    study = load_study(name)
    assert (study.step, len(study.sites), len(study.coordinates)) == (step, sites, sites)
    assert {
        variable: table(study.record, variable).iloc[:, 0][day:].iloc[0] for variable in first_site
    } == pytest.approx(first_site)
