import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.data import POLLUTANTS, daily_aqi, table, to_daily
from helpers.data.weather import with_derived_weather

GAP = np.nan


def daily(record, variable):
    return table(to_daily(with_derived_weather(record)), variable)["A"].to_numpy()


def test_a_daily_mean_needs_twenty_hours_and_a_whole_day(one_series):
    hours = [40] * 12 + [10] * 20 + [GAP] * 4 + [10] * 19 + [GAP] * 5 + [10] * 22
    np.testing.assert_array_equal(daily(one_series(start="2021-03-01 12:00", PM25=hours), "PM2.5"), [GAP, 10, GAP, GAP])


def test_daily_ozone_is_the_highest_8_hour_mean_within_the_day(one_series):
    hours = pd.Series(np.random.default_rng(0).uniform(0, 150, 240), pd.date_range("2021-03-01", periods=240, freq="h"))
    expected = hours.groupby(hours.index.date).apply(lambda day: day.rolling(8).mean().max())
    np.testing.assert_allclose(daily(one_series(O3=hours), "O3"), expected)
    assert to_daily(one_series(O3=hours))["statistic"].item() == "maximum 8-hour mean"


def test_ozone_with_few_windows_counts_only_above_the_limit(one_series):
    hours = [100] * 8 + [GAP] * 16 + [200] * 8 + [GAP] * 16
    np.testing.assert_array_equal(daily(one_series(O3=hours), "O3"), [GAP, 200])


def test_weather_by_day(one_series):
    record = one_series(wind_direction=[340, 40] * 12, wind_speed=[2] * 24, rain=[0.5] * 24, temperature=range(24))
    expected = {"wind_direction": 10, "rain": 12, "temperature": 11.5, "temperature_max": 23, "temperature_min": 0}
    assert {name: daily(record, name)[0] for name in expected} == pytest.approx(expected)


def test_humidity_from_the_dew_point(one_series):
    record = one_series(temperature=[20] * 24, dew_point=[10] * 24)
    assert daily(record, "humidity")[0] == pytest.approx(100 * 12.28 / 23.39, abs=0.2)  # steam-table pressures


def test_the_daily_aqi_comes_from_daily_concentrations(one_series):
    assert daily(one_series(PM25=[0, 150] * 12, AQI=[0, 200] * 12), "AQI")[0] == 100
    assert daily(one_series(PM25=[0, 70] * 12, AQI=[0, 94] * 12), "AQI")[0] == 50


@pytest.mark.parametrize(
    ("values", "in_2012", "in_2026"),
    [
        ({"CO": 2.2}, 55, 55),
        ({"CO": 2.25}, 57, 55),
        ({"PM2.5": 35.4}, 51, 50),
        ({"PM2.5": 60.5}, 82, 100),
        ({"PM2.5": 61.5}, 84, 102),
        ({"PM2.5": 75}, 100, 114),
        ({"PM10": 150}, 100, 112),
        ({"O3": 161}, 101, 101),
        (dict(zip(POLLUTANTS, [70, 130, 20, 50, 1.0, 100])), 94, 110),
        (dict(zip(POLLUTANTS, [60, 50, 10, 20, 0.8, GAP])), 82, GAP),
        (dict(zip(POLLUTANTS, [75, 50, 10, 20, 0.8, GAP])), 100, 114),
    ],
)
def test_the_standards_worked_examples(values, in_2012, in_2026):
    frame = pd.DataFrame([dict.fromkeys(POLLUTANTS, 0) | values])
    got = [daily_aqi(frame, standard)["aqi"].iloc[0] for standard in ("HJ633-2012", "HJ633-2026")]
    np.testing.assert_array_equal(got, [in_2012, in_2026])


def test_category_and_primary_pollutant():
    result = daily_aqi(pd.DataFrame([[35, 50, 10, 20, 0.8, 90], [115, 250, 10, 20, 0.8, 90]], columns=POLLUTANTS))
    assert result.to_numpy().tolist() == [[50, "excellent", ""], [150, "lightly polluted", "PM2.5, PM10"]]


@pytest.mark.parametrize("pollutant", POLLUTANTS)
def test_the_index_never_falls_and_always_has_a_category(pollutant):
    result = daily_aqi(pd.DataFrame({pollutant: np.linspace(0, 70 if pollutant == "CO" else 3000, 5001)}))
    assert result["aqi"].is_monotonic_increasing and result["category"].notna().all()


def test_the_published_index_is_reproduced(real_data):
    if not (path := Path(os.environ["AIRSTUDY_DATA"]) / "aqi_published.zip").exists():
        pytest.skip("aqi_published.zip is not among the local copies")
    with zipfile.ZipFile(path) as archive:
        days = pd.concat(pd.read_csv(archive.open(name)) for name in archive.namelist()).rename(columns={"O3_8h": "O3"})
    days = days[(days["日期"] >= "2016") & (days["AQI"] > 0)].reset_index(drop=True)
    assert len(days) > 2500
    np.testing.assert_array_equal(daily_aqi(days)["aqi"], days["AQI"])
