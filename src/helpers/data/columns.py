"""What a table's values are. Each value's variable, site, hour, unit and flag come from its row, column or title."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from helpers.data.headings import FLAGS, ROLES, Meaning, column_key, hour_named, meaning, mentioned
from helpers.data.layouts import Layout
from helpers.data.tables import Table
from helpers.data.variables import AIR, UNITS, VOCABULARY, WEATHER, plain


class Column(NamedTuple):
    """A column of values. Whatever it doesn't say, the row does."""

    at: int
    heading: str | None = None  # that names its variable
    site: str | None = None
    hour: int | None = None
    flag: int | None = None  # the column of its flags
    unit: int | None = None  # the column of its units


_column = lru_cache(maxsize=1 << 14)(Column)  # a year of daily files repeats the same ones


@dataclass
class Plan:
    """How to read a table."""

    shape: str
    time: list[int]
    values: list[Column]
    site: list[int]
    variable: int | None
    instrument: list[int]
    margin: dict[str, list[str]]  # role: what the title says of each column
    hinted: str | None  # the variable, if only the title or the file's name gives it
    left_out: list[str] = field(default_factory=list)


def understood(text: str, layout: Layout) -> Meaning:
    """What a heading or a code means in this layout."""
    if not (layout.ignore or layout.aliases or layout.variables):
        return meaning(text)
    if layout.ignore and column_key(text) in map(column_key, layout.ignore):
        return Meaning()
    for name, variable in (layout.aliases | layout.variables).items():
        if plain(name) == plain(text) and re.search(r"[(\[（]", name):
            return Meaning(variable, unit if (unit := meaning(text, variable).unit) in VOCABULARY["units"] else None)
        if plain(name) in (plain(text), plain(re.sub(r"[(\[（].*", "", text, flags=re.DOTALL))):
            return Meaning(variable, meaning(text, variable).unit if re.search(r"[(\[（]", text) else None)
    return Meaning() if layout.variables else meaning(text)


def _filled(row: list[str]) -> list[str]:
    """Each text stands for the empty cells to its right, as a merged cell does."""
    last = ""
    return [last := text or last for text in row]


def _margin(table: Table, time: list[int], below: list[list[str]]) -> dict[str, list[str]]:
    """Rows around the header that start with a label, such as `Site Name,,Dundee` or `Station: Dundee`."""
    found: dict[str, tuple[int, list[str]]] = {}
    for row in [*table.above, *below, *[table.header] * (time == [0] and table.keys[0] in ROLES["unit"])]:
        at = next((at for at, text in enumerate(row) if text), 0)
        label, *said = re.split(r"[:：]", row[at], maxsplit=1)
        texts = _filled([*[""] * at, "".join(said).strip(), *row[at + 1 :]])
        key = column_key(label)
        for role in ("site", "unit", "latitude", "longitude"):
            if key in ROLES[role] and texts[-1]:
                first = next(filter(None, texts))
                entry = (ROLES[role].index(key), [text or first for text in texts])
                found[role] = min(found.get(role, entry), entry, key=lambda each: each[0])
    return {role: texts for role, (_, texts) in found.items()}


def _take_units_row(table: Table, time: list[int], below: list[list[str]], values: list[Column]) -> None:
    """A row of units under the header moves into the headings' brackets."""
    for row in below[:1]:
        label = column_key(row[time[0]])
        if not any(re.fullmatch(r"[-−]?[\d.,]+", text) for text in row) and label not in ROLES["site"]:
            for at in (value.at for value in values if row[value.at].strip("-–=")):
                table.header[at] += f" ({row[at].strip('()[]')})"


def _site_columns(table: Table, time: list[int]) -> list[int]:
    """The likeliest of the columns that tell most sites apart."""
    if table.layout.site is not None:
        return [table.find(name) for name in table.layout.site if name != "*"]
    found = [column for column in table.having("site") if column not in time and table.texts(column)]
    return [max(found, key=lambda column: len(table.texts(column)))] if found else []


def _variable_column(table: Table) -> int | None:
    if table.layout.variable:
        return table.find(table.layout.variable)
    named = (c for c in table.having("variable") if any(understood(t, table.layout).variable for t in table.texts(c)))
    return next(named, None)


def _beside(
    table: Table, values: list[Column], marks: list[int], kind: str, first: int, time: list[int]
) -> list[int | None]:
    """Each value's column of flags or units: the one named after it, the one beside it, or the table's only one."""
    said = [meaning(heading) for heading in table.header] if values[0].heading == table.header[values[0].at] else []
    named = {(each.variable, each.rest): at for at, each in enumerate(said) if kind in each.kinds and at not in time}
    labels = {at for role in ("flag", "validity", "unit") for at in table.having(role)}
    marks = [at for at in marks if at not in time]
    way = -1 if marks and min(marks) < first else 1
    repeated = len({table.keys[at] for at in marks}) < len(marks)
    if not marks and not named:
        return [None] * len(values)

    def own(value: Column) -> int | None:
        if said and (at := named.get((said[value.at].variable, said[value.at].rest))) is not None:
            return at
        if not repeated:
            return marks[0] if marks else None
        at = value.at + way
        while at in labels and at not in marks:
            at += way
        return at if at in marks else None

    return [own(value) for value in values]


