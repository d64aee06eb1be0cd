"""A block of cells as numbers in their variable's unit, with the codes and flags that reject some of them."""

import re
from collections.abc import Iterator

import numpy as np

from helpers.data.blocks import Block, unit_in_flag
from helpers.data.cells import WORD, parse_numbers
from helpers.data.columns import Column
from helpers.data.headings import FLAGS, ROLES
from helpers.data.project import StudyError
from helpers.data.tables import Table
from helpers.data.variables import AIR, POLLUTANTS, UNITS, VARIABLES, conversion, plain, unit_named

FAULTS = ("", "missing-value code", "flagged invalid", "impossible value")
CODED, FLAGGED, IMPOSSIBLE = 1, 2, 3
MISSING_CODES = (-99, -200, -999, -9999, -99999, 9999, 9999.9, 99999)
MAYBE_CODES = (-1, -9, 999, 999.9)  # which can also be readings
MARKED = re.compile(r"(<)\s*(\d[\d.,]*)|([-+]?\d[\d.,]*?)\s*([^-+\d\s.,]\D*(?:(?<=m)3)?)")  # `<2` or `455#`
FEWEST_TO_JUDGE = 20


class WrongUnit(StudyError):
    """A unit that doesn't suit the variable, or that its values contradict."""


def known_unit(variable: str, text: str) -> str | None:
    """The unit that a text names, if it suits the variable."""
    try:
        return text if (unit := UNITS.get(plain(text))) and conversion(variable, unit) else None
    except StudyError:
        return None


def _keeps(flag: str, table: Table, example: str, heading: str = "") -> bool:
    """Whether a flag leaves its value valid."""
    flag, layout = flag.split()[0] if unit_in_flag(flag) else flag, table.layout
    for verdict, listed in ((True, layout.valid), (False, layout.invalid)):
        if flag.casefold() in map(str.casefold, listed):
            return verdict
    if not flag or (heading and plain(flag) in FLAGS):
        return FLAGS.get(plain(flag), True)
    if heading in ROLES["validity"] and (
        match := re.fullmatch(r"(?i)([1-9](?:\.0)?|true|t|y|yes|是)|(?:0|-\d+)(?:\.0)?|false|f|n|no|否", flag)
    ):
        return bool(match[1])
    raise StudyError(
        f"can't read {example}. If {flag!r} is a flag that rejects a value, put "
        f"`layouts: [{{invalid: [{flag!r}]}}]` in a study file; if it doesn't, put `valid` in place of `invalid`"
    )


