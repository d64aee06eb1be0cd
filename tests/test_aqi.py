import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.data import POLLUTANTS, StudyError, daily_aqi
from helpers.data.aqi import STANDARDS, US, categories, daily_limit, sub_index

GAP = np.nan
PPB = {"SO2": 64.06 / 24.45, "NO2": 46.01 / 24.45, "O3": 48.00 / 24.45, "CO": 28.01 / 24.45 / 1000}


def day(values, standard):
    return daily_aqi(pd.DataFrame([values], columns=POLLUTANTS), standard).iloc[0].tolist()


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
        ({"O3": 850}, 300, 300),  # 2012 would turn to the highest hour, which isn't an input
        ({"CO": 2.45}, 62, 60),
        ({"PM2.5": 900}, 500, 500),
        (dict(zip(POLLUTANTS, [70, 130, 20, 50, 1.0, 100])), 94, 110),
        (dict(zip(POLLUTANTS, [60, 50, 10, 20, 0.8, GAP])), 82, GAP),
        (dict(zip(POLLUTANTS, [75, 50, 10, 20, 0.8, GAP])), 100, 114),
    ],
)
def test_the_standards_worked_examples(values, in_2012, in_2026):
    frame = pd.DataFrame([dict.fromkeys(POLLUTANTS, 0) | values])
    got = [daily_aqi(frame, standard)["aqi"].iloc[0] for standard in ("HJ633-2012", "HJ633-2026")]
    np.testing.assert_array_equal(got, [in_2012, in_2026])


@pytest.mark.parametrize(
    ("pollutant", "value", "index"),
    [
        *[("PM2.5", *case) for case in [(9.09, 50), (12, 56), (400, 649), (35.4, 100), (35.45, 100), (35.5, 101)]],
        ("PM2.5", 35.9, 102),
        ("CO", 8400 * PPB["CO"], 90),
        ("O3", 72 * PPB["O3"], 105),
        ("O3", 250 * PPB["O3"], 300),
    ],
)
def test_the_us_worked_examples(pollutant, value, index):
    assert daily_aqi(pd.DataFrame({pollutant: [value]}), US)["aqi"].item() == index


@pytest.mark.parametrize(
    ("pollutant", "edges"),
    [
        ("PM2.5", [9.0, 9.1, 35.4, 35.5, 55.4, 55.5, 125.4, 125.5, 225.4, 225.5, 325.4]),
        ("PM10", [54, 55, 154, 155, 254, 255, 354, 355, 424, 425, 604]),
        ("O3", [54, 55, 70, 71, 85, 86, 105, 106, 200]),
        ("CO", [4400, 4500, 9400, 9500, 12400, 12500, 15400, 15500, 30400, 30500, 50400]),
        ("SO2", [35, 36, 75, 76, 185, 186, 304, 305, 604, 605, 1004]),
        ("NO2", [53, 54, 100, 101, 360, 361, 649, 650, 1249, 1250, 2049]),
    ],
)
def test_every_us_breakpoint_survives_conversion(pollutant, edges):
    indices = sub_index(np.array(edges) * PPB.get(pollutant, 1), pollutant, US)
    assert indices.tolist() == [50, 51, 100, 101, 150, 151, 200, 201, 300, 301, 500][: len(edges)]


@pytest.mark.parametrize("standard", ["HJ633-2012", "HJ633-2026"])
def test_chinas_category_and_primary_pollutant(standard):
    assert day([35, 50, 10, 20, 0.8, 90], standard) == [50, "excellent", ""]
    assert day([115, 250, 10, 20, 0.8, 90], standard) == [150, "lightly polluted", "PM2.5, PM10"]
    assert day([70, 130, 20, 50, 1.0, 100], standard)[2] == "PM2.5"
    assert list(categories(standard).items())[4] == ("heavily polluted", "#99004C")


def test_the_us_category_and_primary_pollutant():
    ozone, carbon = 78.53333 * PPB["O3"], 8400 * PPB["CO"]
    assert day([35.9, GAP, GAP, GAP, carbon, ozone], US) == [126, "Unhealthy for Sensitive Groups", "O3"]
    assert day([9, 10, 0, 0, 0, 0], US) == [50, "Good", "PM2.5"]
    assert list(categories(US).items())[4] == ("Very Unhealthy", "#8F3F97")


@pytest.mark.parametrize("standard", STANDARDS)
def test_negative_missing_and_absent_values(standard):
    assert day([-0.4] * 6, standard)[:2] == [int(standard == "HJ633-2026"), next(iter(categories(standard)))]
    aqi, category, primary = day([GAP] * 6, standard)
    assert np.isnan(aqi) and pd.isna(category) and primary == ""
    alone = daily_aqi(pd.DataFrame({"PM10": [10, 300, None], "other": "x"}, [7, 7, 8]).convert_dtypes(), standard)
    assert alone["aqi"].notna().tolist() == [standard != "HJ633-2026", True, False]
    assert daily_aqi(pd.DataFrame(columns=POLLUTANTS), standard).shape == (0, 3)


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("pollutant", POLLUTANTS)
def test_the_index_never_falls_and_always_has_a_category(pollutant, standard):
    sweep = np.linspace(-1, 70 if pollutant == "CO" else 4500, 20001)
    result = daily_aqi(pd.DataFrame(dict.fromkeys(POLLUTANTS, 0) | {pollutant: sweep}), standard)
    assert result["aqi"].is_monotonic_increasing and result["category"].notna().all()


@pytest.mark.parametrize(
    ("standard", "limits"),
    [
        ("HJ633-2012", [75, 150, 150, 80, 4, 160]),
        ("HJ633-2026", [60, 120, 150, 80, 4, 160]),
        (US, [35.4, 154, None, None, None, 70 * PPB["O3"]]),
    ],
)
def test_daily_limits(standard, limits):
    found = {name: daily_limit(name, standard) for name in (*POLLUTANTS, "AQI", "NAI")}
    assert list(found.values()) == pytest.approx([*limits, 100, None])
    assert {sub_index(found[name], name, standard) for name in POLLUTANTS if found[name]} == {100}


def test_an_unknown_standard_is_refused():
    with pytest.raises(StudyError, match="'EU'.*US-EPA-2024"):
        daily_aqi(pd.DataFrame({"PM10": [1]}), "EU")


def test_the_published_index_is_reproduced(real_data):
    if not (path := Path(os.environ["AIRSTUDY_DATA"]) / "aqi_published.zip").exists():
        pytest.skip("aqi_published.zip is not among the local copies")
    with zipfile.ZipFile(path) as archive:
        days = pd.concat(pd.read_csv(archive.open(name)) for name in archive.namelist()).rename(columns={"O3_8h": "O3"})
    days = days[(days["日期"] >= "2016") & (days["AQI"] > 0)].reset_index(drop=True)
    assert len(days) > 2500
    np.testing.assert_array_equal(daily_aqi(days)["aqi"], days["AQI"])
