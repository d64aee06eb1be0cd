"""The daily forecast, through its command."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from helpers.cli import app
from helpers.data import daily_aqi
from helpers.data.simulate import simulate
from helpers.evaluation.jobs import Job

SITES = ["成都", "=<b>East</b>", "West"]


@pytest.fixture(scope="module")
def readings():
    record = simulate(seed=2, days=100, sites=3).truth.sel(variable=["PM2.5", "O3"]).assign_coords(site=SITES)
    return record.to_dataframe("value")["value"].unstack("variable").round(1).reset_index()


@pytest.fixture
def forecast(tmp_path, monkeypatch):
    """Issue from these rows. Gives the command's result, the forecast, and how many models were fitted."""
    monkeypatch.setenv("AIRSTUDY_WORKERS", "1")
    fits, fit = [], Job.fit
    monkeypatch.setattr(Job, "fit", lambda job: fits.append(job) or fit(job))

    def issue(rows, *options, study=""):
        fits.clear()
        rows.to_csv(tmp_path / "mine.csv", index=False)
        (tmp_path / "mine.yml").write_text(f"files: mine.csv\n{study}")
        arguments = ["forecast", str(tmp_path / "mine.yml"), "--out", str(tmp_path / "out"), "--profile", "quick"]
        result = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
        if result.exit_code:
            return result, None, 0
        return result, pd.read_csv(tmp_path / "out" / "forecast.csv", parse_dates=["origin", "time"]), len(fits)

    return issue


def test_two_successive_days_share_a_fit_and_the_first_is_scored(forecast, readings, tmp_path):
    _, first, fitted = forecast(readings[readings["time"] <= "2021-03-01 08:00"])
    assert fitted and not first[["forecast", "q10", "q90"]].isna().any(axis=None)
    counts = first.groupby(["step", "variable"]).size() // 3
    assert counts.to_dict() == {("day", v): 7 for v in ("AQI", "O3", "PM2.5")} | {
        ("hour", "O3"): 60,
        ("hour", "PM2.5"): 60,
    }
    starts = first.query("lead == 1").groupby("step")["time"].first().astype(str)
    assert starts.to_dict() == {"day": "2021-03-02 00:00:00", "hour": "2021-03-01 09:00:00"}
    assert first["forecast"].between(first["q10"], first["q90"]).all()
    days = first.query("step == 'day'").set_index(["variable", "site", "lead"]).sort_index()
    assert days["chance"].between(0, 1).all()
    index = daily_aqi(days["forecast"].unstack("variable"))
    assert (days.loc["AQI", "forecast"] - index["aqi"]).abs().max() == 0
    assert days.loc["AQI", "category"].sort_index().tolist() == index["category"].tolist()

    later = readings[readings["time"] <= "2021-03-02 08:00"].copy()
    later.loc[later["time"] == "2021-03-01 05:00", "PM2.5"] += 3  # a revision
    result, second, fitted = forecast(later[(later["site"] != "West") | (later["time"] < "2021-03-01 20:00")])
    assert not fitted and second["origin"].max() == pd.Timestamp("2021-03-02 08:00")
    page = (tmp_path / "out" / "bulletin.html").read_text("utf-8")
    assert "West: nothing since 2021-03-01 19:00" in page and "West: nothing" in result.stdout
    assert "Tuesday, which isn't over" in page and "leaves out PM10, SO2, NO2, CO" in page
    assert "HJ633-2012" in page and "<b>East" not in page and "'=<b>East</b>" in set(second["site"])
    assert len(list((tmp_path / "out" / "forecasts").iterdir())) == 2
    scored = pd.read_csv(tmp_path / "out" / "forecast_scores.csv").set_index("variable").loc["PM2.5"]
    truth = later[(later["site"] != "West") | (later["time"] < "2021-03-01 20:00")]
    pairs = first.query("step == 'hour' and variable == 'PM2.5'").assign(site=lambda f: f["site"].str.lstrip("'"))
    pairs = pairs.merge(truth, on=["site", "time"])
    assert scored["n"] == 24 + 24 + 11
    assert scored["mae"] == pytest.approx((pairs["forecast"] - pairs["PM2.5"]).abs().mean(), abs=1e-3)


def test_a_fit_is_renewed_when_it_is_old_unwanted_or_of_other_data(forecast, readings):
    days = readings.groupby(["site", readings["time"].dt.normalize()])[["PM2.5"]].mean().reset_index()

    def fits(until, *options, scale=1):
        return (
            forecast(
                days[days["time"] <= until].assign(
                    **{"PM2.5": days["PM2.5"] * np.where(days["site"] == "West", scale, 1)}
                ),
                *options,
            )[2]
            > 0
        )

    assert [fits("2021-03-01"), fits("2021-03-30"), fits("2021-03-31")] == [True, False, True]
    assert [fits("2021-04-01", "--refit"), fits("2021-04-02"), fits("2021-04-03", scale=2)] == [True, False, True]


def test_weather_forecasts_join_the_ensemble_and_a_dead_pollutant_is_named(forecast, readings, tmp_path):
    days = readings.groupby(["site", readings["time"].dt.normalize()]).mean(numeric_only=True).reset_index()
    days.loc[days["time"] > "2021-02-15", "O3"] = np.nan
    issued = pd.date_range("2021-02-20", "2021-04-10").repeat(7)
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % 7 + 1, "D")
    pd.DataFrame({"issued": issued, "time": valid, "temperature": valid.day}).to_csv(tmp_path / "wx.csv", index=False)
    result, rows, _ = forecast(days, study="aqi_standard: US-EPA-2024\nweather_forecasts: {files: wx.csv}")
    assert "O3 is not forecast" in result.stdout and set(rows["variable"]) == {"PM2.5", "AQI"}
    assert set(rows.query("variable == 'PM2.5'")["limit"]) == {35.4}
    assert "ensemble/weather" in (tmp_path / "out" / "bulletin.html").read_text("utf-8")


def test_a_closed_site_a_patchy_pollutant_and_an_early_reading_do_not_spoil_the_bulletin(forecast, readings, tmp_path):
    rows = readings[readings["time"] <= "2021-03-05 00:00"].copy()
    rows = rows[(rows["site"] != "West") | (rows["time"] < "2021-02-10")]
    rows.loc[rows.index[rows["site"] == "West"][-1], "PM2.5"] = 900
    rows.loc[rows["time"].dt.hour < 6, "O3"] = np.nan
    rows = pd.concat([rows[rows["time"] < "2021-03-05"], rows.query("site == '成都'").assign(site="North")])
    result, issued, _ = forecast(rows, study="aqi_standard: HJ633-2026")
    assert result.stdout.startswith("Friday 2021-03-05") and "West" not in result.stdout.splitlines()[0]
    assert "O3 is not forecast" in result.stdout and "West" not in set(issued.query("variable == 'AQI'")["site"])
    assert (tmp_path / "out" / "bulletin.html").read_text("utf-8").count("<tr><td>") == 3


def test_too_little_data_and_a_users_own_file_are_refused(forecast, readings, tmp_path):
    result, _, _ = forecast(readings[readings["time"] < "2021-01-20"])
    assert result.exit_code == 1 and "needs 28" in result.stderr
    (tmp_path / "out" / "forecast.csv").write_text("mine")
    result, _, _ = forecast(readings)
    assert "didn't write" in result.stderr and (tmp_path / "out" / "forecast.csv").read_text() == "mine"
