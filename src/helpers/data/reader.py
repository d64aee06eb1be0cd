"""The one reader: any table becomes readings of a variable at a site and time."""

import datetime as dt
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from helpers.data.blocks import Block, blocks_of
from helpers.data.cells import decimal_mark
from helpers.data.clock import HOUR, NEARLY_A_DAY, Clock, days, read_clocks, spans
from helpers.data.columns import Plan, make_plan
from helpers.data.files import Source, naming
from helpers.data.headings import first_unit, mentioned
from helpers.data.progress import progress
from helpers.data.project import StudyError
from helpers.data.settings import Settings
from helpers.data.sheets import HEAD, Sheet, read_sheets
from helpers.data.sites import coordinates_of, site_key, sites_of
from helpers.data.tables import NoTable, Table, candidates
from helpers.data.values import WrongUnit, known_unit, read_values
from helpers.data.variables import AIR, VARIABLES, VOCABULARY, unit_named


@dataclass
class Readings:
    """Values of one variable from one table, in the variable's own unit. The arrays broadcast to rows × columns."""

    file: str
    variable: str
    statistic: str | None
    unit: str  # the file's
    stated: bool  # whether the file or the study says so
    sites: list[str]
    site: np.ndarray  # positions in `sites`
    instrument: np.ndarray
    value: np.ndarray
    fault: np.ndarray  # 0, or which of `values.FAULTS` rejects it
    step: str = "hour"
    time: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # seconds since 1970
    span: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # seconds covered
    offset: np.ndarray | dt.tzinfo | None = None  # from UTC, if the file says
    ending: bool = False  # whether `time` is the end of the span

    def measured(self) -> list[str]:
        """The sites that have a value."""
        across = tuple(axis for axis in (0, 1) if self.site.shape[axis] == 1)
        given = ~np.isnan(self.value).all(axis=across, keepdims=True)
        return list(compress(self.sites, np.bincount(self.site[given]).tolist()))

    def renamed(self, names: dict[str, str]) -> "Readings":
        """The same readings for these sites alone, under new names."""
        return replace(self, sites=[names.get(name, "") for name in self.sites])


@dataclass
class Account:
    """All that was read, and how."""

    readings: list[Readings] = field(default_factory=list)
    files: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    coordinates: dict[str, tuple[float, float]] = field(default_factory=dict)
    named_by_file: set[str] = field(default_factory=set)  # sites
    spellings: dict[str, str] = field(default_factory=dict)  # each site's, in the first file that has it


def checked_plan(table: Table, time: list[int], file: str) -> Plan | None:
    """A table's plan, once its rows of data are known and none is broken."""
    below, others = table.keep_data(time)
    if not len(table.rows) or not (plan := make_plan(table, time, below, file)):
        return None
    cells, texts, columns = table.sheet.cells, table.sheet.texts, [value.at for value in plan.values]
    if (beyond := cells[table.rows, table.width :].any(axis=1)).any():
        raise StudyError(f"the row that starts {table.quote(table.rows[beyond][0])} has more cells than the header")
    for row in others[cells[np.ix_(others, columns)].any(axis=1)]:
        if any(re.fullmatch(r"-?[\d.,]+", text) for text in texts[cells[row, columns]]):
            if not table.is_remark(row, time[0]):
                raise StudyError(f"the row {table.quote(row)} has values but no time")
            if row > table.rows[0]:
                plan.left_out.append(f"the row “{next(filter(None, table.sheet.row(row)))}”")
    needed = [*time, *plan.site, *([] if plan.variable is None else [plan.variable])]
    lacking = ~cells[np.ix_(table.rows, needed)].all(axis=1)
    for row in table.rows[lacking][cells[np.ix_(table.rows[lacking], columns)].any(axis=1)][:1]:
        absent = next(table.header[at] for at in needed if not cells[row, at])
        raise StudyError(f"the row {table.quote(row)} has values but no {absent}")
    table.rows = table.rows[~lacking]
    return plan if len(table.rows) else None


