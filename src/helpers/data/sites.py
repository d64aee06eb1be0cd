"""The sites of a table, and where they are."""

import re
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

import numpy as np

from helpers.data.columns import Plan
from helpers.data.headings import mentioned
from helpers.data.sheets import Sheet
from helpers.data.tables import Table


@lru_cache(maxsize=1 << 14)
def site_key(name: str) -> str:
    """What the spellings of one site share."""
    return normalize("NFKC", name).casefold().rstrip(".")


@lru_cache(maxsize=16)
def _tidied(written: tuple[str, ...], pattern: re.Pattern | None) -> list[str]:
    """Spellings that differ only in case or spacing become the first of them."""
    spelt: dict[str, str] = {}
    parts = (found[0] if pattern and (found := pattern.search(name)) else name for name in written)
    names = (" ".join(re.sub(r"^(\d+)\.0$|[\0-\x1f\x7f]", r"\1 ", normalize("NFC", name)).split()) for name in parts)
    return [spelt.setdefault(site_key(name), name) for name in names]


def _site_names(written: list[str], table: Table, renamed: dict[str, str]) -> list[str]:
    return [renamed.get(name, name) for name in _tidied(tuple(written), table.layout.site_pattern)]


def _default_site(sheet: Sheet) -> str:
    """The sheet's name if it can be a site's, or else the file's."""
    unlike = re.fullmatch(r"(?i)(sheet|工作表|data|weather|met)?[\d\W_年月]*", sheet.name) or mentioned(sheet.name)
    return Path(sheet.source.name.removesuffix(".gz")).stem if unlike else sheet.name


def sites_of(table: Table, plan: Plan, renamed: dict[str, str]) -> tuple[list[str], np.ndarray]:
    """The sites, and which one each row has or, if no column names them, each of the sheet's columns."""
    if plan.site:
        codes, rows = table.combinations(plan.site)
        common = np.argsort(-np.bincount(codes), kind="stable")  # its spelling prevails
        names = _site_names(["-".join(rows[code]) for code in common], table, renamed)
        names = [names[place] for place in np.argsort(common)]
    else:
        names = plan.margin.get("site") or [_default_site(table.sheet)] * len(table.header)
        own = {value.at: value.site for value in plan.values}
        names = _site_names([own[at] or names[at] for at in own], table, renamed)
        codes = np.zeros(len(table.header), int)
        codes[list(own)] = range(len(own))
    place = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return list(place), np.array([place[name] for name in names])[codes]


def coordinates_of(table: Table, plan: Plan, sites: list[str], site: np.ndarray) -> dict[str, tuple[float, float]]:
    written = []
    for axis in ("longitude", "latitude"):
        if plan.site and (columns := table.having(axis)):
            first = table.rows[np.unique(site, return_index=True)[1]]
            written.append(table.sheet.texts[table.sheet.cells[first, columns[0]]].tolist())
        elif columns := table.having(axis):
            written.append(table.texts(columns[0])[:1] * (len(sites) == 1))
        elif axis in plan.margin and not plan.site:
            by_site = {site[value.at]: plan.margin[axis][value.at] for value in plan.values}
            written.append([by_site[number] for number in range(len(sites))])
    found = {}
    for name, *texts in zip(sites, *written) if len(written) == 2 else []:
        if all(re.fullmatch(r"-?\d+([.,]\d+)?", text) for text in texts):
            longitude, latitude = (float(text.replace(",", ".")) for text in texts)
            if abs(longitude) <= 180 and abs(latitude) <= 90 and (longitude or latitude):
                found[name] = longitude, latitude
    return found
