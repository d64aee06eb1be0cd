import gzip
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml

from helpers.data import StudyError, files, load_study, names, table
from helpers.data.headings import meaning
from helpers.data.quality import flags
from helpers.data.settings import Settings, read_settings
from helpers.data.study import build_study
from helpers.data.weather import wind_direction
from helpers.models.timeline import Timeline
from helpers.report.inspection import facts


@pytest.fixture
def study(tmp_path):
    """The study of a file's text, or of several files' by name."""

    def study(text, written_in="utf-8", **settings):
        texts = text if isinstance(text, dict) else {"station.csv": text}
        for name, each in texts.items():
            (tmp_path / name).write_bytes(each if isinstance(each, bytes) else each.encode(written_in))
        return build_study(tmp_path / "study.yml", Settings(files=list(texts), **settings))

    return study


@pytest.fixture
def read(study):
    """The record and the removals."""
    return lambda *given, **settings: ((made := study(*given, **settings)).record, made.removed)


def values(made, variable="PM2.5"):
    """{(time, site): value}, with times as `day hour`."""
    stacked = table(made.record, variable).stack().dropna()
    return {(f"{time.day} {time.hour}", site): round(value, 2) for (time, site), value in stacked.items()}


def hours(*values, heading="PM2.5", start="2021-03-01", freq="h"):
    times = pd.date_range(start, periods=len(values), freq=freq)
    return f"time,{heading}\n" + "".join(f"{time},{value}\n" for time, value in zip(times, values))


def series(record, variable="PM2.5"):
    return table(record, variable).iloc[:, 0]


def days(*values):
    return "time,site,PM2.5\n" + "".join(f"2021-03-{day + 1:02},A,{value}\n" for day, value in enumerate(values))


def test_codes_and_impossible_values_go_but_peaks_and_small_negatives_stay(read):
    record, removed = read(days(30, -999, "n/a", 999, -2, -500, "", 0))
    assert series(record).dropna().tolist() == [30, 999, -2, 0]
    assert dict(zip(removed["check"], removed["count"])) == {"missing-value code": 2, "impossible value": 1}


def test_absent_rows_are_gaps(read):
    record, _ = read("date,PM2.5\n2021-03-05,50\n2021-03-01,10\n2021-03-02,20\n")
    np.testing.assert_array_equal(series(record), [10, 20, np.nan, np.nan, 50])
    assert names(record, "site") == ["station"]


def test_a_repeated_row_is_removed_and_counted(read):
    record, removed = read(days(1, 2) + "2021-03-02,A,2\n")
    assert series(record).tolist() == [1, 2]
    assert removed.to_numpy().tolist() == [["repeated row", "removed", "PM2.5", "A", 1]]


@pytest.mark.parametrize(
    ("stamps", "settings", "expected"),
    [
        (["13/03/2021", "01/03/2021", "02/03/2021"], {}, ["2021-03-13", "2021-03-01", "2021-03-02"]),
        (["3/13/21", "3/1/21"], {}, ["2021-03-13", "2021-03-01"]),
        (["01.03.2021", "02.03.2021"], {"day_first": True}, ["2021-03-01", "2021-03-02"]),
        (["2021-03-01", "2021/3/2"], {"day_first": True}, ["2021-03-01", "2021-03-02"]),
        (["1 Mar 2021", "2021年3月2日", "20210303"], {}, ["2021-03-01", "2021-03-02", "2021-03-03"]),
        (["2021-03-01T23:00:00+08:00", "2021-03-01 24:00"], {}, ["2021-03-01 23:00", "2021-03-02 00:00"]),
        (["2021-03-01 12:00 AM", "2021-03-01 1:00 PM"], {}, ["2021-03-01 00:00", "2021-03-01 13:00"]),
    ],
)
def test_spellings_of_time(read, stamps, settings, expected):
    record, _ = read("time,PM2.5\n" + "".join(f"{stamp},{n}\n" for n, stamp in enumerate(stamps)), **settings)
    assert series(record).dropna().sort_values().index.tolist() == list(map(pd.Timestamp, expected))


def test_a_row_of_units_counts_and_utf_8_is_never_taken_for_another_encoding(read):
    record, _ = read("date,site,CO\n,,µg/m³\n20210301.0,天津 Goë Rîbä-Maçlämé,９００\n")
    assert table(record, "CO").iloc[0].to_dict() == {"天津 Goë Rîbä-Maçlämé": 0.9}


