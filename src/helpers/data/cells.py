"""Times and numbers from the text of cells, refusing what could be read in two ways."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import dateutil.parser
import numpy as np

from helpers.data.project import StudyError

COMPASS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
_POINTS = {point: 22.5 * turn for turn, point in enumerate(COMPASS)} | {"EN": 45, "ES": 135, "WS": 225, "WN": 315}
_HAN_POINTS = str.maketrans("北东東南西", "NEESW", "风風")
NO_RAIN = ("NR", "T", "TR", "Trace", "trace", "微量")
WORD = -np.inf  # stands for a cell that spells a gap, such as "n/a"

HOUR = r"'?(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d(?:\.\d*)?))?|[h时時点시](?:(\d\d)分?)?)?'?\s*([AP]M)?"
CLOCK = rf"[\sT:_-]*(?:{HOUR}\s*(?:(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)|[A-Z]{{1,2}}[SDE]T)?)?"
DATE = r"(\d{4})(?:[-/. 年] ?(\d\d?)[-/. 月] ?(\d\d?)日?|(?<=(?:19|20)..)([01]\d)([0-3]\d))"
YEAR_FIRST = re.compile(DATE + CLOCK, re.I)
YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)" + CLOCK, re.I)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MONTH_NAMED = re.compile(
    rf"^([a-z]+,? )?(\d{{1,4}}(st|nd|rd|th)?[-/ .]*{MONTH}[-/ .,]*\d|{MONTH}\.? \d.*\d{{4}})", re.I
)
COUNTED = re.compile(r"(?P<unix>1\d{9})(?:\d{3}|\.\d+)?|(?P<serial>[2-5]\d{4}(?:\.\d+)?)")  # from 1970, or 1900
EPOCH = dt.datetime(1970, 1, 1)


class Stamp(NamedTuple):
    """A time as written."""

    seconds: int  # since 1970 on its own clock; hour 24 is the next midnight
    hour: int  # −1 for a bare date
    offset: float  # seconds ahead of UTC, or NaN


def looks_like_time(text: str) -> bool:
    text = normalize("NFKC", text).strip("'")
    return bool(YEAR_FIRST.fullmatch(text) or YEAR_LAST.fullmatch(text) or MONTH_NAMED.search(text))


@lru_cache(maxsize=1 << 17)
def join_time(*parts: str) -> str:
    """One text from a stamp; a date and an hour, range of hours, or hour and minute; or a year, month, day, etc."""
    first, *rest = (re.sub(r"^(\d+)\.0$", r"\1", normalize("NFKC", part).strip("'")) for part in parts)
    if len(rest) == 2 and looks_like_time(first):
        rest = [f"{rest[0]}:{rest[1]:0>2}" if rest[0].isdigit() else rest[0]]
    if len(rest) == 1:
        clock = re.sub(r"^18\d\d-12-3\d |(?<=\d)\s*[-~]\s*\d\d?:00$|^-$", "", rest[0])
        clock = "24:00" if clock.startswith("1900-01-01") else clock.zfill(4) if len(clock) == 3 else clock
        clock += ":00" * clock.isdigit() * (len(clock) <= 2)
        return f"{re.sub(r'[ T]0?0:00(:00[.0]*)?$', '', first)} {clock}".strip()
    return " ".join([first, *rest[:3]]) + "".join(f":{minute:0>2}" for minute in rest[3:])


def day_comes_first(stamps: Iterable[str], usual: bool | None = None) -> bool | None:
    """Settle the order of day and month from the dates themselves, or else take the publisher's `usual` one."""
    dates = [match for stamp in stamps if (match := YEAR_LAST.fullmatch(stamp))]
    first, second = (any(int(date[group]) > 12 for date in dates) for group in (1, 2))
    if len({date[3] for date in dates if len(date[3]) == 2}) > max(len({date[1] for date in dates}), 12):
        raise StudyError(f"dates such as {dates[0][0]} seem to start with the year: write it in full")
    if first != second or not dates:
        return first
    if usual is None or first:
        raise StudyError(
            f"can't tell whether the day or the month comes first in dates such as {dates[0][0]}: "
            "add `day_first: true` or `day_first: false` to a study file"
        )
    return usual


