"""Weather forecasts: the lookup, users' tables, and the Open-Meteo client against a mock on this machine."""

import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers.data import StudyError, open_meteo
from helpers.data.outlook import Outlook
from helpers.data.record import make_record
from helpers.data.settings import Settings, WeatherForecasts
from helpers.data.weather_forecasts import load_outlook
from helpers.evaluation.fingerprint import fingerprint

GAP, HOUR, DAY = np.nan, pd.Timedelta(hours=1), pd.Timedelta(days=1)
T0 = pd.Timestamp("2024-03-01")


def ahead(outlook, seen, hours, variable):
    """Site × hour, for these hours after `seen`."""
    times = (pd.Timestamp(seen) + pd.to_timedelta(list(hours), "h")).to_numpy()
    return outlook.at(pd.DatetimeIndex([seen]), times[None])[0, :, :, outlook.variables.index(variable)]


def one_issue(hours, **weather):
    table = pd.DataFrame({"issued": T0, "time": T0 + pd.to_timedelta(hours, "h"), **weather})
    return Outlook.from_table(table, ["A"])


def network(end="2024-03-10 23:00", step="hour", longitude=(116.41, 116.43, 104.06)):
    times = pd.date_range(end=end, periods=400, freq=step[0].replace("d", "D"))
    record = make_record(np.ones((400, 3, 1)), times, ["A", "B", "C"], ["PM2.5"], step)
    return record.assign_coords(longitude=("site", list(longitude)), latitude=("site", [39.93, 39.95, 30.67]))


@pytest.fixture
def issues():
    rng = np.random.default_rng(0)
    rows = [
        (T0 + issue * HOUR, T0 + (issue + lead) * HOUR, site, rng.normal())
        for issue in range(0, 96, 7)
        for site in "BAX"
        for lead in range(1, rng.integers(1, 30))
    ]
    return pd.DataFrame(rows, columns=["issued", "time", "site", "temperature"]).sample(frac=1, random_state=0)


def test_the_newest_forecast_that_was_out_is_served(issues):
    seen = pd.date_range(T0 - 2 * HOUR, periods=110, freq="h")
    times = seen.to_numpy()[:, None] + np.arange(1, 25) * np.timedelta64(1, "h")
    expected = np.full((110, 3, 24), GAP)
    for issued, time, site, value in issues[issues["site"] != "X"].sort_values("issued").itertuples(index=False):
        expected[:, "AB".index(site)][(times == time) & (seen >= issued)[:, None]] = value
    outlook = pickle.loads(pickle.dumps(Outlook.from_table(issues, ["A", "B", "C"])))
    assert_allclose(outlook.at(seen, times)[..., 0], expected, rtol=1e-6)


def test_later_issues_leave_no_trace(issues):
    cut = T0 + 42 * HOUR
    changed = issues.assign(temperature=issues["temperature"].where(issues["issued"] <= cut, 50))
    keys = [
        fingerprint(Outlook.from_table(table, ["A", "B"]).until(time), with_versions=False)
        for table, time in [(issues, cut), (changed, cut), (issues[issues["issued"] <= cut], cut), (issues, cut - HOUR)]
    ]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert np.isnan(ahead(Outlook.from_table(issues, ["A"]).until(T0 - DAY), cut, [1], "temperature")).all()


def test_steps_become_hours():
    outlook = one_issue([3, 6, 12, 36], temperature=[0, 3, 15, 9], rain=[3, 6, 3, 1])
    assert_allclose(ahead(outlook, T0, range(2, 14), "temperature")[0], [GAP, 0, 1, 2, 3, 5, 7, 9, 11, 13, 15, GAP])
    assert_allclose(ahead(outlook, T0, range(1, 14), "rain")[0], [1] * 3 + [2] * 3 + [0.5] * 6 + [GAP])
    assert_allclose(ahead(one_issue([1, 2, 4, 5], rain=[1, 2, 4, 5]), T0, range(1, 6), "rain")[0], [1, 2, GAP, 4, 5])


