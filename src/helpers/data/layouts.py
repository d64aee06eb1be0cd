"""File layouts, described as data, and how one is recognised."""

import csv
import io
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict

from helpers.data.cells import looks_like_time
from helpers.data.project import StudyError
from helpers.data.variables import plain

TITLE_ROWS = 40
SYNONYMS = {"datetime": "time", "timestamp": "time", "日期": "date", "station": "site", "city": "site"}


@lru_cache(maxsize=1 << 14)
def column_key(name: str) -> str:
    """What a column is known by, whatever its case or spelling."""
    return SYNONYMS.get(plain(name), plain(name))


class Layout(BaseModel):
    """Where a table keeps its times, sites and values."""

    model_config = ConfigDict(extra="forbid")

    name: str = "the study's own layout"
    time: list[str]  # the columns that together give the time, largest part first
    site: str | None = None  # its column; "*" if each other column is a site; default: the file's name
    variable: str | None = None  # with site "*": the column that names each row's variable
    has: list[str] = []  # further columns by which the layout is recognised
    starts: str = ""  # a regular expression that the header line must match, exactly as written
    doubt: str = ""  # why its values may not be concentrations; the study must then state `units`
    columns: list[str] = []  # names for the columns of a file without a header
    variables: dict[str, str] = {}  # column: variable. Default: each column whose name is a variable's
    units: dict[str, str] = {}  # variable: unit, where it isn't the usual one
    statistics: dict[str, str] = {}  # variable: daily statistic, where it isn't the usual one
    missing: list[float] = []  # missing-value codes, besides the usual ones

    def labels(self) -> list[str]:
        """The keys of the columns that say what a row is."""
        return [column_key(name) for name in (*self.time, self.site, self.variable) if name and name != "*"]

    def fits(self, row: Sequence[str], keys: set[str]) -> bool:
        """Whether this row is the layout's header or, if it has none, a row of its data."""
        if self.columns:
            whole = len(row) >= len(self.columns) and not any(row[len(self.columns) :])
            return whole and looks_like_time(row[self.columns.index(self.time[0])])
        return {*self.labels(), *map(column_key, self.has)} <= keys


LAYOUTS = [Layout(**entry) for entry in yaml.safe_load(Path(__file__).with_suffix(".yml").read_text("utf-8"))]


def recognise(lines: io.StringIO, layouts: Sequence[Layout]) -> tuple[Layout, str]:
    """The layout of a table and its separator. `lines` is left at the table's first row, below any title."""
    for _ in range(TITLE_ROWS):
        start, line = lines.tell(), lines.readline()
        separator = max(",;\t|", key=line.count)
        row = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        keys = set(map(column_key, row))
        for layout in layouts:
            if layout.fits(row, keys) and re.match(layout.starts, line):
                lines.seek(start)
                return layout, separator
    raise StudyError(
        f"no known layout in the first {TITLE_ROWS} lines. The plainest has a header with `time`, `site` and a column "
        "for each variable; describe any other under `layouts` in a study file"
    )
