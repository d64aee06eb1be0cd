"""File layouts, described as data: only what the reader can't tell from a file itself."""

import datetime as dt
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from helpers.data.variables import VARIABLES, variable_named


def variable_among(text: str, choices: Collection[str] = VARIABLES) -> str:
    if (name := variable_named(text)) is None or name not in choices:
        raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
    return name


def zone_named(name: str) -> dt.tzinfo:
    """A time zone, from a name such as `Europe/Rome` or `UTC+5:30`."""
    try:
        if name and (match := re.fullmatch(r"(?i)(?:UTC|GMT)? ?(?:([+-]) ?(\d\d?)(?::?(\d\d))?)?", name)):
            offset = dt.timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
            return dt.timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Asia/Shanghai or UTC+8") from None


OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], OneOrMore]
Name = Annotated[str, AfterValidator(lambda text: variable_among(text))]
Units = dict[Name, str]
Zone = Annotated[str, AfterValidator(lambda name: zone_named(name) and name)]
Stamps = Literal["start", "end"]


class Layout(BaseModel):
    """A kind of table. It fits one that has every column that it names; what it leaves out is inferred."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = "the study's own layout"
    has: Names = []  # further columns by which it is recognised
    title: re.Pattern | None = None  # a regular expression to find in the rows above the header
    starts: re.Pattern | None = None  # one that the header line must match, exactly as written
    columns: list[str] = []  # names for the columns of a file without a header

    time: Names = []  # the columns that together give the time, largest part first
    site: Names | None = None  # the column or columns that name it; "*" if each other column is a site
    site_pattern: re.Pattern | None = None  # the part of that text which is the site
    variable: str | None = None  # the column that names each row's variable
    value: str | None = None  # the column of values, where there is just one
    flag: str | None = None  # the column of status flags
    instrument: Names = []  # the columns that tell a site's instruments apart
    ignore: Names = []  # columns, or names in the variable's column, to leave out

    measures: Name | None = None  # the variable, where nothing in the file names it
    variables: dict[str, Name] = {}  # heading or code: variable. Nothing else is then read
    aliases: dict[str, Name] = {}  # the same, besides the names in the vocabulary
    units: Units = {}  # variable: unit, where the file states none and it isn't the usual one
    statistics: dict[str, str] = {}  # variable: daily statistic, where it isn't the usual one
    missing: Annotated[list[float], OneOrMore] = []  # missing-value codes, besides the usual ones
    valid: Names = []  # flags that keep a value, in their own column or after the number
    invalid: Names = []  # flags that reject it

    stamps: Stamps | None = None  # which end of its hour a time marks
    timezone: Zone | None = None  # the clock of times that state none, where it isn't the local one
    day_first: bool | None = None  # where the dates don't settle it
    doubt: str = ""  # why its values may not be concentrations; the study must then state `units`
    note: str = ""  # what its users should be told

    def required(self) -> list[str]:
        """The columns that a table must have."""
        named = [*self.has, *self.time, *(self.site or []), self.variable, self.value, self.flag, *self.instrument]
        return [name for name in named if name and name != "*"]

    def over(self, other: "Layout") -> "Layout":
        """This layout's keys, and the other's for the rest. Lists of codes and names are joined."""
        own = {key: getattr(self, key) for key in self.model_fields_set}
        own |= {key: getattr(self, key) + getattr(other, key) for key in ("valid", "invalid", "missing", "ignore")}
        own |= {key: getattr(other, key) | getattr(self, key) for key in ("aliases", "units", "statistics")}
        return other.model_copy(update=own | ({"doubt": "", "aliases": self.aliases} if self.variables else {}))


LAYOUTS = [Layout(**entry) for entry in yaml.load(Path(__file__).with_suffix(".yml").read_bytes(), yaml.BaseLoader)]