def test_wind_goes_by_components_and_humidity_is_derived():
    outlook = one_issue([1, 3], wind_direction=[330, 30], wind_speed=2, temperature=20, dew_point=10)
    assert outlook.variables == ["temperature", "dew_point", "humidity", "wind_speed", "wind_east", "wind_north"]
    assert_allclose(ahead(outlook, T0, [1, 2, 3], "wind_east")[0], [1, 0, -1], atol=1e-6)
    assert_allclose(ahead(outlook, T0, [2], "wind_north"), -(3**0.5), rtol=1e-6)
    assert_allclose(ahead(outlook, T0, [2], "humidity"), 100 * 12.28 / 23.39, atol=0.2)


def test_days_keep_their_means_and_totals():
    outlook = one_issue([24, 48], temperature=[5, 9], rain=[12, 6])
    assert_allclose(ahead(outlook, T0, range(24, 72), "temperature").reshape(2, 24).mean(1), [5, 9])
    assert_allclose(ahead(outlook, T0, range(24, 72), "rain").reshape(2, 24).sum(1), [12, 6])


@pytest.fixture
def read(tmp_path):
    def load(*texts, encoding="utf-8", **settings):
        for number, text in enumerate(texts):
            (tmp_path / f"f{number}.csv").write_bytes(text.encode(encoding))
        return load_outlook(WeatherForecasts(files="f*.csv", **settings), tmp_path, network(), T0, tmp_path / "kept")

    return load


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("issued,time,temperature\n2024-03-01 08:00,2024-03-01 14:00,12.5\n", {"encoding": "utf-8-sig"}),
        ("Model export\r\n\r\nIssue Time;Valid Time;TEMP [°C]\r\n01.03.2024 8:00;01.03.2024 14:00;12,5;\r\n;;\r\n",
         {"day_first": True, "encoding": "cp1252"}),
        ("run\tdate\thour\tTemp °F\n2024030108\t2024-03-01\t14\t54.5\n", {"encoding": "utf-16"}),
        ("issued_at, valid_at, t2m, cloud\n,,K,%\n2024-03-01 08:00, 2024-03-01 14:00, 285.65, 3\n", {}),
        ("time,step,valid_time,t2m (K)\n2024-03-01 08:00,6 hours,2024-03-01 14:00,285.65\n", {}),
        ("issued,valid,temp\n2024-03-01 08:00,2024-03-01 14:00,12.5\n", {}),
        ("起报时间,预报时间,气温（℃）\n2024/3/1 8:00,2024/3/1 14:00,12.5\n", {"encoding": "gb18030"}),
        ("init_time|time|temperature_2m\n2024-03-01T00:00Z|2024-03-01T01:00-05:00|12.5\n", {"timezone": "UTC+8"}),
        ("run (UTC),time (UTC),temp_c\n2024-02-29 18:00,2024-03-01 06:00,12.5\n",
         {"timezone": "Asia/Shanghai", "delay_hours": 6}),
    ],
)  # fmt: skip
def test_tables_as_users_write_them(read, text, settings):
    outlook = read(text, **settings)
    assert_allclose(ahead(outlook, "2024-03-01 08:00", [6], "temperature"), [[12.5]] * 3, rtol=1e-6)
    assert np.isnan(ahead(outlook, "2024-03-01 07:00", [7], "temperature")).all()


def test_sites_units_gaps_and_several_files(read):
    at = "2024-03-01 00:00,2024-03-01 01:00"
    outlook = read(
        f"issued,time,station_id,Station,wind_speed_10m (km/h),Wind Dir,precip_in\n{at},1,b,36,W,0.1\n{at},2,A,18,n/a",
        f"issued,time,surface_pressure (Pa),RH (%),precipitation_probability\n{at},101300,n/a,5\n{at},101300,40,5",
    )
    expected = {"wind_speed": [5, 10, GAP], "wind_east": [GAP, 10, GAP], "rain": [GAP, 2.54, GAP], "pressure": 1013}
    for name, values in (expected | {"humidity": 40}).items():
        assert_allclose(ahead(outlook, T0, [1], name)[:, 0], values, rtol=1e-6)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_workbook_or_parquet_file_under_the_studys_names(tmp_path, kind):
    rows = {"issued": T0 + HOUR, "time": T0 + 2 * HOUR, "site": ["Airport", "B"], "tp (m)": [0.002, 0], "TempF": 50}
    getattr(pd.DataFrame(rows), "to_excel" if kind == "xlsx" else "to_parquet")(tmp_path / f"f.{kind}", index=False)
    study = Settings(rename_sites={"Airport": "A"})
    outlook = load_outlook(WeatherForecasts(files=f"f.{kind}"), tmp_path, network(), T0, tmp_path, study)
    for name, values in {"rain": [2, 0, GAP], "temperature": [10, 10, GAP]}.items():
        assert_allclose(ahead(outlook, T0 + HOUR, [1], name)[:, 0], values, rtol=1e-6)


