"""What a heading means, by the words in vocabulary.yml."""

import re
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from helpers.data.variables import AIR, NAMES, UNITS, VOCABULARY, plain, spellings

ROLES = {role: spellings(listed) for role, listed in VOCABULARY["columns"].items()}
SYNONYMS = {"datetime": "time", "timestamp": "time", "日期": "date", "station": "site", "city": "site"}
FLAGS = {flag: verdict == "valid" for verdict, listed in VOCABULARY["flags"].items() for flag in spellings(listed)}
_LABELS = {key for keys in ROLES.values() for key in keys}
_PHRASES = {key: (kind, key) for kind, listed in VOCABULARY["words"].items() for key in spellings(listed)}
_PHRASES |= {key: ("flag", key) for key in (*ROLES["flag"], *ROLES["validity"])}
_PHRASES |= {key: ("units", key) for key in ROLES["unit"]}
_PHRASES |= {key: ("unit", unit) for key, unit in UNITS.items() if key}
_PHRASES |= {key: ("variable", name) for key, name in NAMES.items()}
_LETTER = r"[^\W\d_\u2e80-\ud7ff]"
_TOKEN = re.compile(rf"[\u2e80-\ud7ff]|{_LETTER}(?:(?!(?<=[a-z])[A-Z]){_LETTER})*\d*(?:[._]0(?!\d))?|\d+")
_LAST_WORD = re.compile(r"(?<=[ _(\[])(?<!\d[ _])(in|m)(?=[)\]]?$)")  # only there are they units
_BRACKETS = re.compile(r"\s*[(\[](.*)[)\]]\s*$", re.DOTALL)
LONGEST_PHRASE = 9
FORMULA = "pm10|pm2[._]?5|[sn]o2|o3"  # those that can be told inside a word


@lru_cache(maxsize=1 << 14)
def column_key(heading: str) -> str:
    """What a column is known by: its plain name, without a translation or, if it is a label, a remark in brackets."""
    text = normalize("NFKC", heading).partition("//")[0]
    return bare if (bare := plain(re.sub(r"\.\d+$", "", _BRACKETS.sub("", text)))) in _LABELS else plain(text)


@lru_cache(maxsize=1 << 14)
def bracketed_unit(heading: str) -> str | None:
    """The unit in a heading's brackets, if it is a known one."""
    found = _BRACKETS.search(normalize("NFKC", heading))
    return first_unit(found[1]) if found else None


@lru_cache(maxsize=1 << 10)
def first_unit(text: str) -> str | None:
    return next((unit for kind, unit, *_ in _phrases(normalize("NFKC", text)) if kind == "unit"), None)


@lru_cache(maxsize=1 << 14)
def is_label(heading: str) -> bool:
    return column_key(heading) in _LABELS


class Meaning(NamedTuple):
    """What a heading such as `Daily Max 8-hour CO (ppm)` says."""

    variable: str | None = None
    unit: str | None = None
    kinds: frozenset[str] = frozenset()  # of its other words, such as `maximum` or `flag`
    rest: str = ""  # text that isn't understood, which may be a site
    words: int = 0  # how many qualify the name


def _phrases(text: str) -> list[tuple[str, str, int, int]]:
    """The longest known phrases from left to right: the kind, sense, start and end of each."""
    tokens, found, at = list(_TOKEN.finditer(text)), [], 0
    while at < len(tokens):
        for last in range(min(at + LONGEST_PHRASE, len(tokens)) - 1, at - 1, -1):
            if known := _PHRASES.get(plain(text[tokens[at].start() : tokens[last].end()])):
                break
        found.append((*(known or ("unknown", "")), tokens[at].start(), tokens[last].end()))
        at = last + 1
    return found


@lru_cache(maxsize=1 << 14)
def meaning(heading: str, named: str | None = None) -> Meaning:
    """The one variable that a heading names, if any. Of a heading already `named`, only the unit is wanted."""
    text = re.sub(r"</?su[bp]>", "", normalize("NFKC", heading).partition("//")[0])
    text = _LAST_WORD.sub(lambda word: "inches" if word[0] == "in" else "metres", text)
    brackets, phrases = _BRACKETS.search(text), _phrases(text)
    opens = brackets.start() if brackets else len(text)
    variables = [phrase for phrase in phrases if phrase[0] == "variable"]
    variables = [phrase for phrase in variables if phrase[3] - phrase[2] > 2 or phrase[1] in AIR] or variables
    if not named and len({name for _, name, _, _ in variables}) != 1:
        return Meaning()
    name, start = (named, 0) if named else variables[0][1:3]
    # A site such as `Station C` has no unit in it.
    phrases = [
        ("unknown", *p[1:]) if p[0] == "unit" and p[3] - p[2] == 1 and name in AIR else p
        for p in phrases
        if p not in variables
    ]
    unknown = [phrase for phrase in phrases if phrase[0] == "unknown"]
    if not named and (any(kind == "other" for kind, *_ in phrases) or (name in AIR and "%" in text)):
        return Meaning()
    before, after = [p for p in unknown if p[2] < start], [p for p in unknown if start <= p[2] < opens]
    rest = text[:start] if before else text[variables[-1][3] : after[-1][3]] if after and variables else ""
    phrases = [phrase for phrase in phrases if not before or phrase[2] >= start]
    unit = next((sense for kind, sense, _, _ in phrases if kind == "unit"), None)
    if brackets and start < opens and any(phrase[2] >= opens for phrase in unknown):
        unit = brackets[1]  # which the conversion will then refuse
    kinds = [kind for kind, *_ in phrases if kind not in ("unit", "unknown", "variable")]
    return Meaning(name, unit, frozenset(kinds), "" if named else rest.strip(" _-:.,(["), len(kinds))


def mentioned(text: str) -> str | None:
    """The one air variable in a title or a file's name."""
    spaced = re.sub(f"(?i)({FORMULA})", r" \1 ", normalize("NFKC", text))
    found = {sense for kind, sense, _, _ in _phrases(spaced) if kind == "variable" and sense in AIR}
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=1 << 14)
def hour_named(heading: str) -> int | None:
    """The hour in a heading such as `7`, `H07`, `07:00` or `7时`."""
    match = re.fullmatch(r"(?:h|hr|hour|hora|monitorvalue)?(\d\d?)(?:00|0000|h|时|時|点|시)?", column_key(heading))
    return int(match[1]) if match else None
