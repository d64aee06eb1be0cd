"""A file's bytes as a grid of text, whether it is CSV, a workbook or Parquet."""

import csv
import datetime as dt
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine

from helpers.data.files import WORKBOOKS, Source, check_size
from helpers.data.headings import is_label, meaning
from helpers.data.project import StudyError
from helpers.data.settings import USUAL_ENCODINGS

HEAD = 60  # rows in which the header must be
MOST_CELLS = 100_000_000
TEXT = pa.large_string()
SPACES = " \t\r\n\0\xa0\u3000\ufeff"


@dataclass
class Sheet:
    """Cells as positions in a list of distinct texts, so that each text is parsed once. Position 0 is empty."""

    source: Source
    texts: np.ndarray
    cells: np.ndarray
    widths: np.ndarray  # how many cells each row was written with
    name: str = ""  # in its workbook
    form: str = ""
    separator: str = ""
    lines: list[str] = field(default_factory=list)  # the first ones, as written

    def row(self, number: int) -> list[str]:
        return self.texts[self.cells[number]].tolist()


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise StudyError(f"{rows:,} rows of {columns:,} cells are over the limit of {MOST_CELLS:,} cells")


def _grid(flat: pa.Array, widths: np.ndarray, padding: str = "") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sheet's texts, cells and widths, from all its cells in one array."""
    _check_cells(len(widths), width := widths.max(initial=0))
    written = pc.dictionary_encode(flat, null_encoding="encode")
    trimmed = pc.utf8_trim(written.dictionary.fill_null(""), SPACES + padding)
    distinct = pc.dictionary_encode(pa.concat_arrays([pa.array([""], TEXT), trimmed]))
    cells = codes = distinct.indices[1:].take(written.indices).to_numpy()
    if len(codes) < len(widths) * width:
        cells = np.zeros((len(widths), width), np.int32)
        cells[np.arange(width) < widths[:, None]] = codes
    return distinct.dictionary.to_numpy(zero_copy_only=False), cells.reshape(len(widths), width), widths


def _flat(rows: Iterable[list[str]]) -> tuple[pa.Array, np.ndarray]:
    rows, kind = iter(rows), pa.large_list(TEXT)
    batches = iter(lambda: list(itertools.islice(rows, 500)), [])
    table = pa.concat_arrays([pa.array([], kind), *(pa.array(batch, kind) for batch in batches)])
    return table.flatten(), np.diff(table.offsets)


def _cut(text: str, separator: str) -> tuple[pa.Array, np.ndarray]:
    """The cells of a text without quotes, each with the mark that ends it. Nothing is copied, so this is fast."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    content = np.frombuffer(text.encode() + b"\n" * (not text.endswith("\n")), np.uint8)
    marks = np.append(True, lines := content == ord("\n"))
    marks[1:] |= content == ord(separator)
    starts = np.flatnonzero(marks)
    cells = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(content))
    return cells, np.diff(starts.searchsorted(np.flatnonzero(lines) + 1), prepend=0)


def _decoded(content: bytes, encodings: list[str]) -> tuple[str, str]:
    """A table is mostly digits, so of the encodings that can read it, the one in which its headings are words."""

    def sense(match: charset_normalizer.CharsetMatch) -> tuple[bool, int, bool]:
        words = {word for word in re.split(r'[,;|"\t\r\n]', str(match)[:2000]) if not word.isascii()}
        known = sum(is_label(word) + bool(meaning(word).variable) + ("μg" in word or "µg" in word) for word in words)
        return match.encoding == "utf_8", known, match.encoding in USUAL_ENCODINGS

    matches = list(charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1))
    if not matches:
        raise StudyError(f"it isn't text in {', '.join(encodings)}: name its encoding, as in `encoding: cp1250`")
    best = max(matches, key=sense) if len(matches) > 1 else matches[0]
    return str(best), best.encoding


def _separator(lines: list[str]) -> str:
    """The one that gives most lines the same number of cells."""
    unquoted = ["".join(line.split('"')[::2]) for line in lines]

    def agreeing(separator: str) -> int:
        widths = Counter(line.count(separator) for line in unquoted if separator in line)
        return max((count for width, count in widths.items() if width), default=0)

    return max("\t;,|", key=agreeing)


def _check_quotes(texts: np.ndarray, separator: str, marks: int) -> None:
    """A quote that isn't closed makes one cell of the rows after it, which have this many separators."""
    for first, *others in (text.split("\n") for text in texts if "\n" in text):
        if any(line.count(separator) >= marks and re.search(r"\d{4}", line) for line in others):
            raise StudyError(f"the quote before {first[:40]!r} isn't closed")


def _text(source: Source, content: bytes, encodings: list[str]) -> Sheet:
    text, encoding = _decoded(content, encodings)
    separator = _separator(lines := text[:40_000].splitlines()[:HEAD])
    if '"' in text:
        grid = _grid(*_flat(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)))
        _check_quotes(grid[0], separator, max(int(np.bincount(grid[2]).argmax()) - 1, 1))
    else:
        grid = _grid(*_cut(text, separator), separator)
    return Sheet(source, *grid, form=f"text in {encoding}", separator=separator, lines=lines)


def _written(cell: object) -> str:
    if isinstance(cell, dt.timedelta):  # how a workbook holds 24:00
        return "{:02}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_workbook(archive: zipfile.ZipFile) -> None:
    """One stray cell far from the table would make a grid too large for memory."""
    check_size(sum(entry.file_size for entry in archive.infolist()))
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")):
        content = archive.read(name)
        letters = max(set(re.findall(rb'<c r="([A-Z]+)', content)), key=lambda c: (len(c), c), default=b"A")
        last = re.match(rb'<c r="[A-Z]+(\d+)', content[content.rfind(b'<c r="') :])
        _check_cells(int(last[1]) if last else 0, sum((c - 64) * 26**n for n, c in enumerate(letters[::-1])))


def _workbook(source: Source, content: bytes) -> Iterator[Sheet]:
    if content.startswith(b"PK"):
        _check_workbook(zipfile.ZipFile(io.BytesIO(content)))
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in book.sheet_names:
        rows = ([_written(cell) for cell in row] for row in book.get_sheet_by_name(name).to_python())
        yield Sheet(source, *_grid(*_flat(rows)), name=name, form="workbook")


def _parquet(source: Source, content: bytes) -> Iterator[Sheet]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(content))
    _check_cells(file.metadata.num_rows, file.metadata.num_columns)
    check_size(sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
    if file.metadata.num_rows:
        table = file.read()
        columns = [
            pa.concat_arrays([pa.array([name], TEXT), *column.cast(TEXT).chunks])
            for name, column in zip(table.column_names, table.columns)
            if not pa.types.is_nested(column.type)
        ]
        texts, cells, _ = _grid(pa.concat_arrays(columns), np.full(len(columns), len(table) + 1))
        yield Sheet(source, texts, cells.T, np.full(len(table) + 1, len(columns)), form="Parquet")


def read_sheets(source: Source, encodings: list[str]) -> list[Sheet]:
    """Each of a file's sheets that isn't empty."""
    content, name = source.read(), source.name.lower()
    try:
        if name.endswith(".parquet"):
            sheets = list(_parquet(source, content))
        else:
            sheets = (
                list(_workbook(source, content)) if name.endswith(WORKBOOKS) else [_text(source, content, encodings)]
            )
    except (csv.Error, pa.ArrowException, python_calamine.CalamineError) as error:
        raise StudyError(f"it is damaged, or isn't what its name says ({error}): save it again, as CSV") from error
    return [sheet for sheet in sheets if len(sheet.texts) > 1]
