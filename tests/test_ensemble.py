"""The ensemble from its members' jobs to its intervals, and Chronos-2 among them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from helpers.data import StudyError, table, to_daily
from helpers.data.daily import TRAILING
from helpers.data.outlook import Outlook
from helpers.evaluation import TASKS
from helpers.evaluation.cache import Cache
from helpers.evaluation.ensemble import Panel, member_jobs, refit_dates, roster
from helpers.evaluation.jobs import Forecasts
from helpers.evaluation.leaks import check_for_leaks, other_future
from helpers.evaluation.profiles import PROFILES
from helpers.evaluation.runner import execute
from helpers.models import chronos
from helpers.models.base import Model
from helpers.models.baselines import Persistence
from helpers.models.members import RelativeNetwork, WeatherNetwork
from helpers.models.tabular import LightGBM, Ridge

DATES = list(pd.to_datetime(["2021-05-08", "2021-05-18", "2021-05-25"]))


@pytest.fixture(scope="module")
def tiny_weights(tmp_path_factory):
    """Chronos-2's own architecture, small and untrained, so that no test needs a download."""
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 16)
    own = {
        "context_length": 512,
        "use_reg_token": True,
        "max_output_patches": 16,
        "quantiles": [n / 10 for n in range(1, 10)],
        **patches,
    }
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "initializer_factor": 1.0}
    torch.manual_seed(0)
    model = Chronos2Model(Chronos2CoreConfig(**sizes, chronos_config=own, chronos_pipeline_class="Chronos2Pipeline"))
    model.config.architectures = ["Chronos2Model"]
    model.save_pretrained(folder := tmp_path_factory.mktemp("chronos"))
    return folder


@pytest.fixture
def pretrained(tiny_weights, monkeypatch):
    monkeypatch.setenv("AIRSTUDY_CHRONOS", str(tiny_weights))
    monkeypatch.setenv("AIRSTUDY_WORKERS", "1")
    return chronos.Chronos()


def forecasts_of_weather(record, changed_after=None, since="2021-01-01"):
    """Issued at noon every day for 8 days: the measured temperature, and a variable that the record lacks."""
    measured = table(record, "temperature").mean(axis=1)
    issued = pd.date_range(f"{since} 12:00", measured.index[-1], freq="D").repeat(192)
    times = issued + pd.to_timedelta(np.arange(len(issued)) % 192 + 1, "h")
    values = measured.reindex(times).to_numpy() + 20 * (issued > (changed_after or issued[-1]))
    rows = pd.DataFrame({"issued": issued, "time": times, "temperature": values, "pressure_max": 1000 - values})
    return Outlook.from_table(rows, list(record.indexes["site"]))


def panels(bases, members):
    pieces = [(job, job.forecast(job.fit().model)) for job in member_jobs(bases, members, DATES)]
    return [Panel.of(base, DATES[0], pieces) for base in bases]


@pytest.mark.parametrize(("step", "hour"), [("hour", 21), ("day", 23)])
def test_neither_the_ensemble_nor_its_intervals_change_with_the_future(job_for, small_record, pretrained, step, hour):
    record = small_record.sel(time=slice("2021-03-20", None)).copy()
    after, weather = pd.Timestamp("2021-05-24") + pd.Timedelta(hours=hour), record.copy()  # a new fit's first origin
    record = record if step == "hour" else to_daily(record)
    tasks = [name for name, task in TASKS.items() if step in ("hour", task.step)]

    def issued(outlook):
        bases = [job_for(Persistence(), task, record=record, issue_hour=hour, outlook=outlook) for task in tasks]
        return [
            (panel, panel.ensemble())
            for panel in panels(bases, [Ridge(), RelativeNetwork(), WeatherNetwork(), pretrained])
        ]

    honest = issued(forecasts_of_weather(weather))
    with other_future(record, after, keep_weather=False):
        changed = issued(forecasts_of_weather(weather, changed_after=after))
    for (panel, first), (_, second) in zip(honest, changed):
        before = panel.origins <= after
        assert len(panel.members) == (2 if panel.base.task.name == "next-hour" else 4)
        assert (first["q10"] <= first["forecast"]).all() and (first["forecast"] <= first["q90"]).all()
        for name in first:
            np.testing.assert_allclose(first[name][before], second[name][before], rtol=1e-5, err_msg=name)
            assert not np.allclose(first[name][~before], second[name][~before])


def test_the_members_that_need_weights_or_weather_leak_nothing(job_for, small_record, pretrained):
    check_for_leaks(job_for(pretrained, "60-hours", issue_hour=8))
    check_for_leaks(job_for(WeatherNetwork(), "60-hours", protocol="known-weather"))
    for model in (LightGBM(), Ridge()):
        check_for_leaks(job_for(model, "week", issue_hour=8, outlook=forecasts_of_weather(small_record)))


def test_windows_hold_only_the_weather_forecasts_that_were_out(job_for, small_record):
    outlook = forecasts_of_weather(small_record, changed_after=pd.Timestamp("2021-05-17"))
    tomorrow = table(small_record, "temperature").loc["2021-05-18"].to_numpy().mean()
    for hour, shift in [(11, 0), (12, 20)]:
        windows = job_for(Persistence(), "next-day", issue_hour=hour, outlook=outlook).tested()[0]
        assert windows.ahead()[0, 0, 0, 0] == pytest.approx(tomorrow + shift, abs=1e-3)