@pytest.mark.parametrize("written", ["1,022.9", "1.022,9", "1 022,9", "1022,9", "1\u202f022.9"])
def test_spellings_of_a_number(read, written):
    assert series(read(f"date;PM10\n2021-03-01;{written}\n")[0], "PM10").item() == 1022.9


def test_units_are_converted(read):
    record, _ = read("date,CO (µg/m³),NO2 [ppb],O3,wd\n2021-03-01,9999,10,0.1,NNW\n", units={"o3": "ppm"})
    got = {name: series(record, name).iloc[0] for name in names(record)[:4]}
    assert got == pytest.approx({"CO": 9.999, "NO2": 18.82, "O3": 196.3, "wind_direction": 337.5}, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,PM2.5\n01/03/2021,1\n02/03/2021,2\n", "day_first"),
        (days(1, 2) + "2021-03-02,A,3\n", "twice, as 2 and 3"),
        (days(1, "12 high"), "can't read '12 high'"),
        (days(1, '"1,234"'), "decimal comma or a thousands mark"),
        (days(1) + "2021-03-02,A,1,5\n", "more cells than the header"),
        (days(1) + ",A,5\n", "has values but no time"),
        (days(1) + "2021-02-30,A,5\n", "can't read '2021-02-30'"),
        (days(1) + "2921-03-02,A,5\n", "limit of 60 years"),
        (days(*range(25)) + "2012-03-02,A,5\n", "since: 2021-03-01"),
        (days(*range(25)) + "2031-03-02,A,5\n", "until: 2021-03-25"),
        (days(*[0.02] * 25).replace("PM2.5", "NO2"), "units: {NO2"),
        (days(*[60] * 25).replace("PM2.5", "CO"), "units: {CO"),
        ("date,PM2.5\n" + "".join(f"21/03/{day:02},5\n" for day in range(1, 29)), "start with the year"),
        ("date,PM2.5,flag\n2021-03-01,5,0\n2021-03-02,6,4\n", "layouts: [{invalid: ['0']}]"),
        ("time,PM2.5\n2021-10-31 01:00,1\n2021-10-31 02:00,2\n2021-10-31 02:00,3\n", "timezone: Europe/Rome"),
        ("start,end,PM2.5\n2021-03-01 00:00,2021-03-01 08:00,5\n", "means over 8 hours"),
        ("date,soot\n2021-03-01,5\n", "aliases: {COLUMN"),
        ("date,soot,temp\n2021-03-01,5,5\n", "aliases: {COLUMN"),
        (days(*range(25)) + "2020-03-26,A,5\n", "since: 2021-03-01"),
        (hours(*range(30)) + "2012-03-02 05:00,5\n", "since: 2021-03-01"),
        (days(1, 2).replace("2021", "2564"), "Gregorian"),
        (hours(*range(12), freq="MS"), "a month or more"),
        (hours(*range(9), start="2021-03-01 16:00Z", freq="D"), "timezone: UTC+8"),
        (hours(1, 2).replace("time", "time (UTC+80)"), "not a time zone"),
        (hours("1,", '2,"new filter', "3,", "4,", heading="PM2.5,remark"), "isn't closed"),
        (hours("1,1", "2,A", heading="PM2.5,valid"), "the flag 'A'"),
        (hours("10 ppb", heading="NO2"), "units: {NO2"),
        ("Date,City,Specie,median,variance\n2021-03-01,A,pm25,50,3\n", "sub-indices"),
        (days(*[900] * 25).replace("PM2.5", "CO"), "units: {CO"),
        (days(1).replace("PM2.5", "PM2.5 (ppb)"), "can't be converted"),
        ("date, pm25, pm10\n2020/7/2, 80, 46\n", "sub-indices"),
        ("a,b\n1,2\n", "no known layout"),
        ("", "no known layout"),
    ],
)
def test_what_cant_be_read_safely_names_the_file_and_the_cause(read, text, cause):
    with pytest.raises(StudyError, match="station.csv") as error:
        read(text)
    assert cause in str(error.value)