def _wide(table: Table, free: list[int], sited: bool, margin: dict[str, list[str]]) -> list[Column]:
    """Columns whose headings name variables. If none is plain, the other words in each heading are its site."""
    said = {at: each for at in free if (each := understood(table.header[at], table.layout)).variable}
    said = {at: each for at, each in said.items() if not each.kinds & {"flag", "units"}}
    places = {each.rest for each in said.values() if each.variable in AIR}
    places = {""} if sited or "" in places or not places else {"", *places}
    values = [Column(at, table.header[at], each.rest or None) for at, each in said.items() if each.rest in places]
    headings = [value.heading for value in values]
    if not sited and "site" not in margin and len(set(headings)) < len(headings) and table.above:
        margin["site"] = _filled(table.above[-1])  # the same headings under each site's name
    return values


def _hours(table: Table, time: list[int], free: list[int]) -> list[Column]:
    """Columns for the hours of a day, each with its flags if they are headed `V01` and so on."""
    if len(time) not in (1, 3) or len(free) < 20:
        return []
    hours = {at: hour for at in free if (hour := hour_named(table.header[at])) is not None}
    if len(set(hours.values())) < 20 or max(hours.values()) > 24:
        return []
    flags = {key: at for at, key in enumerate(table.keys)}
    return [Column(at, hour=hour, flag=flags.get(f"v{hour:02}")) for at, hour in hours.items()]


def _sites(table: Table, free: list[int], margin: dict[str, list[str]], measures: str | None) -> list[Column]:
    """Columns that are each a site, named by their headings or by a row above them."""
    names = table.header
    if len(free) > 1 and len({margin.get("site", [""] * len(names))[at] for at in free}) > 1:
        names = margin["site"]
    elif (
        measures and not table.layout.measures and any(mentioned(names[at]) or plain(names[at]) in UNITS for at in free)
    ):
        return []  # the title's hint is too weak to overrule them
    weather = {
        at
        for at in free
        if measures and (said := understood(names[at], table.layout)).variable in WEATHER and not said.rest
    }
    return [Column(at, names[at]) if at in weather else _column(at, measures, names[at]) for at in free]


def _unnamed_flags(table: Table, unread: list[int]) -> list[int]:
    """Columns that call some rows valid and others invalid, whatever their headings."""
    return [at for at in unread if {FLAGS.get(plain(text)) for text in table.texts(at)[:50]} >= {True, False}]


def make_plan(table: Table, time: list[int], below: list[list[str]], file: str) -> Plan | None:
    """The plan for a table, if it has values."""
    layout, margin = table.layout, _margin(table, time, below)
    site, variable = _site_columns(table, time), _variable_column(table)
    instrument = [table.find(name) for name in layout.instrument] or table.having("instrument")
    flags = [table.find(layout.flag)] if layout.flag else table.having("validity") + table.having("flag")
    value = [table.find(layout.value)] if layout.value else table.having("value")[:1]
    taken = {*time, *site, *instrument, *flags, variable}
    free = [at for at in table.others if at not in taken]
    value = value or table.having("mean")[: bool(site or not free)]  # beside columns of sites, it is their mean
    titles = [table.sheet.name, *(" ".join(row) for row in table.above), file]
    measures = None if variable is not None else layout.measures or next(filter(None, map(mentioned, titles)), None)
    known = variable is not None or measures

    if known and (values := _hours(table, time, free)):
        shape, values = "a column for each hour", [each._replace(heading=measures) for each in values]
    elif value and (variable is not None or layout.measures):
        shape, values = "a row for each value", [Column(value[0], measures)]
    elif layout.site != ["*"] and not layout.measures and (values := _wide(table, free, bool(site), margin)):
        shape, variable = "a column for each variable", None
    elif known and (value or (site and len(free) == 1)):
        shape, values = "a row for each value", [Column((value or free)[0], measures)]
    elif known and not site and (values := _sites(table, free, margin, measures)):
        shape = "a column for each site"
    else:
        return None
    flags = flags or _unnamed_flags(table, sorted(set(free) - {each.at for each in values}))
    flag_at = _beside(table, values, flags, "flag", first := min(free, default=0), time)
    unit_at = _beside(table, values, table.having("unit"), "units", first, time)
    _take_units_row(table, time, below, values)
    wide = shape == "a column for each variable"
    if wide or any(at is not None for at in (*flag_at, *unit_at)):
        values = [
            Column(at, table.header[at] if wide else heading, place, hour, flag if own is None else own, unit)
            for (at, heading, place, hour, own, _), flag, unit in zip(values, flag_at, unit_at)
        ]
    used = (
        {each.at for each in values} | {each.flag for each in values} | {*unit_at, *time, *site, *instrument, variable}
    )
    used |= {*table.ends, *table.having("latitude"), *table.having("longitude")}
    left_out = [heading for at, heading in enumerate(table.header) if heading and at not in used]
    hinted = None if wide or layout.measures else measures
    return Plan(shape, time, values, site, variable, instrument, margin, hinted, left_out)