def test_a_model_that_never_saw_a_weather_forecast_is_not_moved_by_one(job_for, small_record):
    late = forecasts_of_weather(small_record, since="2021-05-20")
    for model in (LightGBM(), Ridge()):
        job = job_for(model, "60-hours", outlook=late)
        fitted, warmer = job.fit().model, replace(job, outlook=replace(late, values=late.values + 9))
        np.testing.assert_allclose(job.forecast(fitted).values["forecast"], warmer.forecast(fitted).values["forecast"])


def test_the_weather_member_has_no_weight_until_it_has_erred_on_forecasts(job_for, small_record):
    base = job_for(Persistence(), "60-hours", outlook=forecasts_of_weather(small_record, since="2021-05-22"))
    (panel,) = panels([base], [Persistence(), WeatherNetwork()])
    moved = ~np.isclose(panel.blend()[0], panel.only(["persistence"]).blend()[0]).all(axis=(1, 2))
    assert panel.origins[moved][0] == pd.Timestamp("2021-05-23 23:00")


@pytest.mark.parametrize(("target", "hour"), [("PM2.5", 23), ("PM2.5", 8), ("O3", 15)])
def test_a_perfect_trajectory_gives_each_task_its_own_truth(job_for, small_record, target, hour):
    class Oracle(RelativeNetwork):
        fit = Model.fit

        def predict(self, windows):
            return (
                np.nan_to_num(table(whole, target).reindex(windows.times().ravel()).to_numpy())
                .reshape(len(windows), windows.leads, -1, 1)
                .swapaxes(1, 2)
            )

    whole = small_record.fillna(30.0)
    options = {"record": whole, "targets": (target,), "issue_hour": hour}
    for panel in panels([job_for(Persistence(), task, **options) for task in TASKS], [Oracle("oracle")]):
        cases = panel.cases("oracle")
        np.testing.assert_allclose(cases["forecast"], cases["observed"], rtol=1e-5)
        assert len(cases) == np.isfinite(panel.base.tested()[1].truth()).sum()


def test_a_trailing_index_is_read_at_the_end_of_its_day(job_for, small_record):
    record = small_record.sel(variable=["PM2.5"]).assign_coords(statistic=("variable", [TRAILING]))
    base = job_for(Persistence(), "week", record=record, issue_hour=21)
    (job,) = member_jobs([base], [RelativeNetwork()], DATES[:1])
    windows = job.tested()[0]
    hours = np.broadcast_to(windows.calendar("hour")[:, None, :, None], windows.shape)
    panel = Panel.of(base, DATES[0], [(job, Forecasts(windows.origins, {"forecast": hours}))])
    assert (panel.members["ensemble/network"][0, :-1] == 23).all()


def test_a_zero_held_through_an_outage_is_not_taken_for_the_level(job_for, small_record):
    record = small_record[:, :1].sel(variable=["PM2.5"]).copy()
    record.loc["2021-04-01":"2021-04-30"] = np.nan
    record.loc["2021-03-31 23:00"] = 0
    (panel,) = panels([job_for(Persistence(), "week", record=record)], [Ridge(), RelativeNetwork()])
    assert panel.ensemble()["q90"].max() < 3 * float(record.max())


def test_chronos_gives_its_pipelines_quantiles_and_computes_an_origin_once(job_for, small_record, pretrained, tmp_path):
    from chronos import Chronos2Pipeline

    pretrained.half = False
    short = small_record.sel(time=slice(None, "2021-05-28"))
    results = execute(
        member_jobs([job_for(Persistence(), "60-hours", record=short)], [pretrained], DATES[2:]), Cache(tmp_path)
    )
    context = table(short, "PM2.5").loc[:"2021-05-24"].to_numpy(np.float32)[-512:].T.copy()
    peer = Chronos2Pipeline.from_pretrained(chronos.weights_folder())
    (quantiles,), _ = peer.predict_quantiles(context[None], 60, [0.5])
    np.testing.assert_allclose(results[0].forecasts.values["forecast"][0], quantiles.clamp(min=0), rtol=1e-4, atol=1e-4)
    longer = execute(member_jobs([job_for(Persistence(), "60-hours")], [pretrained], DATES[2:]), Cache(tmp_path))
    assert [r.forecast_key for r in longer][:-2] == [r.forecast_key for r in results]


def test_without_the_pretrained_model_the_ensemble_goes_on_and_says_why(small_run, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.delenv("AIRSTUDY_CHRONOS", raising=False)
    monkeypatch.setattr(chronos, "snapshot_download", unreachable)
    members, why = roster(small_run().study, PROFILES["standard"])
    assert [m.name for m in members] == ["lightgbm", "ensemble/network", "ridge"] and "could not be downloaded" in why
    assert "quick profile" in roster(small_run().study, PROFILES["quick"])[1]
    assert "leaves it out" in roster(small_run(extra="leave_out: chronos-2").study, PROFILES["standard"])[1]
    with pytest.raises(StudyError, match="leave_out"):
        small_run(extra="leave_out: chronos")


def test_refits_share_out_the_period_and_validate_on_measured_days(job_for, small_record):
    assert refit_dates(DATES[0], DATES[0] + pd.Timedelta(days=1), 4) == DATES[:1]
    record = small_record.copy()
    record.loc["2021-04-15":"2021-05-07", :, "PM2.5"] = np.nan
    (panel,) = panels([job_for(Persistence(), "next-day", record=record)], [LightGBM()])
    assert np.isfinite(panel.members["lightgbm"][0]).all()
