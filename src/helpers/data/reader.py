"""The one reader: any table whose layout is described becomes readings of a variable at a site and time."""

import csv
import io
import itertools
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from helpers.data.cells import WORD, looks_like_time, parse_numbers, parse_times
from helpers.data.files import Source
from helpers.data.layouts import LAYOUTS, Layout, column_key, recognise
from helpers.data.project import StudyError
from helpers.data.settings import Settings
from helpers.data.variables import VARIABLES, unit_factor, variable_named

MISSING_CODES = (-99, -200, -999, -9999, -99999, 9999, 99999)
UNIT_IN_BRACKETS = re.compile(r"(.*?)\s*[(\[（](.*)[)\]）]", re.DOTALL)


@dataclass
class Readings:
    """One file's values of one variable, in the variable's own unit, before quality control."""

    file: str
    variable: str
    statistic: str | None
    sites: list[str]
    site: np.ndarray  # positions in `sites`
    time: np.ndarray
    value: np.ndarray
    coded: np.ndarray  # where the file has a code or a word for a gap


class Table:
    """A file's cells, as positions in a list of distinct texts, so that each text is parsed once."""

    def __init__(self, source: Source, settings: Settings) -> None:
        matches = charset_normalizer.from_bytes(source.read(), cp_isolation=settings.encoding, threshold=1)
        text = str(min(matches, key=lambda match: match.encoding != "utf_8", default=""))  # valid UTF-8 is no accident
        lines = io.StringIO(text, newline=None)
        self.layout, self.separator = recognise(lines, [*settings.layouts, *LAYOUTS])
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        self.header = list(self.layout.columns) or [name.strip() for name in next(rows)]
        known: dict[str, int] = defaultdict(itertools.count().__next__)
        cells = np.fromiter(map(known.__getitem__, itertools.chain.from_iterable(map(self._fit, rows))), np.int32)
        self.texts = np.array([text.strip() for text in known], dtype=object)
        self.cells = cells.reshape(-1, len(self.header))
        keys = [column_key(name) for name in self.header]
        self.label_at = {key: keys.index(key) for key in self.layout.labels()}
        self.others = [position for position, key in enumerate(keys) if key and key not in self.label_at]
        self._take_units_row()
        self._drop_rows_without_values()

    def _fit(self, row: list[str]) -> list[str]:
        width = len(self.header)
        if len(row) == width:
            return row
        if any(cell.strip() for cell in row[width:]):
            raise StudyError(f"the row that starts {self.separator.join(row[:3])!r} has more cells than the header")
        return (row + [""] * width)[:width]

    def _take_units_row(self) -> None:
        """A row of units under the header moves into the headings' brackets."""
        first = self.texts[self.cells[0]] if len(self.cells) else []
        if (
            any(first)
            and self.layout.site != "*"
            and not any(re.match(r"[-−]?\d", cell) or looks_like_time(cell) for cell in first)
        ):
            for position in (position for position in self.others if first[position].strip("-–")):
                self.header[position] += f" ({first[position].strip('()[]')})"
            self.cells = self.cells[1:]

    def _drop_rows_without_values(self) -> None:
        given = (self.texts != "")[self.cells]
        repeated_header = self.label(self.layout.time[0]) == self.header[next(iter(self.label_at.values()))]
        used = given[:, self.others].any(axis=1) & ~repeated_header
        for key, position in self.label_at.items():
            if len(rows := self.cells[used & ~given[:, position]]):
                raise StudyError(f"the row {self.separator.join(self.texts[rows[0]][:6])!r} has values but no {key}")
        self.cells = self.cells[used]

    def label(self, column: str) -> np.ndarray:
        """The text of a column that says what each row is."""
        return self.texts[self.cells[:, self.label_at[column_key(column)]]]

    def numbers(self, rows: np.ndarray, columns: list[int], variable: str) -> np.ndarray:
        positions, distinct = pd.factorize(self.cells[np.ix_(rows, columns)].ravel())
        return parse_numbers(list(self.texts[distinct]), variable, self.separator)[positions]


def _meaning(heading: str, layout: Layout) -> tuple[str | None, str | None]:
    """The variable that a heading names, and the unit in its brackets."""
    bare, unit = match.groups() if (match := UNIT_IN_BRACKETS.fullmatch(heading)) else (heading, None)
    if layout.variables:
        return {column_key(column): v for column, v in layout.variables.items()}.get(column_key(bare)), unit
    return variable_named(bare), unit


def _blocks(
    table: Table, file: str, settings: Settings
) -> Iterator[tuple[str, np.ndarray, list[int], list, np.ndarray]]:
    """For each variable's heading: its rows and columns, the sites, and the position of each cell's site."""
    layout, rows = table.layout, np.arange(len(table.cells))
    if layout.site == "*":
        columns = [position for position in table.others if settings.wants(table.header[position])]
        headings = table.label(layout.variable or "")
        for heading in pd.unique(headings) if columns else []:
            these = rows[headings == heading]
            yield heading, these, columns, [table.header[c] for c in columns], np.tile(range(len(columns)), len(these))
    else:
        site, sites = pd.factorize(table.label(layout.site) if layout.site else np.full(len(rows), Path(file).stem))
        for column in table.others if len(rows) else []:
            yield table.header[column], rows, [column], list(map(str, sites)), site


def read_file(source: Source, settings: Settings) -> tuple[list[Readings], dict[str, object]]:
    """A file's readings, and a line that says how it was understood."""
    readings, converted, left_out = [], [], []
    try:
        table = Table(source, settings)
        layout = table.layout
        if layout.doubt and not settings.units:
            raise StudyError(
                f"{layout.doubt}. If they are concentrations, put `units: {{PM2.5: µg/m³}}` in a study file"
            )
        times = parse_times([table.label(column) for column in layout.time], settings.day_first)
        for heading, rows, columns, sites, site in _blocks(table, source.name, settings):
            variable, unit = _meaning(heading, layout)
            if variable is None:
                left_out.append(heading)
                continue
            unit = settings.units.get(variable) or unit or layout.units.get(variable, VARIABLES[variable].unit)
            if (factor := unit_factor(variable, unit)) != 1:
                converted.append(f"{variable} from {unit}")
            value = table.numbers(rows, columns, variable)
            # Ions, Pascals and CO in µg/m³ do reach 9,999, so for them only negative numbers are codes.
            usual = [code for code in MISSING_CODES if code < 0 or not (variable == "NAI" or factor < 1)]
            coded = np.isin(value, [WORD, *usual, *layout.missing])
            sites = [settings.rename_sites.get(name, name) for name in sites]
            time, statistic = np.repeat(times[rows], len(columns)), layout.statistics.get(variable)
            readings.append(Readings(source.name, variable, statistic, sites, site, time, value * factor, coded))
    except (StudyError, OSError, zipfile.BadZipFile, csv.Error) as error:
        raise StudyError(f"{source.path / source.member}: {error}") from error
    notes = {"converted": ", ".join(converted), "left out": ", ".join(left_out)}
    return readings, {"file": source.name, "layout": layout.name, "rows": len(table.cells)} | notes
