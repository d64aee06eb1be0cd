"""Finding the table in a sheet: its header, its rows of data, and the columns that say what each row is."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from helpers.data.cells import COUNTED, HOUR, join_time, looks_like_time
from helpers.data.files import naming
from helpers.data.headings import ROLES, SYNONYMS, column_key, is_label
from helpers.data.layouts import LAYOUTS, Layout
from helpers.data.project import StudyError
from helpers.data.sheets import HEAD, Sheet
from helpers.data.variables import VOCABULARY, plain, spellings

SUMMARIES = spellings(VOCABULARY["summaries"])
PLAIN = Layout(name="")


class NoTable(StudyError):
    """A sheet that holds no readings, such as notes or a list of stations."""


@lru_cache(maxsize=256)
def _index(header: tuple[str, ...], ignore: tuple[str, ...]) -> tuple[list[str], dict[str, list[int]], list[int]]:
    """Each column's key, the columns that have each key, and the columns that have no role in the vocabulary."""
    ignored, places = set(map(column_key, ignore)), defaultdict(list)
    keys = ["" if key in ignored else key for key in map(column_key, header)]
    for at, key in enumerate(keys):
        places[key].append(at)
    return keys, dict(places), [at for at, key in enumerate(keys) if key and not is_label(header[at])]


@dataclass
class Table:
    """The rows of a sheet under one header."""

    sheet: Sheet
    layout: Layout
    header: list[str]
    above: list[list[str]]  # the title
    rows: np.ndarray  # the numbers of the sheet's rows below the header
    width: int  # of the header as written

    def blamed(self) -> AbstractContextManager[None]:
        return naming(self.sheet.source)

    def combinations(self, columns: list[int]) -> tuple[np.ndarray, list[list[str]]]:
        """Which combination of these columns' texts each row has, and the combinations in order of appearance."""
        codes, cells = np.zeros(len(self.rows), np.int64), self.sheet.cells
        for column in columns:
            codes = pd.factorize(codes * len(self.sheet.texts) + cells[self.rows, column])[0]
        examples = np.zeros(codes.max() + 1, int)
        examples[codes] = self.rows
        return codes, self.sheet.texts[cells[examples][:, columns]].tolist()

    def __post_init__(self) -> None:
        self.keys, self.places, self.others = _index(tuple(self.header), tuple(self.layout.ignore))

    def find(self, name: str) -> int:
        """The column that a layout names."""
        key, alike = column_key(name), (SYNONYMS.get(key, key) for key in self.keys)
        return self.keys.index(key) if key in self.keys else list(alike).index(SYNONYMS.get(key, key))

    def having(self, role: str) -> list[int]:
        """The columns of a role in the vocabulary, the likeliest first."""
        return [at for name in ROLES[role] for at in self.places.get(name, ())]

    def texts(self, column: int, rows: np.ndarray | None = None) -> list[str]:
        """A column's distinct texts."""
        codes = np.unique(self.sheet.cells[self.rows if rows is None else rows, column])
        return self.sheet.texts[codes[codes > 0]].tolist()

    def _holds(self, column: int, test: Callable[[str], object]) -> bool:
        return any(map(test, self.texts(column, self.rows[:HEAD])))

    def _stamps(self, columns: Sequence[int]) -> list[int]:
        return [c for c in columns if self._holds(c, lambda t: looks_like_time(join_time(t)) or COUNTED.fullmatch(t))]

    @cached_property
    def ends(self) -> list[int]:
        return self._stamps(self.having("end"))[:1]

    def named_time(self) -> list[int]:
        """The columns whose headings say that they give the time."""
        if self.layout.time:
            return [self.find(name) for name in self.layout.time]
        if stamps := self._stamps(self.having("stamp")) or self.ends:
            return self.with_clock(stamps[0])
        date = [column for part in ("year", "month", "day") for column in self.having(part)[:1]]
        hour = self.having("clock")[:1]
        return date + hour + self.having("minute")[: len(hour)] if len(date) == 3 else []

    def unnamed_time(self) -> list[int]:
        """The first column that holds times, whatever it is called."""
        found = [column for column in range(min(len(self.header), 8)) if self._holds(column, looks_like_time)]
        return self.with_clock(found[0]) if found else []

    def with_clock(self, date: int) -> list[int]:
        """A column of dates and, unless it has them already, the column of their hours."""
        if self._holds(date, lambda text: re.search(r"[ T](?!0?0:00)\d\d?:\d\d", text)):
            return [date]
        named = [c for c in self.having("clock") if c != date and self._holds(c, re.compile(HOUR, re.I).match)]
        beside = [
            c for c in range(len(self.header))[date + 1 : date + 2] if self._holds(c, re.compile(r"\d\d?:").match)
        ]
        hours = [c for c in named + beside if self._holds(c, lambda text: len(text) <= 8 or not looks_like_time(text))]
        return [date, *hours[:1], *self.having("minute")[: bool(hours)]]

    def sections(self, time: int) -> Iterator["Table"]:
        """This table, and each one below it that starts with the same heading for the time."""
        heading = np.flatnonzero(self.sheet.texts == (self.header[time] or None))
        starts = np.flatnonzero(np.isin(self.sheet.cells[self.rows, time], heading))
        self.rows, *others = np.split(self.rows, starts)
        yield self
        for first, *rows in others:
            header, width = self.sheet.row(first), self.sheet.widths[first]
            yield Table(self.sheet, self.layout, header, self.above, np.array(rows, int), width)

    def keep_data(self, time: list[int]) -> tuple[list[list[str]], np.ndarray]:
        """Keep only the rows with a time. Returns those between them and the header, and the others' numbers."""
        cells, dated = self.sheet.cells, np.zeros(len(self.sheet.texts), bool)
        codes = np.unique(cells[self.rows, time[0]])
        dated[codes] = [text[:1].isdigit() or looks_like_time(text) for text in self.sheet.texts[codes]]
        filled = np.count_nonzero(cells, axis=1)[self.rows]
        keep = dated[cells[self.rows, time[0]]] & (filled > 1)
        first = self.rows[keep][0] if keep.any() else len(cells)
        others, self.rows = self.rows[~keep & (filled > 0)], self.rows[keep]
        return [self.sheet.row(row) for row in others[others < first][:HEAD]], others

    def quote(self, row: int) -> str:
        return repr((self.sheet.separator or ",").join(self.sheet.row(row)[:6]))

    def is_remark(self, row: int, time: int) -> bool:
        """Whether a row without a time is a remark or a summary, rather than data whose time is lost."""
        texts = self.sheet.row(row)
        words = bool(plain(texts[time])) and not re.search(r"\d\d", texts[time])
        return words or any(plain(text) in SUMMARIES for text in texts)