def _sheet_tables(sheet: Sheet, settings: Settings) -> list[tuple[Table, Plan]]:
    headers = []
    for table, time in candidates(sheet, settings.layouts):
        headers.append(", ".join(filter(None, table.header[:12])))
        sections = list(table.sections(time[0]))
        if found := [(each, plan) for each in sections if (plan := checked_plan(each, time, sheet.source.name))]:
            if table.layout.doubt and not settings.units:
                raise StudyError(
                    f"{table.layout.doubt}. If they are concentrations, put `units: {{PM2.5: µg/m³}}` in a study file. "
                    "To study one sub-index as the AQI, put `layouts: [{variables: {pm25: AQI}}]`"
                )
            return found
    if headers:
        raise NoTable(
            f"no values of a known variable under the header “{headers[0]}”. Name them in a study file, as in "
            "`layouts: [{aliases: {COLUMN: PM2.5}}]`, or `layouts: [{measures: PM2.5}]` if each column is a site"
        )
    raise NoTable(
        f"no known layout in the first {HEAD} rows: no header has rows of times below it. The plainest has `time`, "
        "`site` and a column for each variable; describe any other in a study file, as in `layouts: [{time: [COLUMN]}]`"
    )


def _file_tables(sheets: list[Sheet], settings: Settings, account: Account) -> list[tuple[Table, Plan]]:
    """The tables in each of a file's sheets."""
    found, faults = [], {}
    for sheet in sheets:
        try:
            found += _sheet_tables(sheet, settings)
        except NoTable as error:
            faults[sheet.name] = error
    if not found:
        raise next(iter(faults.values()), NoTable("no known layout: it is empty"))
    account.notes += [
        f"The sheet “{name}” of {sheets[0].source.name} is left out: it holds no readings." for name in faults
    ]
    if len({table.sheet.name for table, _ in found}) == 1:
        found[0][0].sheet.name = ""
    return found


def _timed(whole: Readings, block: Block, clock: Clock) -> Iterator[Readings]:
    """A block's readings with their times: the hourly ones, and the daily ones."""
    by_row = len(whole.site) > 1
    hours = [] if block.columns[0].hour is None else [column.hour for column in block.columns]
    series = (whole.instrument + (whole.site << 34 if by_row else 0)).ravel()
    span = spans(clock, block.rows, series, np.isfinite(whole.value).any(axis=1) & (not hours))
    for step, wanted in (("hour", span < NEARLY_A_DAY), ("day", span >= NEARLY_A_DAY)):
        if wanted.any():
            rows, keep = block.rows[wanted], np.s_[:] if wanted.all() else wanted
            time = (clock.seconds[rows] if step == "hour" else days(clock, rows))[:, None]
            yield replace(
                whole,
                step=step,
                site=whole.site[keep] if by_row else whole.site,
                instrument=whole.instrument[keep],
                value=whole.value[keep],
                fault=whole.fault[keep],
                time=time + HOUR * np.array(hours) if hours else time,
                span=span[wanted, None],
                offset=clock.offset[rows, None].astype(int) if isinstance(clock.offset, np.ndarray) else clock.offset,
                ending=clock.ending and step == "hour",
            )


def decimal_of(table: Table, plan: Plan) -> str | None:
    """The decimal mark that any of a table's numbers settles."""
    if "," not in "".join(table.sheet.texts):
        return None
    return decimal_mark([text for value in plan.values for text in table.texts(value.at)])


def _title_unit(table: Table, plan: Plan, block: Block) -> str | None:
    """The unit above a column, or else in a line of the title or the file's name that is about its variable."""
    name, units = block.variable, [plan.margin["unit"][block.at[0]]] if "unit" in plan.margin else []
    if name in AIR and name not in table.layout.units:
        lines = [*map(" ".join, table.above), table.sheet.name, table.sheet.source.name]
        stating = ((line, unit) for line in lines if (unit := first_unit(line)))
        units += [unit for line, unit in stating if mentioned(line) == name or re.search(r"(?i)\ball\b|gases", line)]
    return next((unit for unit in units if known_unit(name, unit)), None)


