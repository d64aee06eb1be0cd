"""Study files: what to read, what to forecast, and where the test period starts."""

import codecs
import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, field_validator, model_validator

from helpers.data.layouts import Layout, OneOrMore, Stamps, Units, Zone, variable_among
from helpers.data.project import DATA, StudyError
from helpers.data.variables import AIR

USUAL_ENCODINGS = ["utf_8", "gb18030", "utf_16", "cp1252"]
Paper = Literal["nai", "csst", "vmd", "msfrpm", "boclt"]


class Simulate(BaseModel):
    """The size of a simulated network."""

    model_config = ConfigDict(extra="forbid")

    seed: int = 0
    days: int = Field(1095, ge=30, le=7305)
    sites: int = Field(6, ge=1, le=2000)


class OpenMeteo(BaseModel):
    """The keys under `open_meteo`, as docs/weather-forecasts.md describes them."""

    model_config = ConfigDict(extra="forbid")

    timezone: Zone
    model: str = ""
    archive_from: datetime.date = datetime.date(2024, 1, 1)
    archive_url: HttpUrl = HttpUrl("https://previous-runs-api.open-meteo.com/v1/forecast")
    forecast_url: HttpUrl = HttpUrl("https://api.open-meteo.com/v1/forecast")
    send_key: bool = False

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if len({"archive_url", "forecast_url"} & self.model_fields_set) == 1:
            raise ValueError("give both `archive_url` and `forecast_url`, or the public server would get the other")
        return self


class WeatherForecasts(BaseModel):
    """The keys under `weather_forecasts`, as docs/weather-forecasts.md describes them."""

    model_config = ConfigDict(extra="forbid")

    files: Annotated[list[str], OneOrMore] = []
    timezone: Zone | None = None
    delay_hours: float = Field(default=0, ge=0, le=240)
    day_first: bool | None = None
    open_meteo: OpenMeteo | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.files) == bool(self.open_meteo):
            raise ValueError("give either `files` or `open_meteo`")
        if self.open_meteo and (self.timezone or self.delay_hours or self.day_first is not None):
            raise ValueError("beside `open_meteo`, `timezone`, `delay_hours` and `day_first` have no effect")
        return self


class Settings(BaseModel):
    """The keys of a study file, as docs/studies.md describes them."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: str = ""
    credit: str = ""
    files: Annotated[list[str], OneOrMore] = []
    datasets: Annotated[list[str], OneOrMore] = []
    simulate: Simulate | None = None
    layouts: list[Layout] = []
    units: Units = {}
    encoding: Annotated[list[str], OneOrMore] = [*USUAL_ENCODINGS, "cp950", "cp949", "cp932"]
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    stamps: Stamps | None = None
    timezone: Zone | None = None
    step: Literal["hour", "day"] | None = None
    duplicates: Literal["mean", "first", "last"] | None = None
    weather_from: dict[str, str] = {}
    rename_sites: dict[str, str] = {}
    sites: Annotated[list[str], OneOrMore] = []
    coordinates: dict[str, tuple[Annotated[float, Field(ge=-180, le=180)], Annotated[float, Field(ge=-90, le=90)]]] = {}
    target: Annotated[list[str], OneOrMore] = []
    aqi_standard: Literal["HJ633-2012", "HJ633-2026", "US-EPA-2024"] = "HJ633-2012"
    weather_forecasts: WeatherForecasts | None = None
    leave_out: Annotated[list[Literal["chronos-2", "ensemble/weather"]], OneOrMore] = []
    notebooks: Annotated[list[int], OneOrMore] = []
    papers: Annotated[list[Paper], OneOrMore] = []
    issue_hour: int = Field(default=23, ge=0, le=23)
    validation_from: datetime.date | None = None
    test_from: datetime.date | None = None
    since: datetime.date | None = None
    until: datetime.date | None = None

    @field_validator("target")
    @classmethod
    def _targets(cls, given: list[str]) -> list[str]:
        return list(dict.fromkeys(variable_among(name, AIR) for name in given))

    @field_validator("encoding")
    @classmethod
    def _encodings(cls, given: list[str]) -> list[str]:
        try:
            return [codecs.lookup(name).name.removesuffix("-sig").replace("-", "_") for name in given]
        except LookupError as error:
            raise ValueError(str(error)) from None


def built_in() -> dict[str, Path]:
    """The built-in study files, by name."""
    return {path.stem: path for path in sorted((DATA / "studies").glob("*.yml"))}


def locate(study: str | Path) -> Path:
    """The study file, data file, folder or zip that `study` names."""
    path = built_in().get(str(study), Path(study).expanduser().resolve())
    if not path.exists():
        raise StudyError(f"{study} is neither a file or folder nor a built-in study ({', '.join(built_in())})")
    return path


class _Loader(yaml.SafeLoader):
    """Each answer to a question is a line of its own, so repeated `layouts` and `units` add up."""

    def construct_document(self, node: yaml.Node) -> object:
        earlier: dict[str, yaml.Node] = {}
        for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
            if key.value in ("layouts", "units") and isinstance(value, yaml.CollectionNode):
                if key.value in earlier and type(earlier[key.value]) is type(value):
                    value.value = earlier[key.value].value + value.value
                earlier[key.value] = value
        return super().construct_document(node)


def read_settings(path: Path) -> Settings:
    """The settings in a study file, or the defaults for a data file."""
    if path.suffix.lower() not in (".yml", ".yaml"):
        return Settings(files=[path.name])
    try:
        settings = Settings.model_validate(yaml.load(path.read_bytes(), _Loader) or {})
    except (yaml.YAMLError, ValueError) as error:
        faults = [str(error)]
        if isinstance(error, ValidationError):
            words = {"extra_forbidden": "unknown key"}
            faults = [f"{'.'.join(map(str, e['loc']))}: {words.get(e['type'], e['msg'])}" for e in error.errors()]
        raise StudyError(f"{path}: {'; '.join(faults)}") from error
    if bool(settings.files or settings.datasets) == bool(settings.simulate):
        raise StudyError(f"{path}: name the data with `files`, or use `simulate`, but not both")
    return settings