def _stamp(text: str, day_first: bool | None) -> tuple[dt.datetime, int]:
    if match := YEAR_FIRST.fullmatch(text):
        day = dt.datetime(int(match[1]), int(match[2] or match[4]), int(match[3] or match[5]))
    elif match := YEAR_LAST.fullmatch(text):
        year = int(match[3]) + (0 if len(match[3]) == 4 else 1900 if match[3] > "68" else 2000)
        day = dt.datetime(year, int(match[2 if day_first else 1]), int(match[1 if day_first else 2]))
    elif (counted := COUNTED.fullmatch(text)) and counted["unix"]:
        return (time := dt.datetime.fromtimestamp(int(counted["unix"]), dt.UTC)), time.hour
    elif counted:
        time = dt.datetime(1899, 12, 30) + dt.timedelta(seconds=round(86400 * float(text)))
        return time, time.hour if "." in text else -1
    elif MONTH_NAMED.search(text):
        late = " 24:00" in text
        text = re.sub(r"\s[A-Z]{3,4}$(?<!UTC)(?<!GMT)", "", text.replace(" 24:00", " 00:00"))
        time = dateutil.parser.parse(text, default=dt.datetime(1, 1, 1))
        return time + dt.timedelta(days=late), 24 if late else time.hour if ":" in text else -1
    else:
        raise ValueError
    hour, minute, second, han_minute, half, zone = match.groups()[-6:]
    if hour is None:
        return day, -1
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    if hours > 24 or (minutes := int(minute or han_minute or 0)) > 59:
        raise ValueError
    if zone:
        digits = "+0000" if zone.isalpha() else zone.replace(":", "").ljust(5, "0")
        day = day.replace(tzinfo=dt.datetime.strptime(digits, "%z").tzinfo)
    return day + dt.timedelta(hours=hours, minutes=minutes, seconds=float(second or 0)), hours


@lru_cache(maxsize=1 << 17)
def parse_stamp(text: str, day_first: bool | None) -> Stamp:
    try:
        time, hour = _stamp(text, day_first)
    except (ValueError, OverflowError):
        raise StudyError(f"can't read {text!r} as a time: write it as 2021-03-01 14:00") from None
    seconds, offset = (time.replace(tzinfo=None) - EPOCH).total_seconds(), time.utcoffset()
    return Stamp(round(seconds), hour, np.nan if offset is None else offset.total_seconds())


def decimal_mark(texts: Collection[str]) -> str | None:
    """The decimal mark of some numbers, if any of them can be read in only one way."""
    for mark in ",.":
        if any(mark in text and re.search(rf"\d\{mark}(\d\d?|\d{{4,}})$|^-?0\{mark}\d", text) for text in texts):
            return mark
    return None


@lru_cache(maxsize=1 << 17)
def _number(text: str, decimal: str) -> float:
    text, thousands = normalize("NFKC", text).replace("−", "-"), ".,"[decimal == "."]
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}([{thousands} ]\d{{3}})+(\{decimal}\d+)?", text):
        text = text.replace(thousands, "").replace(" ", "")
    elif thousands in text and re.fullmatch(r"[-\d.,]*\d", text):
        raise StudyError(f"{text!r} is among numbers whose decimal mark is {decimal!r}: save them all with one mark")
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        if re.search(r"\d(?!!)", text):  # a spreadsheet's #DIV/0! is a gap
            raise StudyError(f"can't read {text!r} as a number") from None
    return np.nan if text in ("", "NA") else WORD


def parse_numbers(texts: Sequence[str], variable: str, separator: str, decimal: str | None = None) -> np.ndarray:
    """Numbers, with NaN for an empty cell and WORD for a word. A wind's compass points become degrees.

    `decimal` is the mark to take where these texts don't settle it themselves.
    """
    commas = [text for text in texts if "," in text]
    if commas or decimal == ",":
        decimal = decimal_mark(texts) or decimal or ("," if separator == ";" else None)
    if commas and not decimal:
        raise StudyError(
            f"{commas[0]!r} may have a decimal comma or a thousands mark: add `decimal: ','` or `decimal: '.'` to a "
            "study file"
        )
    numbers = np.array([_number(text, decimal or ".") for text in texts], float)
    if variable == "wind_direction":
        return np.array([_POINTS.get(text.translate(_HAN_POINTS).upper(), n) for text, n in zip(texts, numbers)])
    if variable == "rain":
        numbers[[text in NO_RAIN for text in texts]] = 0
    return numbers
