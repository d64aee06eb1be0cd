import zipfile

import numpy as np
import pandas as pd
import pytest

from helpers.data import StudyError, load_study, names, table
from helpers.data.files import Source
from helpers.data.quality import assemble, flags
from helpers.data.reader import read_file
from helpers.data.settings import Settings


@pytest.fixture
def read(tmp_path):
    """The record and the removals that a file's text leads to."""

    def read(text, encoding="utf-8", **settings):
        (tmp_path / "station.csv").write_bytes(text.encode(encoding))
        readings, _ = read_file(Source(tmp_path / "station.csv"), Settings(**settings))
        return assemble(readings, sorted({site for part in readings for site in part.sites}))

    return read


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
    got = {name: series(record, name).iloc[0] for name in names(record)}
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
        (days(1) + "2021-03-02 10:15,A,5\n", "not on the hour"),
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


@pytest.mark.parametrize("seed", range(25))
def test_a_random_record_is_read_back_from_a_random_layout(read, seed):
    rng = np.random.default_rng(seed)
    times, sites = pd.date_range("2020-02-27", periods=80, freq="h"), ["成都", "绵阳", "Site A"]
    index = pd.MultiIndex.from_product([times, sites], names=["time", "site"])
    wanted = pd.DataFrame(rng.gamma(2, 30, (len(index), 2)).round(1), index, pd.Index(["PM2.5", "NO2"], name="type"))
    wanted = wanted.mask(rng.random(wanted.shape) < 0.1)
    if rng.random() < 0.5:
        frame = wanted.reset_index()
        frame["time"] = frame["time"].dt.strftime(["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I %p"][seed % 3])
        frame.columns = frame.columns.str.lower() if rng.random() < 0.5 else frame.columns.str.upper()
    else:
        frame = wanted.stack().unstack("site").reset_index()
        frame = frame.assign(date=frame["time"].dt.strftime("%Y%m%d"), hour=frame["time"].dt.hour).drop(columns="time")
    separator = str(rng.choice([",", ";", "\t"]))
    text = frame.sample(frac=1, random_state=seed).to_csv(
        sep=separator,
        decimal="," if separator == ";" else ".",
        na_rep=str(rng.choice(["", "NA", "-999", "None"])),
        lineterminator=str(rng.choice(["\n", "\r\n"])),
        index=False,
    )
    title = str(rng.choice(["", "Hourly export\n\n"]))
    record, _ = read(title + text + separator * 2 + "\n", str(rng.choice(["utf-8", "utf-8-sig", "gb18030", "utf-16"])))
    for name in wanted:
        np.testing.assert_array_equal(table(record, name)[sites], wanted[name].unstack()[sites])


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
        ("simulate: {days: 100}\ntarget: AQI", "no valid AQI"),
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
