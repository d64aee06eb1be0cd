"""Readings from many files become one network: one clock, one step, and weather and a position for each site."""

import datetime as dt
import re
from collections import defaultdict
from itertools import chain, pairwise

import numpy as np
import pandas as pd
import xarray as xr

from helpers.data.clock import DAY, HOUR, offsets_in, standard_offset, zone_label
from helpers.data.daily import to_daily
from helpers.data.files import naming
from helpers.data.headings import FORMULA
from helpers.data.layouts import zone_named
from helpers.data.project import DATA, StudyError
from helpers.data.quality import assemble
from helpers.data.reader import Account, Readings
from helpers.data.record import STEPS, make_record, names
from helpers.data.settings import Settings
from helpers.data.variables import AIR, VARIABLES
from helpers.data.weather import with_derived_weather

LONGEST_SPAN = 60 * 366  # days
STRAY = 180  # days from the rest, beyond which a day or two are asked about
MOST_VALUES = 250_000_000


def _set_clock(hourly: list[Readings], settings: Settings, notes: list[str]) -> None:
    """Put every time on one clock without daylight saving, and inside the hour that its value covers."""
    local = zone_named(settings.timezone) if settings.timezone else None
    offsets = {}
    for number, part in enumerate(hourly):
        if isinstance(offset := local if part.offset is None else part.offset, dt.tzinfo):
            with naming(part.file):
                offset = offsets_in(offset, part.time, part.instrument + (part.site << 34), part.ending)
        if offset is not None:
            offsets[number] = offset
    if offsets:
        air = [offset for number, offset in offsets.items() if hourly[number].variable in AIR] or offsets.values()
        clock = standard_offset(local, int(hourly[0].time.max())) if local else min(int(each.min()) for each in air)
        unsaid = [part for number, part in enumerate(hourly) if number not in offsets]
        if unsaid and (said := [hourly[number] for number, offset in offsets.items() if not offset.any()]):
            raise StudyError(
                f"{said[0].file} has times in UTC, and {unsaid[0].file} names no zone. Give the clock of the latter "
                "in a study file, as in `timezone: UTC+8`"
            )
        for number, offset in offsets.items():
            hourly[number].time = hourly[number].time - offset + clock
        advice = "" if local or clock else " For local days, give the zone, as in `timezone: UTC+8`."
        notes.append(f"Times and days are those of {zone_label(clock)} all year.{advice}")
    for part in hourly:
        if part.variable in AIR and ((part.time % HOUR != 0) & (part.span >= HOUR)).any():
            notes.append("Hourly values whose times are not on the hour are filed under the hour that they fall in.")
        if part.ending:
            part.time = part.time - 1
            notes.append("Stamps mark the end of each hour, so a value is filed under the hour's start.")