def test_a_grib_table_in_utc_across_the_end_of_summer_time(read):
    rows = [f"2024-10-26T12:00Z,2024-10-27T0{hour}:00Z,{hour},-2" for hour in range(4)]
    outlook = read(
        "\n".join(["time,valid_time,u10 (m/s),v10 (m s**-1)", "2024-03-01T00:00Z,2024-03-01T06:00Z,0,0", *rows]),
        timezone="Europe/Berlin",
    )
    assert_allclose(ahead(outlook, "2024-10-27 01:00", [1, 2, 3], "wind_east")[0], [0, 2, 3])
    assert outlook.variables == ["wind_east", "wind_north"]


def test_an_issue_without_an_hour_is_out_at_the_end_of_its_day(read):
    outlook = read("forecast_date,target_date,rain\n2024-03-01,2024-03-02,12\n2024-03-01,2024-03-03,-999\n")
    assert_allclose(ahead(outlook, "2024-03-01 23:00", range(1, 26), "rain")[0], [0.5] * 24 + [GAP])
    assert np.isnan(ahead(outlook, "2024-03-01 22:00", [5], "rain")).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("time,temp\n2024-03-01 01:00,1", "no header"),
        ("issued,time,temp\n", "no rows"),
        ("issued,time,cloud\nAT,1", "no values of"),
        ("issued,time,temp\nAT,285", "impossible in °C"),
        ("issued,time,temp (furlongs)\nAT,1", "can't be converted"),
        ("issued,time,temp\nAT,1,5", "more cells"),
        ("issued,time,temp\nAT,1x", "as a number"),
        ("issued,time,temp\nAT,1\n2024-03-01 00:00,,2", "no time"),
        ("issued,time,temp\nAT,1\n2024-03-01 00:00,2924-03-01 01:00,2", "mistyped"),
        ("issued,time,temp,temp\nAT,1,1", "two columns"),
        ("issued,time,temp,t2m\nAT,1,1", "second column"),
        ("issued,time,temp\nAT,1\nAT,2", "two values"),
        ("time,issued,temp\nAT,1", "swapped"),
        ("issued,time,site,temp\nAT,Z,1", "'Z' but none for 'A'"),
        ("issued,time,temp\n2024-03-01 00:00,2024-03-01 01:30,1", "not on the hour"),
        ("issued,time,temp\n2024-03-01T00:00Z,2024-03-01T01:00Z,1", "`timezone`"),
        ("issued,time,temp\n01/03/2024,02/03/2024,1", "day_first"),
        ("issued,time,temp\n2019-03-01,2019-03-02,1", "no forecast falls in the record"),
    ],
)
def test_a_bad_table_is_refused_with_its_name(read, text, cause):
    with pytest.raises(StudyError, match=rf"f.\.csv.*{cause}"):
        read(text.replace("AT", "2024-03-01 00:00,2024-03-01 01:00"))


