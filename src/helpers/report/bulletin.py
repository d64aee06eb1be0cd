"""What a duty forecaster sends on: one page, and the table behind it."""

import base64
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator, WeekdayLocator
from matplotlib.figure import Figure

from helpers.data.aqi import categories
from helpers.data.open_meteo import CREDIT
from helpers.data.record import table
from helpers.data.study import Study
from helpers.data.variables import label
from helpers.data.writing import check_ours, write_csv, write_text
from helpers.evaluation import archive
from helpers.evaluation.issuing import Issue
from helpers.evaluation.scores import coverage, scores
from helpers.report import figures, style
from helpers.report.pages import PAGE_MARK, fill
from helpers.report.words import SIMULATED, amount, listing, percent

MOST_SITES = 16  # on the page; forecast.csv has them all
MARKS = {"forecast.csv": b"last_measured", "forecast_scores.csv": b"horizon", "bulletin.html": PAGE_MARK}
STALE_AFTER = {"hour": pd.Timedelta(hours=3), "day": pd.Timedelta(0)}


def stale_sites(study: Study, issue: Issue) -> list[str]:
    """A sentence for each group of sites whose forecast doesn't start from a recent measurement of their own."""
    last = issue.rows[issue.rows["variable"].isin(issue.variables)].drop_duplicates(["site", "variable"])
    late = last[~(issue.issued - last["last_measured"] <= STALE_AFTER[study.step])]
    form, groups = "%Y-%m-%d %H:00" if study.step == "hour" else "%Y-%m-%d", {}  # type: ignore[var-annotated]
    for (site, since), rows in late.groupby(["site", "last_measured"], sort=False, dropna=False):
        every = len(rows) == last["variable"].nunique() > 1
        what = "nothing" if every else "no " + ", ".join(label(name, False) for name in rows["variable"])
        groups.setdefault(f"{what} {'on record' if pd.isna(since) else f'since {since:{form}}'}", []).append(site)
    return [f"{listing(sites)}: {what}" for what, sites in groups.items()]


def main_variable(study: Study, issue: Issue) -> str:
    """The first target, unless it could not be forecast."""
    current = set(issue.current["variable"])
    return next(name for name in [*study.targets, *study.air] if name in current)


def headline(study: Study, issue: Issue) -> str:
    """The first day in a sentence or two."""
    first = issue.current.query("step == 'day' and lead == 1")
    target = main_variable(study, issue)
    own, index = first[first["variable"] == target], first[first["variable"] == "AQI"]
    sentences = [f"{first['time'].iloc[0]:%A %Y-%m-%d}:"]
    if len(index):
        worst = index.loc[index["forecast"].idxmax()]
        cause = listing(label(name, False) for name in str(worst["primary"]).split(", ") if name in study.air)
        where = f"highest at {worst['site']}, with " * (len(study.sites) > 1)
        sentences.append(f"the AQI will be {where}{worst['forecast']:.0f} ({worst['category']})")
        sentences[-1] += f", mainly from {cause}." if cause != "none" else "."
    if target != "AQI":
        sentences.append(f"{label(target, False)} will average {amount(own['forecast'].mean(), target)}.")
    if own["chance"].notna().any():
        limit, likely = amount(own["limit"].iloc[0], target), int((own["chance"] > 0.5).sum())
        chance = f"more likely than not at {likely} of {len(own)} sites" if likely and len(own) > 1 else ""
        chance = chance or f"{'at most ' * (len(own) > 1)}{percent(max(own['chance'].max(), 0.01), 0)} likely"
        sentences.append(f"Passing the daily limit of {limit} is {chance}.")
    return " ".join(sentences)


