"""A study: its settings, the record that they lead to, and what happened on the way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import xarray as xr

from helpers.data import files
from helpers.data.daily import to_daily
from helpers.data.layouts import LAYOUTS
from helpers.data.progress import progress
from helpers.data.project import DATA, StudyError
from helpers.data.quality import assemble
from helpers.data.reader import read_file
from helpers.data.record import names, table
from helpers.data.settings import Settings, locate, read_settings
from helpers.data.simulate import simulate
from helpers.data.variables import AIR, WEATHER
from helpers.data.weather import with_derived_weather

FEWEST_DAYS = {"training": 21, "validation": 7, "test": 7}


@dataclass
class Study:
    """Everything a notebook knows about the data."""

    name: str
    settings: Settings
    record: xr.DataArray
    targets: list[str]
    validation_from: pd.Timestamp
    test_from: pd.Timestamp
    files: pd.DataFrame  # how each file was understood
    removed: pd.DataFrame  # what quality control removed, by check, variable and site
    checksums: dict[str, str]

    @cached_property
    def daily(self) -> xr.DataArray:
        return to_daily(self.record, self.settings.aqi_standard)

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @property
    def step(self) -> str:
        return self.record.attrs["step"]

    @property
    def sites(self) -> list[str]:
        return names(self.record, "site")

    @property
    def air(self) -> list[str]:
        """The pollutants, index and ions that the record has."""
        return [name for name in names(self.record) if name in AIR]

    @property
    def weather(self) -> list[str]:
        return [name for name in names(self.record) if name in WEATHER]

    @property
    def simulated(self) -> bool:
        return self.settings.simulate is not None

    @property
    def coordinates(self) -> pd.DataFrame:
        """Longitude and latitude of the sites that have them."""
        position = {axis: self.record[axis].to_numpy() for axis in ("longitude", "latitude")}
        return pd.DataFrame(position, pd.Index(self.sites, name="site")).dropna()


def _read(sources: list[files.Source], settings: Settings) -> tuple[xr.DataArray, pd.DataFrame, pd.DataFrame]:
    read = [read_file(source, settings) for source in progress(sources, "Reading files")]
    readings = [part for parts, _ in read for part in parts]
    found = list(dict.fromkeys(site for part in readings if part.variable in AIR for site in part.sites))
    if absent := [site for site in settings.sites if site not in found]:
        raise StudyError(f"`sites` names {', '.join(absent)}, but no file has air-quality values there")
    if not found:
        raise StudyError(f"{sources[0].path} has no values of {', '.join(AIR)}")
    record, removed = assemble(readings, list(dict.fromkeys(settings.sites)) or found)
    return _locate_sites(record, settings), pd.DataFrame([line for _, line in read]), removed


def _locate_sites(record: xr.DataArray, settings: Settings) -> xr.DataArray:
    """The study's own coordinates, or else the built-in list's if it knows every site."""
    sites = names(record, "site")
    known = pd.DataFrame.from_dict(settings.coordinates, "index", columns=["longitude", "latitude"])
    if unknown := [site for site in known.index if site not in sites]:
        raise StudyError(f"`coordinates` names {', '.join(unknown)}, which the study doesn't have")
    if known.empty and set(sites) <= set((listed := pd.read_csv(DATA / "coordinates.csv", index_col="site")).index):
        known = listed
    return record.assign_coords({axis: ("site", known[axis].reindex(sites).to_numpy(float)) for axis in known})


def _trim(record: xr.DataArray, settings: Settings) -> tuple[xr.DataArray, list[str]]:
    """The record from its first air-quality value to its last, without empty variables; and the targets."""
    if settings.until:
        record = record.sel(time=slice(None, str(settings.until)))
    record = record.isel(variable=record.notnull().any(("time", "site")).to_numpy())
    air = [name for name in names(record) if name in AIR]
    if absent := [name for name in settings.target or air[:1] or ["pollutant"] if name not in air]:
        raise StudyError(f"the data has no valid {absent[0]} value; it has {', '.join(names(record)) or 'nothing'}")
    times = record.indexes["time"][record.sel(variable=air).notnull().any(("site", "variable")).to_numpy()]
    return with_derived_weather(record.sel(time=slice(times[0], times[-1]))), settings.target or air[:1]


def _periods(record: xr.DataArray, targets: list[str], settings: Settings) -> tuple[pd.Timestamp, pd.Timestamp]:
    """When validation and the test start: as the study says, or at 70% and 80% of the targets' span."""
    measured = pd.DataFrame({name: table(record, name).notna().any(axis=1) for name in targets}).resample("D").max()
    days = measured.index[measured.any(axis=1)]
    start, span = days[0], (days[-1] - days[0]).days + 1
    test = pd.Timestamp(settings.test_from or start + pd.Timedelta(days=round(0.8 * span)))
    validation = pd.Timestamp(settings.validation_from or start + pd.Timedelta(days=round((test - start).days * 7 / 8)))
    edges = [start, validation, test, days[-1] + pd.Timedelta(days=1)]
    for (period, needed), begin, end in zip(FEWEST_DAYS.items(), edges, edges[1:]):
        counts = measured[(measured.index >= begin) & (measured.index < end)].sum()
        if counts.min() < needed:
            raise StudyError(
                f"the {period} period, {begin:%Y-%m-%d} to {end:%Y-%m-%d}, has {counts.min()} days of "
                f"{counts.idxmin()} and needs {needed}. Give more data, or move `validation_from` and `test_from`"
            )
    return validation, test


def load_study(study: str | Path, remember: Callable = lambda key, compute: compute()) -> Study:
    """Read a built-in study, a study file or a data file. `remember(key, compute)` may keep what was read."""
    path = locate(study)
    settings = read_settings(path)
    sources = [source for pattern in settings.files for source in files.find(pattern, path.parent)]
    sources = list(dict.fromkeys(sources + [source for name in settings.datasets for source in files.dataset(name)]))
    on_disk = files.checksums(sources)
    checksums = {"/".join(file.parts[-2:]): checksum for file, checksum in on_disk.items()}

    def read() -> Study:
        if settings.simulate:
            record = simulate(**settings.simulate.model_dump()).record
            if absent := [site for site in settings.sites if site not in names(record, "site")]:
                raise StudyError(f"{path}: the simulated network has no site {absent[0]!r}")
            record = record.sel(site=settings.sites or slice(None))
            understood, removed = pd.DataFrame(), pd.DataFrame()
        else:
            record, understood, removed = _read(sources, settings)
        try:
            record, targets = _trim(record, settings)
            periods = _periods(record, targets, settings)
        except StudyError as error:
            raise StudyError(f"{path}: {error}") from error
        return Study(path.stem, settings, record, targets, *periods, understood, removed, checksums)

    tables = [(DATA / "coordinates.csv").read_bytes(), [layout.model_dump() for layout in LAYOUTS]]
    content = [[source.name for source in sources], list(on_disk.values())]
    return remember([load_study, tables, path.stem, settings.model_dump_json(), content], read)