def test_days_and_hours_do_not_mix(read):
    with pytest.raises(StudyError, match="f0.csv forecasts days and f1.csv hours"):
        read("issued,time,rain\n2024-03-01,2024-03-02,1", "issued,time,rain\n2024-03-01,2024-03-02 03:00,1")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "either"),
        ({"files": "a.csv", "open_meteo": {"timezone": "UTC"}}, "either"),
        ({"file": "a.csv"}, "Extra inputs"),
        ({"open_meteo": {}}, "timezone"),
        ({"open_meteo": {"timezone": "Beijing"}}, "not a time zone"),
        ({"open_meteo": {"timezone": ""}}, "not a time zone"),
        ({"open_meteo": {"timezone": "UTC"}, "delay_hours": 3}, "no effect"),
        ({"open_meteo": {"timezone": "UTC", "archive_url": "http://127.0.0.1:1"}}, "both"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        WeatherForecasts(**settings)


UNITS = {"temp": "°C", "dew_": "°C", "surf": "hPa", "prec": "mm", "wind_s": "km/h", "wind_d": "°"}


def hours_since_t0(times):
    return (times - T0) / HOUR


def forecast_reply(server, query):
    """As documented, except that pressure tells the newest run behind a value, temperature its hour, rain the place.

    The model runs every 6 hours with 6-hourly steps, and an hour is interpolated from the two steps on either side.
    """
    first = pd.Timestamp(query.get("start_date", server.now.normalize()))
    days = int(query.get("forecast_days", 7))
    stop = pd.Timestamp(query["end_date"]) + DAY if "end_date" in query else first + days * DAY
    times = pd.date_range(first, stop, freq="h", inclusive="left")
    assert (query["timezone"], query["timeformat"]) == ("GMT", "unixtime") and stop <= server.now + 16 * DAY
    replies = []
    for longitude in map(float, query["longitude"].split(",")):
        hourly, units = {"time": times.as_unit("s").asi8.tolist()}, {"time": "unixtime"}
        for name in query["hourly"].split(","):
            age = int(name.partition("_previous_day")[2] or 0)
            steps = times.where(times.hour % 6 == 0, times.floor("6h") + 12 * HOUR)
            run = np.minimum(hours_since_t0(steps - age * DAY), hours_since_t0((server.now - 8 * HOUR).floor("6h")))
            value = {"surf": run if age else 9999, "temp": hours_since_t0(times), "prec": longitude}.get(name[:4], 1)
            hourly[name] = np.broadcast_to(value, len(times)).tolist()
            units[name] = next(unit for start, unit in UNITS.items() if name.startswith(start))
            if units[name] == "km/h" and query["wind_speed_unit"] == server.knows:
                units[name] = "m/s"
            if name.startswith(server.lacks):
                hourly[name], units[name] = [None] * len(times), "undefined"
        replies.append({"longitude": longitude, "utc_offset_seconds": 0, "hourly_units": units, "hourly": hourly})
    return replies if len(replies) > 1 else replies[0]


def quota(period):
    return 429, {"error": True, "reason": f"{period} API request limit exceeded. Please try again later."}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """`script` holds the next replies, with None for a good one. `load` asks this server and no other."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.asked.append(query := dict(parse_qsl(urlsplit(self.path).query), path=urlsplit(self.path).path))
            status, body = (http.script and http.script.pop(0)) or (200, forecast_reply(http, query))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    def load(record=None, start=T0, **settings):
        urls = {f"{api}_url": f"http://127.0.0.1:{http.server_port}/{api}" for api in ("archive", "forecast")}
        settings = WeatherForecasts(open_meteo={"timezone": "Asia/Shanghai"} | settings | urls)
        return load_outlook(settings, tmp_path, network() if record is None else record, start, tmp_path / "kept")

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.asked, http.script, http.waits, http.load = [], [], [], load
        http.now, http.knows, http.lacks = pd.Timestamp("2024-12-01"), "ms", ()
        monkeypatch.setattr(open_meteo, "_now", lambda: http.now)
        monkeypatch.setattr(open_meteo, "sleep", http.waits.append)
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def test_no_archived_value_is_served_before_its_run_was_published(server):
    outlook = server.load()
    for seen in pd.date_range(T0, periods=30, freq="7h"):
        utc = hours_since_t0(seen) - 8
        age = utc - ahead(outlook, seen, range(1, 145), "pressure")
        assert age.min() >= 8 and age.max() < 8 + 24 + 12
        assert_array_equal(ahead(outlook, seen, range(1, 145), "temperature")[0], utc + np.arange(1, 145))
    assert_array_equal(ahead(outlook, T0, [1], "rain")[:, 0], [116.5, 116.5, 104])
    assert {(query["path"], query["latitude"]) for query in server.asked} == {("/archive", "30.75,40.0")}


def test_an_interrupted_download_carries_on_and_nothing_is_asked_twice(server):
    server.script = [quota("Minutely"), None, quota("Daily")]
    with pytest.raises(StudyError, match="429: Daily API.*is kept"):
        server.load()
    assert fingerprint(server.load(), with_versions=False) == fingerprint(server.load(), with_versions=False)
    assert [query["start_date"][5:] for query in server.asked] == ["02-26", "02-26", "03-11", "03-11"]
    assert server.waits == [61]
    moved = server.load(network(longitude=(116.41, 100, 104.06)))
    assert [query["longitude"] for query in server.asked[4:]] == ["100.0"] * 2
    assert_array_equal(ahead(moved, T0, [1], "rain")[:, 0], [116.5, 100, 104])


@pytest.mark.parametrize(("end", "step"), [("2024-03-10 10:00", "hour"), ("2024-03-09", "day")])
def test_only_the_newest_origin_sees_the_live_forecast(server, end, step):
    server.now, end, stride = pd.Timestamp("2024-03-10 04:30"), pd.Timestamp(end), {"hour": HOUR, "day": DAY}[step]
    seen = end + stride - HOUR
    passed = (pd.Timestamp("2024-03-10 12:00") - seen) // HOUR
    outlook = server.load(network(end, step))
    live = ahead(outlook, seen, range(1, 193), "pressure")[0]
    assert (live[:passed] < 9999).all() and (live[passed:] == 9999).all()
    assert (ahead(outlook, end - HOUR, range(1, 145), "pressure") < 9999).all()
    count = len(server.asked)
    server.load(network(end, step))
    assert len(server.asked) == count
    server.now += DAY
    later = server.load(network(end + DAY, step))
    assert (ahead(later, seen, range(1, 145), "pressure") < 9999).all()
    assert {query["path"] for query in server.asked[count:]} == {"/archive", "/forecast"}


@pytest.mark.parametrize(
    ("zone", "seen", "offsets"),
    [("Europe/Berlin", "2024-10-26 23:00", [2, 1]), ("Europe/Berlin", "2024-03-30 23:00", [1, 2])]
    + [("Asia/Kolkata", "2024-03-30 23:00", [5, 5])],
)
def test_the_records_own_clock(server, zone, seen, offsets):
    seen = pd.Timestamp(seen)
    outlook = server.load(network(seen), seen, timezone=zone)
    assert_array_equal(
        hours_since_t0(seen) + np.array([1, 12]) - ahead(outlook, seen, [1, 12], "temperature")[0], offsets
    )


def test_nulls(server):
    server.lacks = ("dew", "temperature_2m_previous_day1")
    outlook = server.load(model="jma_gsm")
    assert "dew_point" not in outlook.variables and server.asked[0]["models"] == "jma_gsm"
    assert_array_equal(ahead(outlook, T0 + 8 * HOUR, [1, 2], "temperature")[0], [1, 2])
    server.lacks = ("",)
    with pytest.raises(StudyError, match="no forecasts for these sites"):
        server.load()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(400, {"error": True, "reason": "Cannot initialize MultiDomains"})], "400: Cannot initialize"),
        ([quota("Hourly")], "Hourly.*is kept"),
        ([quota("Minutely")] * 3, "Minutely.*is kept"),
        ([(502, b"<html>")], "502: Bad Gateway"),
        ([(200, b'[{"hourly": {"ti')], "not what was asked for"),
        ([(200, [{"utc_offset_seconds": 0}] * 2)], "not what was asked for"),
        ([], "wind_speed_10m_previous_day1 is in km/h"),
    ],
)
def test_a_bad_reply_is_explained_and_not_kept(server, tmp_path, script, cause):
    server.script, server.knows = list(script), "kmh"
    with pytest.raises(StudyError, match=cause):
        server.load()
    assert not list(tmp_path.rglob("*.json")) and len(server.asked) == max(len(script), 1)


def test_what_cannot_work_is_not_asked(server, monkeypatch):
    monkeypatch.delenv("OPEN_METEO_API_KEY", raising=False)
    with pytest.raises(StudyError, match="`coordinates` for B"):
        server.load(network(longitude=(116, GAP, 104)))
    with pytest.raises(StudyError, match="ends on 2017-02-28, before"):
        server.load(network("2017-02-28"))
    with pytest.raises(StudyError, match="OPEN_METEO_API_KEY"):
        server.load(send_key=True)
    assert not server.asked


def test_an_unreachable_server_and_a_key_that_stays_private(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "secret")
    server.load(send_key=True)
    assert server.asked[0]["apikey"] == "secret"
    assert not any("secret" in path.read_text() for path in tmp_path.rglob("*.json"))
    server.shutdown()
    server.server_close()
    with pytest.raises(StudyError, match="127.0.0.1 can't be reached") as caught:
        server.load(model="other", send_key=True)
    assert "secret" not in str(caught.value)