def write_randomly(wanted, rng, folder):
    """A record of (time, site) × variable, saved in a random shape, spelling and format."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape, ending, kind = (
        pick("wide", "long", "sites", "hours"),
        pick(False, True),
        pick("csv", "csv", "xlsx", "parquet"),
    )
    site, variable = pick("site", "Station Name", "站点"), pick("parameter", "Pollutant", "污染物")
    wanted = wanted.rename(columns={"NO2": pick("no2", "Nitrogen dioxide", "二氧化氮", "NO₂ [µg/m3]")})
    frame = wanted.rename_axis(index=["time", site], columns=variable)
    frame = (
        frame
        if shape == "wide"
        else frame.stack().unstack(site)
        if shape == "sites"
        else frame.stack().to_frame("value")
    )
    frame = frame.reset_index().rename_axis(columns=None)
    if shape == "long":
        rejected = frame["value"].isna() & (rng.random(len(frame)) < 0.5)
        frame = frame.assign(value=frame["value"].mask(rejected, 77), status=np.where(rejected, "Invalid", "Valid"))
    time = frame.pop("time").dt
    date, hour = time.strftime(pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y")), time.hour + ending
    if shape == "hours":
        frame = frame.assign(date=date, hour=hour.map(pick("{}", "H{:02}", "{}时").format))
        frame = frame.pivot(index=["date", site, variable], columns="hour", values="value").reset_index()
    else:
        stamp = {"time": date + hour.map(" {:02}:00".format)}
        frame = frame.assign(
            **pick(
                stamp,
                {"日期": date, "时间": hour},
                {"Year": time.year, "Month": time.month, "Day": time.day, "Hour": hour},
            )
        )
    frame = frame.sample(frac=1, random_state=rng)[rng.permutation(frame.columns)]
    path, gap = folder / f"export.{kind}", pick("", "NA", "-999", "None")
    if kind == "parquet":
        frame.to_parquet(path, index=False)
    elif kind == "xlsx":
        frame.to_excel(path, index=False, na_rep=gap, startrow=pick(0, 2))
    else:
        separator = pick(",", ";", "\t", "|")
        form = {
            "decimal": "," if separator == ";" else ".",
            "lineterminator": pick("\n", "\r\n"),
            "quoting": pick(0, 1),
        }
        text = pick("", "Hourly export\n\n") + frame.to_csv(sep=separator, na_rep=gap, index=False, **form)
        path.write_bytes((text + separator * 2 + "\n").encode(pick("utf-8", "utf-8-sig", "gb18030", "utf-16")))
    return path


@pytest.mark.parametrize("seed", range(60))
def test_a_random_record_is_read_back_from_a_random_layout(tmp_path, seed):
    rng = np.random.default_rng(seed)
    times, sites = pd.date_range("2020-02-28", periods=72, freq="h"), ["成都", "绵阳", "Site A"]
    index = pd.MultiIndex.from_product([times, sites])
    wanted = pd.DataFrame(rng.gamma(2, 30, (len(index), 2)).round(1), index, ["PM2.5", "NO2"])
    wanted = wanted.mask(rng.random(wanted.shape) < 0.1)
    record = load_study(write_randomly(wanted, rng, tmp_path)).record
    for name in wanted:
        pd.testing.assert_frame_equal(
            table(record, name)[sites],
            wanted[name].unstack()[sites],
            check_names=False,
            check_index_type=False,
            check_column_type=False,
            check_freq=False,
        )


def test_stuck_sensors_and_jumps_are_counted(one_series):
    values = [*(20 + np.arange(60) % 2), *[25] * 12, *(20 + np.arange(60) % 2), 400]
    found = flags(one_series(PM25=values))
    assert dict(zip(found["check"], found["count"])) == {"stuck sensor": 12, "jump": 1}


def test_a_file_a_folder_a_zip_and_a_study_file_give_one_record(tmp_path):
    frame = pd.DataFrame({"date": pd.date_range("2021-01-01", periods=100), "site": "A", "PM10": range(100)})
    (tmp_path / "raw").mkdir()
    frame.to_csv(file := tmp_path / "raw" / "a.csv", index=False)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(file, "inner/a.csv")
    (tmp_path / "study.yml").write_text("files: [raw/*.csv]\ncoordinates: {A: [104, 30]}")
    before = file.read_bytes()
    for name in ("raw/a.csv", "raw", "a.zip", "study.yml"):
        study = load_study(tmp_path / name)
        assert series(study.record, "PM10").tolist() == list(range(100))
        assert (study.targets, study.validation_from, study.test_from) == (["PM10"], *frame["date"][[70, 80]])
    assert study.coordinates.loc["A"].tolist() == [104, 30]
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("simulate: {days: 100}\ntargt: PM10", "targt: unknown key"),
        ("simulate: {days: 100}\ntarget: soot", "'soot' is not one of"),
        ("simulate: {days: 100}\ntimezone: Mars", "not a time zone"),
        ("simulate: {days: 100}\nencoding: klingon", "unknown encoding"),
        ("simulate: {days: 100}\nissue_hour: 24", "issue_hour"),
        ("simulate: {days: 100}\ntest_from: 2030-01-01", "period"),
        ("files: [absent.csv]", "no table is there"),
        ("files: [a", "expected"),
        ("", "name the data"),
    ],
)
def test_a_bad_study_file_is_refused(tmp_path, text, cause):
    (tmp_path / "study.yml").write_text(text)
    with pytest.raises(StudyError, match=str(tmp_path)) as error:
        load_study(tmp_path / "study.yml")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("heading", "variable", "unit"),
    [
        ("PM<sub>2.5</sub> particulate matter (Hourly measured)", "PM2.5", None),
        ("Feinstaub (PM₁₀)", "PM10", None),
        ("pm10.0_atm", "PM10", None),
        ("NO2_ppb", "NO2", "ppb"),
        ("PM2.5浓度（μg/m³）", "PM2.5", "µg/m³"),
        ("Temp (degree F)", "temperature", "°F"),
        ("Rain (in)", "rain", "inches"),
        ("O3 in ppb", "O3", "ppb"),
        ("WindSpeedKph", "wind_speed", "km/h"),
        ("wind speed 10 m", "wind_speed", None),
        *[
            (other, None, None)
            for other in ("PM1.0", "CO2", "NOx", "PM10-2.5", "PM2.5 AQI", "PM10 (%)", "Volatile PM10")
        ],
        *[(other, None, None) for other in ("Nitrogen oxides as nitrogen dioxide", "PM2.5 sub-index", "AQI级别")],
    ],
)
def test_headings(heading, variable, unit):
    assert meaning(heading)[:2] == (variable, unit)


SAMPLES = yaml.safe_load(Path(__file__).with_name("exports.yml").read_bytes())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_publishers_layout_needs_no_study_file(study, name):
    sample = SAMPLES[name]
    made = study({sample.get("file", "export.csv"): sample["text"]}, sample.get("encoding", "utf-8"))
    assert set(made.units) == set(sample["values"])
    for variable, expected in sample["values"].items():
        assert values(made, variable) == {
            (time, site): pytest.approx(value, rel=2e-3) for time, site, value in expected
        }


def test_real_exports_give_their_known_figures(real_data):
    folder = Path(os.environ["AIRSTUDY_DATA"]) / "exports"
    if not folder.exists():
        pytest.skip("there are no local copies of agencies' exports")
    for known in json.loads((folder / "expected.json").read_bytes()):
        settled = {"units": {"PM2.5": "µg/m³"}} if "aqicn" in known["format"] else {}
        got = facts(build_study(folder / "study.yml", Settings(files=known["file"], **settled)))
        own = got["variables"][known["variable"]]
        assert (got["step"], len(got["sites"]), own["count"]) == (known["step"], known["sites"], known["count"])
        assert own["mean"] == pytest.approx(known["mean"], abs=1e-6)
        assert settled or got["start"].startswith(known["first_day"])


def test_flagged_readings_are_not_measurements_but_a_valid_negative_is(study):
    made = study(hours("30,V", "-999,invalid", "0,invalid", "50,V", "-2,V", heading="PM2.5,status"))
    assert facts(made)["variables"]["PM2.5"] == {"count": 3, "mean": 26, "unit": "µg/m³"}


@pytest.mark.parametrize("empty_rows", [False, True])
def test_completeness_counts_absent_rows(study, empty_rows):
    text = hours(*[40, ""] * 12, *[40] * 24)
    made = study(text if empty_rows else "".join(line for line in text.splitlines(True) if line[-2] != ","))
    assert series(made.record)[:24].count() == 12
    np.testing.assert_array_equal(series(made.daily), [np.nan, 40])


def test_frequent_readings_need_45_minutes_and_directions_stay_on_the_circle(study):
    rows = ["10,340,1", "20,40,1", "30,340,0", "40,40,2", "10,,", "20,,", ",,", "60,,", "5,,", ",,", ",,", "7,,"]
    made = study(hours(*rows, heading="PM2.5,wd,rain", freq="15min"))
    assert values(made) == {("1 0", "station"): 25, ("1 1", "station"): 30}
    assert [series(made.record, name).iloc[0] for name in ("wind_direction", "rain")] == [10, 4]
    assert made.removed.to_numpy().tolist() == [["incomplete hour", "removed", "PM2.5", "station", 2]]


def test_seconds_count_in_fast_readings_but_not_in_a_spreadsheets_drift(study):
    assert series(study(hours(*[1, 3] * 180, freq="10s")).record).tolist() == [2]
    drifting = study(
        "time,PM2.5\n2021-03-01 01:00:00.005,1\n2021-03-01 02:00:20,2\n2021-03-01 02:59:59,3\n", stamps="end"
    )
    assert values(drifting) == {(f"1 {hour}", "station"): hour + 1 for hour in range(3)}


def test_a_model_never_sees_the_wind_in_degrees(study):
    timeline = Timeline(study(hours("1,340,2", "1,,", "1,40,2", heading="PM2.5,wd,ws")).record)
    east, north = (timeline.get("filled", name).ravel() for name in ("wind_east", "wind_north"))
    assert "wind_direction" not in timeline.variables
    assert wind_direction(east[1:].mean(), north[1:].mean()) == pytest.approx(10)


def test_a_stamp_that_ends_an_hour_belongs_to_the_hour_and_day_before(study):
    made = study(hours(*range(96), start="2021-03-01 00:15", freq="15min"), stamps="end")
    assert series(made.record).tolist() == [4 * hour + 1.5 for hour in range(24)]
    assert series(made.daily).to_dict() == {pd.Timestamp("2021-03-01"): 47.5}


def test_what_one_file_settles_holds_for_the_others_like_it(study):
    whole = "date,hour,site,PM2.5\n" + "".join(f"28/02/2021,{hour},A,1\n" for hour in range(1, 25))
    made = study({"a.csv": whole, "b.csv": "date,hour,site,PM2.5\n01/03/2021,1,A,7\n01/03/2021,2,A,8\n"})
    assert series(made.record)["2021-02-28 23:00":].tolist() == [1, 7, 8]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("settings", [{}, {"timezone": "Europe/Rome"}])
def test_a_clock_change_loses_no_hour(study, order, settings):
    times = pd.date_range("2021-10-30 22:00", periods=6, freq="h", tz="UTC").tz_convert("Europe/Rome")
    rows = [f"{time.tz_localize(None) if settings else time},{n}\n" for n, time in enumerate(times)]
    got = series(study("time,PM2.5\n" + "".join(rows[::order]), **settings).record)
    assert (got.index[0], got.tolist()) == (pd.Timestamp("2021-10-30 23:00"), list(range(6)))


def test_files_in_utc_meet_local_ones_only_when_the_zone_is_known(study):
    both = {
        "air.csv": hours(1, 2, start="2021-03-01 08:00"),
        "met.csv": hours(5, 6, heading="temp").replace("time", "time (UTC)"),
    }
    with pytest.raises(StudyError, match="timezone: UTC"):
        study(both)
    assert values(study(both, timezone="Asia/Shanghai"), "temperature") == {("1 8", "air"): 5, ("1 9", "air"): 6}
    with pytest.raises(StudyError, match="timezone: UTC-6"):
        study(hours(1, 2, 3, 4, start="2021-03-14"), timezone="America/Chicago")


@pytest.mark.parametrize(("rule", "expected"), [("mean", 3), ("first", 2), ("last", 4)])
def test_two_values_for_one_step_follow_the_studys_rule(read, rule, expected):
    assert series(read(days(1, 2) + "2021-03-02,A,4\n", duplicates=rule)[0]).tolist() == [1, expected]


def test_each_questions_line_settles_it(study):
    assert series(study(days('"1,234"'), decimal=",").record).item() == 1.234
    assert series(study(days('"1,234"'), decimal=".").record).item() == 1234
    assert series(study(days(1, "12 high", 3), layouts=[{"invalid": "high"}]).record).count() == 2
    assert len(study(days(*range(25)) + "2912-03-02,A,5\n", until="2021-12-31").record) == 25
    indices = study("date, pm25, pm10\n2020/7/2, 80, 46\n", layouts=[{"variables": {"pm25": "AQI"}}])
    assert facts(indices)["variables"] == {"AQI": {"count": 1, "mean": 80, "unit": ""}}
    layout = {"time": ["Sampled"], "site": "Monitor", "variables": {"Fine": "PM2.5"}, "missing": [-1]}
    made = study("Sampled,Monitor,Fine,PM10\n2021-03-01,A,4,9\n2021-03-02,A,-1,9\n", layouts=[layout])
    assert (values(made), made.air) == ({("1 0", "A"): 4}, ["PM2.5"])


def test_weather_is_shared_and_brought_to_the_step_of_the_air(study):
    air = days(1, 2) + "2021-03-01,B,3\n"
    made = study({"air.csv": air, "airport.csv": hours(*[41] * 24, *[50] * 24, heading="Temp (°F)")})
    assert (made.step, made.sites) == ("day", ["A", "B"])
    assert table(made.record, "temperature").to_numpy().round(9).tolist() == [[5, 5], [10, 10]]
    two = {"air.csv": air, "met.csv": "date,site,rain\n2021-03-01,X,1\n2021-03-01,Y,2\n"}
    assert not study(two).weather and "weather_from: {A: X}" in " ".join(study(two).notes)
    assert values(study(two, weather_from={"B": "Y"}), "rain") == {("1 0", "B"): 2}
    mixed = {"a.csv": hours(*[6] * 48), "b.csv": days(1, 2).replace("PM2.5", "PM10")}
    assert study(mixed).air == ["PM2.5"] and "step: day" in " ".join(study(mixed).notes)
    assert values(study(mixed, step="day")) == {("1 0", "a"): 6, ("2 0", "a"): 6}


def test_what_only_a_files_name_suggests_is_said(study):
    text = "date,North,South\n2021-03-01,1,2\n"
    assert "from the title or name: PM10" in " ".join(study({"pm10_2021.csv": text}).notes)
    years = {"a.csv": hours(1, 2), "b.csv": hours(3, 4, start="2021-03-01 02:00")}
    assert "rename_sites: {b: a}" in " ".join(study(years).notes)
    assert series(study(years, rename_sites={"b": "a"}).record).tolist() == [1, 2, 3, 4]


def test_files_of_years_or_pollutants_are_one_site_unless_they_overlap(study):
    early, late = hours(1, 2), hours(3, 4, start="2021-03-01 02:00")
    made = study({"air_2020.csv": early, "air_2021.csv": late, "air NO2.csv": hours(5, 6, heading="NO2")})
    assert (made.sites, series(made.record).tolist(), made.air) == (["air"], [1, 2, 3, 4], ["PM2.5", "NO2"])
    assert study({"2001A.csv": early, "2002A.csv": hours(3, 4)}).sites == ["2001A", "2002A"]
    assert study({"air_2020.csv": early, "air_2021.csv": late}, sites="air_2021").sites == ["air_2021"]


def test_a_sites_spellings_are_one_across_files(study):
    made = study(
        {"air.csv": days(1) + "2021-03-01,B,2\n", "met.csv": "date,site,rain\n2021-03-01,a,3\n2021-03-01,b,4\n"}
    )
    assert values(made, "rain") == {("1 0", "A"): 3, ("1 0", "B"): 4}


def test_a_unit_in_a_name_a_title_or_a_cell_counts(study):
    assert study({"no2_ppb.csv": hours(1, 2, heading="North")}).units == {"NO2": "ppb"}
    for title, unit in (("All gases in ppb", "ppb"), ("Hourly NO2 (ppb)", "ppb"), ("NOx in ppb", "µg/m³")):
        assert study(f"{title}\n" + hours("1,2", heading="NO2,PM10")).units == {"NO2": unit, "PM10": "µg/m³"}
    made = study(hours("10 ppb,5 ug/m3", heading="NO2,PM2.5"), units={"NO2": "ppb"})
    assert made.record.to_numpy().ravel().round(2).tolist() == [5, 18.82]


def test_a_zone_moves_times_only_as_far_as_it_says(study):
    spaced = study(hours(1, 2).replace("time", "time (UTC +8)"), timezone="UTC+8")
    assert values(spaced) == {("1 0", "station"): 1, ("1 1", "station"): 2}
    midnights = study(hours(*range(9), start="2021-03-01 16:00Z", freq="D"), timezone="Asia/Shanghai")
    assert values(midnights) == {(f"{day + 2} 0", "station"): day for day in range(9)}


def test_a_possible_code_is_kept_and_said_to_be(study):
    assert "missing: [-1]" in " ".join(study(days(5, -1, -1, -1, 7)).notes)
    assert "missing" not in " ".join(study(days(5, -1, -1, -1, -2, 999, 999, 999, 900)).notes)


def test_the_answers_to_several_questions_add_up(study):
    layouts = [{"aliases": {"Fine": "PM2.5"}}, {"invalid": "M"}, {"missing": -1}]
    assert values(study(hours("4,V", "5,M", "-1,V", heading="Fine,flag"), layouts=layouts)) == {("1 0", "station"): 4}


def test_weather_from_another_time_leaves_no_empty_variable(study):
    assert not study(hours("5,", "6,", ",20", heading="PM2.5,temp")).weather


def test_weather_in_a_wrong_unit_is_left_out_and_said_to_be(study):
    made = study(hours(*["5,75"] * 24, heading="PM2.5,temp"))
    assert not made.weather and "units: {temperature" in " ".join(made.notes)


def test_the_aqi_is_computed_where_it_is_the_target(study):
    six = "PM2.5,PM10,SO2,NO2,CO,O3"
    assert series(study(hours("70,130,20,50,1.0,100", heading=six), target="AQI").record, "AQI").item() == 94
    made = study(hours(*["70,130,20,50,1.0,100"] * 24, *["115,250,10,20,0.8,90"] * 24, heading=six), target="AQI")
    assert series(made.record, "AQI").iloc[[23, 47]].tolist() == series(made.daily, "AQI").tolist() == [94, 150]


def test_a_workbooks_sheets_are_sites_or_periods_and_its_notes_are_left_out(tmp_path):
    for sheets, sites in ((["North", "South"], ["North", "South"]), (["2021-03", "2021-04"], ["book"])):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            pd.DataFrame({"About": ["Provisional"]}).to_excel(book, sheet_name="Notes")
            for month, name in enumerate(sheets, 3):
                times = pd.date_range(f"2021-{month}-01", periods=3, freq="h")
                pd.DataFrame({"PM2.5": [1, 2.5, 3]}, times).to_excel(book, sheet_name=name)
        made = load_study(tmp_path / "book.xlsx")
        assert (made.sites, facts(made)["variables"]["PM2.5"]["count"], made.step) == (sites, 6, "hour")
        assert "“Notes”" in " ".join(made.notes)


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("README.txt", "About these files")
    return packed.getvalue()


def test_limits_and_damage_are_refused_by_name(study, monkeypatch, tmp_path):
    nested = zipped("b.zip", zipped("c.csv.gz", gzip.compress(days(1, 2).encode())))
    assert "README.txt is left out" in " ".join(study({"a.zip": nested}).notes)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "far"
    book.save(far := io.BytesIO())
    cases = {"far.xlsx": (far.getvalue(), "cells"), "deep.zip": (zipped("e.zip", zipped("d.zip", nested)), "nested")}
    cases |= {f"cut.{kind}": (far.getvalue()[:300], "damaged") for kind in ("zip", "xlsx", "xls", "parquet", "csv.gz")}
    cases |= {
        "big.zip": (zipped("a.csv", "0" * 2**21), "limit of 1 MB"),
        "big.csv.gz": (gzip.compress(bytes(2**21)), "1 MB"),
    }
    monkeypatch.setattr(files, "LARGEST_FILE", 2**20)
    for name, (content, cause) in cases.items():
        with pytest.raises(StudyError, match=f"{name}.*{cause}"):
            study({name: content})
    monkeypatch.setattr(files, "LARGEST_TOTAL", 2**20)
    with pytest.raises(StudyError, match="unpacks to more"):
        load_study(tmp_path / "big.zip")


def test_answers_on_lines_of_their_own_add_up(tmp_path):
    lines = [
        "files: a.csv",
        "units: {NO2: ppb}",
        "layouts: [{invalid: [M]}]",
        "units: {O3: ppb}",
        "layouts: [{invalid: [X]}]",
    ]
    (tmp_path / "my.yml").write_text("\n".join(lines))
    settings = read_settings(tmp_path / "my.yml")
    assert list(settings.units) == ["NO2", "O3"] and len(settings.layouts) == 2
