"""The forecasts that have been issued, and their scores as observations arrive."""

from pathlib import Path

import pandas as pd

from helpers.data.aqi import daily_aqi
from helpers.data.record import names
from helpers.data.study import Study
from helpers.data.writing import atomically
from helpers.evaluation.issuing import Issue, index_pollutants

FOLDER = "forecasts"
NEEDED = ["site", "variable", "step", "origin", "time", "lead", "forecast", "q10", "q90", "persistence"]


def keep(issue: Issue, out: Path) -> None:
    """One Parquet file for each time of issue. Issuing again from the same newest step replaces it."""
    with atomically(out / FOLDER / f"{issue.issued:%Y-%m-%dT%H}.parquet") as temporary:
        text = dict.fromkeys(["category", "primary", "standard"], "str")
        issue.rows.astype(text | {"limit": float, "chance": float}).to_parquet(temporary, index=False)


def _observations(study: Study, since: pd.Timestamp) -> pd.DataFrame:
    frames = []
    for step, record in {"day": study.daily, study.step: study.record}.items():
        values = record.sel(time=slice(since, None), variable=[name for name in study.air if name in names(record)])
        wide = values.stack(case=["time", "site"]).to_pandas().T
        if step == "day" and "AQI" not in study.targets and (counted := index_pollutants(study)):
            wide["AQI"] = daily_aqi(wide[counted], study.settings.aqi_standard)["aqi"]
        frames.append(wide.melt(value_name="observed", var_name="variable", ignore_index=False).assign(step=step))
    return pd.concat(frames).dropna().reset_index()


def verified(study: Study, out: Path) -> pd.DataFrame:
    """Every kept forecast whose time has since been measured, as a table of cases with a `horizon`."""
    issued = pd.read_parquet(sorted((out / FOLDER).glob("????-??-??T??.parquet")), columns=NEEDED)  # type: ignore[call-overload]
    cases = issued.merge(_observations(study, issued["origin"].min()), on=["site", "variable", "step", "time"])
    horizon = pd.Series("days 2 to 7", cases.index).mask(cases["lead"] == 1, "next day")
    return cases.assign(horizon=horizon.mask(cases["step"] == "hour", "60 hours"))