def fan(axes: Axes, past: pd.Series, ahead: pd.DataFrame) -> None:
    """The end of a measured series, then the forecast with its interval."""
    hourly = len(ahead) > 7
    axes.plot(past.iloc[-36 if hourly else -10 :], color=style.INK, label="measured")
    axes.plot(ahead["forecast"], color=style.ACCENT, label="forecast")
    axes.fill_between(
        ahead.index, ahead["q10"], ahead["q90"], color=style.ACCENT, alpha=0.2, lw=0, label="80% interval"
    )
    axes.xaxis.set_major_locator(DayLocator() if hourly else WeekdayLocator(ahead.index[0].dayofweek))
    axes.xaxis.set_major_formatter(DateFormatter("%a" if hourly else "%d %b"))


def outlook_figure(study: Study, issue: Issue) -> Figure:
    """Each variable's recent past and its forecast at the record's own step, averaged over the sites."""
    ahead = issue.current[issue.current["step"] == study.step]
    ahead = ahead[ahead["variable"].isin(issue.variables)]
    groups = ahead.groupby("variable", sort=False)
    figure, axes = figures.panels(len(groups), 4 if len(groups) > 6 else 3, 1.6 if len(groups) > 3 else 2.4)
    for each, (name, rows) in zip(axes, groups):
        mean = rows.groupby("time")[["forecast", "q10", "q90"]].mean()
        fan(each, table(study.record, str(name))[rows["site"].unique()].mean(axis=1), mean)
        each.set(title=label(str(name)), ylim=(0, None))
    figures.legend(figure)
    return figure


def track_record(study: Study, out: Path) -> pd.DataFrame:
    """The scores of past forecasts, by variable and horizon. It is empty until one has been measured against."""
    cases, by = archive.verified(study, out), ["variable", "horizon"]
    if cases.empty:
        return pd.DataFrame(columns=[*by, "issues", "n", "mae", "bias", "skill", "coverage"])
    result = scores(cases, by)[["n", "mae", "bias", "skill"]].assign(coverage=coverage(cases, by))
    result.insert(0, "issues", cases.groupby(by)["origin"].nunique())
    return result.reset_index()


def publish(study: Study, issue: Issue, out: Path, profile: str) -> pd.DataFrame:
    """Write forecast.csv, bulletin.html and forecast_scores.csv, and keep the forecast. Returns the scores."""
    for name, mark in MARKS.items():
        check_ours(out / name, mark)
    archive.keep(issue, out)
    record = track_record(study, out)
    days = issue.current[issue.current["step"] == "day"]
    target = main_variable(study, issue)
    shown = days[days["variable"] == ("AQI" if "AQI" in set(days["variable"]) else target)]
    first_day = days[(days["variable"] == target) & (days["lead"] == 1)].set_index("site")
    ranked = first_day.assign(shown=shown[shown["lead"] == 1].set_index("site")["forecast"])
    worst = ranked.sort_values(["shown", "forecast"], ascending=False).index[:MOST_SITES]
    asked = study.settings.weather_forecasts
    page = fill(
        "bulletin.html",
        study=study,
        issue=issue,
        caveat=SIMULATED * study.simulated + "The quick profile barely trains its models." * (profile == "quick"),
        age=0 if study.simulated else (pd.Timestamp.now() - issue.issued).days,
        headline=headline(study, issue),
        target=target,
        shown=shown["variable"].iloc[0],
        dates=days["time"].unique(),
        first_day=first_day.to_dict("index"),
        today=issue.today.nlargest(1, "aqi").to_dict("index"),
        week={site: shown[shown["site"] == site].to_dict("records") for site in worst},
        colours=categories(study.settings.aqi_standard),
        image=base64.b64encode(figures.png(outlook_figure(study, issue), dpi=150)).decode(),
        stale=stale_sites(study, issue),
        record=record[record["variable"] == target].to_dict("records"),
        weather_credit=CREDIT if asked and asked.open_meteo else "",
    )
    write_csv(out / "forecast.csv", issue.rows)
    write_csv(out / "forecast_scores.csv", record)
    write_text(out / "bulletin.html", page)
    return record