def _axis(air: list[Readings], step: str, settings: Settings) -> pd.DatetimeIndex:
    """Every step of the days that have air-quality values."""
    by_part = [(part.time // DAY).ravel() for part in air]
    days, counts = np.unique(np.concatenate(by_part).astype("datetime64[D]"), return_counts=True)
    wanted = (days >= np.datetime64(settings.since or "0001")) & (days <= np.datetime64(settings.until or "9999"))
    days, counts = days[wanted], counts[wanted]
    if not len(days):
        raise StudyError(f"{air[0].file}: no value is left between `since` and `until`")

    def where(day: np.datetime64) -> str:
        return f"{day} ({next(part.file for part, own in zip(air, by_part) if day.astype(int) in own)})"

    if (days[-1] - days[0]).astype(int) > LONGEST_SPAN:
        raise StudyError(
            f"times run from {where(days[0])} to {where(days[-1])}, over the limit of 60 years. Correct the year, or "
            "keep a part with `since: DATE` or `until: DATE` in a study file"
        )
    if not 1900 < days[0].item().year < 2200:
        raise StudyError(f"{where(days[0])} can't be the day of a reading: write its year in the Gregorian calendar")
    for gap in np.flatnonzero(np.diff(days).astype(int) > STRAY) if counts.sum() > 20 else []:
        early = counts[: gap + 1].sum() < counts.sum() / 2
        key, stray, edge = ("since", gap, gap + 1) if early else ("until", gap + 1, gap)
        if (gap < 2 if early else gap > len(days) - 4) and not getattr(settings, key):
            raise StudyError(
                f"{where(days[stray])} is {days[gap + 1] - days[gap]} from the others: is its year mistyped? Correct "
                f"it, or leave it out with `{key}: {days[edge]}` in a study file"
            )
    return pd.date_range(days[0], days[-1] + np.timedelta64(1, "D"), freq=STEPS[step], inclusive="left")


def _join_files(account: Account, settings: Settings) -> None:
    """Sites that are named after files are one, if the names differ only in a date or pollutant and none overlaps."""
    named = {
        *settings.sites,
        *settings.coordinates,
        *chain(*settings.rename_sites.items(), *settings.weather_from.items()),
    }
    groups = defaultdict(list)
    for part in (part for part in account.readings if len(part.sites) == 1 and part.sites[0] in account.named_by_file):
        rest = re.sub(
            rf"(?i){FORMULA}|(?<![a-z])co(?![a-z])|(?<!\d)(19|20)\d\d([-_.]?\d\d){{0,2}}(?!\d)", "", part.sites[0]
        )
        groups[rest.strip(" _-.()") or "site"].append(part)
    for name, parts in groups.items():
        sites = list(dict.fromkeys(part.sites[0] for part in parts))
        periods = sorted({(part.variable, part.time.min(), part.time.max(), part.sites[0]) for part in parts})
        overlap = any(a[0] == b[0] and a[3] != b[3] and b[1] < a[2] for a, b in pairwise(periods))
        if len(sites) > 1 and not overlap and named.isdisjoint(sites):
            for part in parts:
                part.sites = [name]
            if sites[0] in account.coordinates:
                account.coordinates[name] = account.coordinates[sites[0]]
            account.notes.append(f"The files {', '.join(sites[:8])} are taken for one site, called “{name}”.")


def _share_weather(readings: list[Readings], sites: list[str], settings: Settings, notes: list[str]) -> list[Readings]:
    """The weather again under the name of each site that it serves. One that stands apart serves all."""
    weather = [part for part in readings if part.variable not in AIR]
    stations = list(dict.fromkeys(site for part in weather for site in part.measured()))
    for site, source in settings.weather_from.items():
        if site not in sites or source not in stations:
            known = f"the sites are {', '.join(sites[:8])} and the weather is from {', '.join(stations[:8]) or 'none'}"
            raise StudyError(f"`weather_from` has {site}: {source}, but {known}")
    served = {site: settings.weather_from[site] for site in sites if site in settings.weather_from}
    if len(stations) == 1 and not served and stations[0] not in sites:
        served = dict.fromkeys(sites, stations[0])
        notes.append(f"The weather at {stations[0]} serves every site.")
    spare = [station for station in stations if station not in [*sites, *served.values()]]
    if spare and (lacking := [site for site in sites if site not in [*stations, *served]]):
        line = f"weather_from: {{{lacking[0]}: {spare[0]}}}"
        notes.append(f"The weather at {', '.join(spare[:8])} is left out. To use it, add a line such as `{line}`.")
    copies = [
        part.renamed({source: site}) for site, source in served.items() for part in weather if source in part.sites
    ]
    own = [part.renamed({name: name for name in part.sites if name not in served}) for part in weather]
    return [part for part in readings if part.variable in AIR] + own + copies


def _step(air: list[Readings], settings: Settings) -> str:
    """As the study says, or else hourly if the first target has hours."""
    have = {part.variable for part in air}
    target = next(name for name in [*settings.target, *AIR] if name in have)
    hourly = any(part.step == "hour" for part in air if part.variable == target)
    if settings.step == "hour" and not hourly:
        raise StudyError(f"{air[0].file}: the study has `step: hour`, but its {target} is daily")
    return settings.step or ("hour" if hourly else "day")


def _by_day(hours: xr.DataArray, days: xr.DataArray | None, standard: str) -> xr.DataArray:
    """Daily values from the hours, except where the files give their own."""
    derived = to_daily(with_derived_weather(hours), standard).drop_sel(
        variable=["wind_east", "wind_north"], errors="ignore"
    )
    parts = [derived] if days is None else [derived, days]
    variables = [name for name in VARIABLES if any(name in names(part) for part in parts)]
    first, last = (part.reindex(variable=variables).to_numpy() for part in (derived, parts[-1]))
    statistics = {name: each for part in parts for name, each in zip(names(part), part["statistic"].to_numpy())}
    values = np.where(np.isnan(last), first, last)
    return make_record(values, derived.indexes["time"], names(derived, "site"), variables, "day", statistics)


def _located(record: xr.DataArray, found: dict[str, tuple[float, float]], settings: Settings) -> xr.DataArray:
    """The study's own coordinates and the files', or else the built-in list's if it knows every site."""
    sites = names(record, "site")
    if unknown := [site for site in settings.coordinates if site not in sites]:
        raise StudyError(f"`coordinates` names {', '.join(unknown)}, which the study doesn't have")
    known = pd.DataFrame.from_dict(found | settings.coordinates, "index", columns=["longitude", "latitude"])
    if known.empty and set(sites) <= set((listed := pd.read_csv(DATA / "coordinates.csv", index_col="site")).index):
        known = listed
    return record.assign_coords({axis: ("site", known[axis].reindex(sites).to_numpy(float)) for axis in known})


def combine(account: Account, settings: Settings) -> tuple[xr.DataArray, pd.DataFrame]:
    """The record, and what quality control removed. Each decision on the way is added to the account's notes."""
    notes, first = account.notes, account.files[0]["file"]
    _join_files(account, settings)
    air = [part for part in account.readings if part.variable in AIR and not np.isnan(part.value).all()]
    listed = dict.fromkeys(chain.from_iterable(part.sites for part in account.readings if part.variable in AIR))
    if absent := [site for site in settings.sites if site not in listed]:
        raise StudyError(f"`sites` names {', '.join(absent)}, but no file has air-quality values there")
    if not air:
        unread, line = account.files[0]["left out"], "layouts: [{aliases: {COLUMN: PM2.5}}]"
        left_out = f" Left out: {unread}. To read one, name it in a study file, as in `{line}`" * bool(unread)
        raise StudyError(f"{first} has no valid values of {', '.join(AIR)}.{left_out}")
    _set_clock([part for part in account.readings if part.step == "hour"], settings, notes)
    if (step := _step(air, settings)) == "hour":
        air, daily = [part for part in air if part.step == "hour"], [p for p in account.readings if p.step == "day"]
        account.readings = [part for part in account.readings if part.step == "hour"]
        if left_out := ", ".join(dict.fromkeys(part.variable for part in daily if not np.isnan(part.value).all())):
            notes.append(f"Daily values of {left_out} are left out of an hourly study. `step: day` would use them.")
    measured = set(chain.from_iterable(part.measured() for part in air))
    sites = list(dict.fromkeys(settings.sites)) or [site for site in listed if site in measured]
    measured |= {
        site
        for part in account.readings
        if part.variable not in AIR and part.site.size == 1
        for site in part.measured()
    }
    if not settings.sites and (empty := [site for site in listed if site not in measured]):
        notes.append(f"Sites without a valid air-quality value are left out: {', '.join(empty[:8])}.")
    if len(by_file := [site for site in sites if site in account.named_by_file]) > 1 and not settings.sites:
        line = f"rename_sites: {{{by_file[1]}: {by_file[0]}}}"
        notes.append(f"Each file is taken for a site of its name. If two are one site, add a line such as `{line}`.")
    readings, records, removed = _share_weather(account.readings, sites, settings, notes), {}, []
    for each in dict.fromkeys(part.step for part in readings):
        own, times = [part for part in readings if part.step == each], _axis(air, each, settings)
        if (size := len(times) * len(sites) * len({part.variable for part in own})) > MOST_VALUES:
            raise StudyError(
                f"{first}: a record of {size:,} values is over the limit of {MOST_VALUES:,}: keep fewer `sites`"
            )
        records[each], log = assemble(own, times, sites, each, settings.duplicates, notes)
        removed.append(log)
    if any(part.variable == "O3" and part.step == "day" and not part.statistic for part in air):
        line = "layouts: [{statistics: {O3: mean}}]"
        notes.append(f"A day's O3 is taken to be its maximum 8-hour mean. If it is the day's mean, add `{line}`.")
    if step == "day" and "hour" in records:
        records["day"] = _by_day(records["hour"], records.get("day"), settings.aqi_standard)
        notes.append("Hourly values are turned into daily ones, where a day has 20 valid hours.")
    return _located(records[step], account.coordinates, settings), pd.concat(removed, ignore_index=True)
