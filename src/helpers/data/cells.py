"""Times and numbers from the text of cells, refusing what could be read in two ways."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

import dateutil.parser
import numpy as np

from helpers.data.project import StudyError

COMPASS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
WORD = -np.inf  # stands for a cell that spells a gap, such as "n/a"
CLOCK = r"[\sT]*(?:(\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d*)?)?)?\s*([AP]M)?\s*(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. 年](\d\d?)[-/. 月](\d\d?)日?|(\d\d)(\d\d))" + CLOCK, re.IGNORECASE)
YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)" + CLOCK, re.IGNORECASE)
MONTH_NAMED = re.compile(r"\d.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|^[a-z]{3,9}\.? \d.*\d{4}", re.I)


def looks_like_time(text: str) -> bool:
    return bool(YEAR_FIRST.fullmatch(text) or YEAR_LAST.fullmatch(text) or MONTH_NAMED.search(text))


def _day_comes_first(stamps: Iterable[str]) -> bool | None:
    """Settle the order of day and month from the dates themselves."""
    dates = [match for stamp in stamps if (match := YEAR_LAST.fullmatch(stamp))]
    first, second = (any(int(date[group]) > 12 for date in dates) for group in (1, 2))
    if dates and first == second:
        raise StudyError(
            f"can't tell whether the day or the month comes first in dates such as {dates[0][0]}: "
            "add `day_first: true` or `day_first: false` to a study file"
        )
    return first


@lru_cache(maxsize=1 << 17)
def _time(stamp: str, day_first: bool | None) -> int:
    """Seconds since 1970 on the clock as written: a zone's offset is dropped, and hour 24 is the next midnight."""
    try:
        if match := YEAR_FIRST.fullmatch(stamp):
            day = dt.datetime(int(match[1]), int(match[2] or match[4]), int(match[3] or match[5]))
        elif match := YEAR_LAST.fullmatch(stamp):
            form = ("%d %m " if day_first else "%m %d ") + ("%Y" if len(match[3]) == 4 else "%y")
            day = dt.datetime.strptime(" ".join(match.groups()[:3]), form)
        elif MONTH_NAMED.search(stamp):
            day = dateutil.parser.parse(stamp, ignoretz=True, default=dt.datetime(1, 1, 1))
        else:
            raise ValueError
        *clock, half = match.groups()[-4:] if match else (0, 0, 0, None)
        hour, minute, second = (int(part or 0) for part in clock)
        if hour > 24:
            raise ValueError
    except (ValueError, OverflowError):
        raise StudyError(f"can't read {stamp!r} as a time: write it as 2021-03-01 14:00") from None
    hour = hour % 12 + 12 * (half.upper() == "PM") if half else hour
    return int((day - dt.datetime(1970, 1, 1)).total_seconds()) + 3600 * hour + 60 * minute + second


def parse_times(parts: Sequence[np.ndarray], day_first: bool | None) -> np.ndarray:
    """Times from columns of text: a stamp; a date and an hour; or a year, month, day and perhaps an hour."""
    stamps = [re.sub(r"(?<=\d)\.0\b(?![.:])", "", normalize("NFKC", " ".join(row))) for row in zip(*parts)]
    day_first = _day_comes_first(set(stamps)) if day_first is None else day_first
    return np.array([_time(stamp, day_first) for stamp in stamps]).astype("datetime64[s]")


@lru_cache(maxsize=1 << 17)
def _number(text: str, decimal_comma: bool) -> float:
    text = normalize("NFKC", text).replace("−", "-")
    if re.fullmatch(r"-?\d{1,3}(,\d{3})+\.\d+", text):  # 1,023.5 can only be one number
        text = text.replace(",", "")
    if re.fullmatch(r"-?\d{1,3}([. ]\d{3})+,\d+|-?\d{1,3}( \d{3})+(\.\d+)?", text):  # so can 1.023,5 and 1 023
        text = (text.replace(".", "") if "," in text else text).replace(" ", "").replace(",", ".")
    try:
        return float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        if re.search(r"\d(?!!)", text):  # a spreadsheet's #DIV/0! is a gap
            raise StudyError(f"can't read {text!r} as a number") from None
    return np.nan if text in ("", "NA") else WORD


def parse_numbers(texts: Sequence[str], variable: str, separator: str) -> np.ndarray:
    """Numbers, with NaN for an empty cell and WORD for a word. A wind's compass points become degrees."""
    points = {point: 22.5 * turn for turn, point in enumerate(COMPASS)} if variable == "wind_direction" else {}
    commas = [text for text in texts if "," in text and "." not in text]
    if commas and separator != ";" and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in commas):
        raise StudyError(f"{commas[0]!r} may have a decimal comma or a thousands mark: save numbers without one")
    if commas and (dotted := [text for text in texts if re.search(r"\d\.\d", text) and "," not in text]):
        raise StudyError(f"{variable} has both {commas[0]!r} and {dotted[0]!r}: save numbers with one decimal mark")
    return np.array([points[t.upper()] if t.upper() in points else _number(t, bool(commas)) for t in texts], float)