def _fits(layout: Layout, sheet: Sheet, number: int, above: list[list[str]], keys: set[str]) -> bool:
    """Whether a row is the layout's header or, if it has none, the first row of its data."""
    if layout.columns:
        row, width = sheet.row(number), len(layout.columns)
        stamp = layout.columns.index(layout.time[0]) if set(layout.time[:1]) & set(layout.columns) else None
        whole = sheet.widths[number] >= width and not any(row[width:])
        return whole and any(map(looks_like_time, row if stamp is None else row[stamp : stamp + 1]))
    return bool(
        all(SYNONYMS.get(key, key) in keys for key in map(column_key, layout.required()))
        and (not layout.starts or layout.starts.match("".join(sheet.lines[number : number + 1])))
        and (not layout.title or any(layout.title.search(text) for row in above for text in row))
    )


def _layout(sheet: Sheet, number: int, above: list[list[str]], own: Sequence[Layout]) -> Layout:
    """The study's layouts that fit a row. Unless they give the time, they add to the built-in one."""
    own_keys = _index(tuple(sheet.row(number)), ())[1]
    keys = {*own_keys, *(synonym for key, synonym in SYNONYMS.items() if key in own_keys)}
    headed = any(sum(map(bool, row)) > 0.7 * sheet.widths[number] for row in above)
    known = (each for each in LAYOUTS if not (each.columns and headed) and _fits(each, sheet, number, above, keys))
    mine: Layout | None = None
    for each in (each for each in own if _fits(each, sheet, number, above, keys)):
        if not (mine and (each.columns or each.variables or each.measures)):  # those are for other files
            mine = mine.over(each) if mine else each
    if mine and (mine.time or mine.columns):
        return mine
    return mine.over(next(known, PLAIN)) if mine else next(known, PLAIN)


def candidates(sheet: Sheet, own: Sequence[Layout]) -> Iterator[tuple[Table, list[int]]]:
    """Each row that may be the header, with its columns of time: first those that name them, then the others."""
    above: list[list[str]] = []
    unnamed = []
    for number in range(min(HEAD, len(sheet.cells))):
        row, layout = sheet.row(number), _layout(sheet, number, above, own)
        header = [*layout.columns, *[""] * len(row)][: len(row)] if layout.columns else row
        rows = np.arange(number + (not layout.columns), len(sheet.cells))
        table = Table(sheet, layout, header, list(above), rows, len(layout.columns) or sheet.widths[number])
        above.append(row)
        if not any(header) or any(looks_like_time(text) for text in header[:8]):
            continue
        try:
            time = table.named_time()
        except ValueError:  # the layout names a column that it also ignores, or that its `columns` lack
            raise StudyError(f"the layout's `time` names a column that isn't there: {layout.time}") from None
        if time:
            yield table, time
        else:
            unnamed.append(table)
    for table in reversed(unnamed):
        if (time := table.unnamed_time()) and not _dated_above(table, time[0]):
            yield table, time


def _dated_above(table: Table, column: int) -> bool:
    """Whether the data has begun already, so that this row is a footer."""
    return sum(looks_like_time(row[column]) for row in table.above) > 2
