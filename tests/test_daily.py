import numpy as np
import pandas as pd
import pytest

from helpers.data import table, to_daily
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