def _used(table: Table, codes: np.ndarray) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The distinct texts among some cells: their positions, themselves, and how often each occurs."""
    used = np.flatnonzero(counts := np.bincount(codes.ravel()))
    return used, table.sheet.texts[used].tolist(), counts[used]


def _flagged(table: Table, rows: np.ndarray, column: Column, given: np.ndarray) -> np.ndarray:
    """Where a value is given, and its flag rejects it."""
    codes, rejects = table.sheet.cells[rows, column.flag], np.zeros(len(table.sheet.texts), bool)
    (used, flags, _), heading = _used(table, codes[given]), table.keys[column.flag or 0]
    if flags != ["0"] or heading in ROLES["validity"]:  # a flag that is never raised
        where = f"in the column {table.header[column.flag or 0]!r}"
        rejects[used] = [not _keeps(flag, table, f"the flag {flag!r} {where}", heading) for flag in flags]
    return rejects[codes] & given


def _check_unit(values: np.ndarray, counts: np.ndarray, name: str, unit: str, stated: bool) -> None:
    """Refuse a unit that the values contradict. Zeros say nothing, since some files write them for gaps."""
    counts, variable = counts * (np.abs(values) > 0), VARIABLES[name]
    if (total := counts.sum()) < FEWEST_TO_JUDGE:
        return
    wrong = counts[(values < variable.low) | (values > variable.high)].sum() > total * (0.5 if name in AIR else 0.2)
    if name in POLLUTANTS and not stated:
        wrong |= counts[(values > 0) & (values < (0.01 if name == "CO" else 0.3))].sum() > 0.9 * total
        wrong |= name == "CO" and counts[values > 25].sum() > total / 2
    if name == "rain" and not stated:  # in metres
        wrong |= not counts[values > 0.05].any()
    if wrong:
        factor, offset = conversion(name, unit)
        raise WrongUnit(
            f"its {name} values, with a median of {(np.median(values.repeat(counts)) - offset) / factor:g}, can't be "
            f"in {unit or 'the usual unit'}"
        )


def _maybe_codes(numbers: np.ndarray, counts: np.ndarray) -> Iterator[float]:
    """The usual codes that recur with no other value near them."""
    for code in MAYBE_CODES:
        near = numbers < 0 if code < 0 else numbers > code / 2
        if counts[near].sum() == counts[numbers == code].sum() >= 3:
            yield code


def read_values(
    table: Table, block: Block, unit: str, sure: bool, decimal: str | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A block's values, with NaN for a gap; and the fault of each rejected one. `sure` is whether `unit` is stated."""
    name, columns, rows = block.variable, block.columns, table.rows[block.rows]
    variable = VARIABLES[name]
    try:
        factor, offset = conversion(name, unit)
    except StudyError as error:
        raise WrongUnit(str(error)) from None
    codes = table.sheet.cells[rows].T[block.at].T.astype(np.intp, "C")
    used, texts, counts = _used(table, codes)
    share, fault = np.ones(len(used)), np.zeros(len(used), np.int8)
    for place in [
        place
        for place, text in enumerate(texts)
        if text[-1:] not in "0123456789" or text[:1] == "<" or text[-2:] == "m3"
    ]:
        if marked := MARKED.fullmatch(text := texts[place]):
            texts[place] = marked[2] or marked[3]
            if marked[1]:
                share[place] = 0.5
                notes.append(f"A {name} value below the detection limit, written with <, is taken as half that limit.")
            elif known_unit(name, marked[4]):
                if unit_named(marked[4]) != unit:
                    raise WrongUnit(f"{text!r} is not in {unit}")
            elif marked[4] != variable.unit and not _keeps(marked[4], table, f"{text!r} as a number"):
                fault[place] = FLAGGED
    numbers = parse_numbers(texts, name, table.sheet.separator, decimal)
    # Ions, Pascals and CO in µg/m³ do reach 9,999, so for them only negative numbers are codes.
    usual = [code for code in MISSING_CODES if code < 0 or not (name == "NAI" or factor < 1)]
    fault[(numbers[:, None] == [WORD, *usual, *table.layout.missing]).any(axis=1)] = CODED
    for code in _maybe_codes(np.where(fault, np.nan, numbers), counts) if name in (*POLLUTANTS, "rain") else []:
        if variable.low <= code * factor <= variable.high:
            notes.append(f"{name} of {code} is kept. If it marks a gap, add `layouts: [{{missing: [{code}]}}]`.")
    numbers = np.where(fault, np.nan, numbers * share * factor + offset)
    fault[(numbers < variable.low) | (numbers > variable.high)] = IMPOSSIBLE
    value, faults = np.full(len(table.sheet.texts), np.nan), np.zeros(len(table.sheet.texts), np.int8)
    value[used], faults[used] = np.where(fault, np.nan, numbers), fault
    value, faults = value.take(codes), faults.take(codes) if fault.any() else np.zeros(codes.shape, np.int8)
    if columns[0].flag is not None or columns[0].hour is not None:
        for place, column in ((place, column) for place, column in enumerate(columns) if column.flag is not None):
            rejected = _flagged(table, rows, column, (codes[:, place] > 0) & (faults[:, place] != CODED))
            value[rejected, place], faults[rejected, place] = np.nan, FLAGGED
        counts = np.bincount(codes[faults != FLAGGED], minlength=used[-1] + 1)[used]
    _check_unit(numbers, counts, name, unit, sure)
    return value, faults