def _read_table(table: Table, plan: Plan, clock: Clock, settings: Settings, account: Account) -> None:
    layout, file, (sites, site) = table.layout, table.sheet.source.name, sites_of(table, plan, settings.rename_sites)
    sites = [account.spellings.setdefault(site_key(name), name) for name in sites]
    codes, written = table.combinations(plan.instrument)
    instruments = np.array([zlib.crc32("\n".join(texts).encode()) for texts in written])[codes]
    decimal = settings.decimal or decimal_of(table, plan)
    wanted = np.array([name in settings.sites for name in sites])[site]
    converted = {}
    for block in blocks_of(table, plan, clock.step >= NEARLY_A_DAY):
        name, usual = block.variable, VARIABLES[block.variable].unit
        if settings.sites and not plan.site and name in AIR:
            block.columns, block.at = list(compress(block.columns, wanted[block.at])), block.at[wanted[block.at]]
        if not len(at := block.at):
            continue
        stated = settings.units.get(name, block.unit)
        titled = _title_unit(table, plan, block)
        unit = unit_named(stated if stated is not None else titled or layout.units.get(name, usual))
        try:
            value, fault = read_values(table, block, unit, stated is not None, decimal, account.notes)
        except WrongUnit as error:
            units = ", ".join(each for each in VOCABULARY["units"] if known_unit(name, each)) or usual
            reason = f"{error}. Give the unit ({units}) in a study file, as `units: {{{name}: UNIT}}`"
            if name in AIR:
                raise StudyError(reason) from None
            account.notes.append(f"The {VARIABLES[name].label} in {file} is left out: {reason}.")
            continue
        converted[f"{name} from {unit}"] = unit != unit_named(usual)
        about = file, name, block.statistic or layout.statistics.get(name), unit, bool(stated is not None or titled)
        own = site[block.rows, None] if plan.site else site[at][None]
        instrument = instruments[block.rows, None] + block.twin * zlib.crc32(block.heading.encode())
        account.readings += _timed(Readings(*about, sites, own, instrument, value, fault), block, clock)
    account.coordinates |= coordinates_of(table, plan, sites, site)
    account.notes += [layout.note] * bool(layout.note and not settings.stamps)
    if plan.hinted:
        account.notes.append(f"No column names the variable, so it is taken from the title or name: {plan.hinted}.")
    if not plan.site and [*map(site_key, sites)] == [site_key(Path(file.removesuffix(".gz")).stem)]:
        account.named_by_file |= set(sites)
    account.files.append(
        {
            "file": file,
            "layout": ": ".join(filter(None, [layout.name, plan.shape])),
            "form": table.sheet.form,
            "rows": len(table.rows),
            "converted": ", ".join(filter(converted.get, converted)),
            "left out": ", ".join(dict.fromkeys(plan.left_out)),
        }
    )


def read(sources: list[Source], settings: Settings) -> Account:
    """The readings in some files. One that was merely found in a folder or zip may turn out to hold none."""
    account, alike, skipped = Account(), defaultdict(list), {}
    pool = ThreadPoolExecutor(4)  # unpacking and splitting run outside Python's lock
    loading = [pool.submit(read_sheets, source, settings.encoding) for source in sources]
    try:
        for source, sheets in progress(zip(sources, loading), "Reading files", len(sources)):
            try:
                with naming(source):
                    for table, plan in _file_tables(sheets.result(), settings, account):
                        alike[table.layout.name, *table.keys].append((table, plan))
            except NoTable as error:
                if source.named:
                    raise
                skipped[source.name] = error
    finally:
        pool.shutdown(cancel_futures=True)
    if not alike:
        raise next(iter(skipped.values()))
    empty = [name for name, error in skipped.items() if str(error).endswith("it is empty")]
    account.notes += [f"{len(empty)} of the files are empty, such as {name}." for name in empty[:1]]
    account.notes += [f"{name} is left out: {error.__cause__}." for name, error in skipped.items() if name not in empty]
    for tables in alike.values():
        for (table, plan), clock in zip(tables, read_clocks(tables, settings)):
            with table.blamed():
                _read_table(table, plan, clock, settings, account)
    return account
