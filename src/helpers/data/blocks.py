"""A table's values in blocks, each of one variable in one unit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from helpers.data.columns import Column, Plan, understood
from helpers.data.headings import Meaning, bracketed_unit
from helpers.data.tables import Table
from helpers.data.variables import AIR, UNITS, VARIABLES, plain, unit_named


@dataclass
class Block:
    """Rows and columns that share a variable and a unit."""

    heading: str
    said: Meaning
    variable: str
    statistic: str | None
    unit: str | None  # if the table states it
    rows: np.ndarray  # positions among the table's
    columns: list[Column]
    at: np.ndarray  # their positions in the sheet
    twin: bool = False  # whether another heading gives the same variable, as a second instrument does


def unit_in_flag(text: str) -> str | None:
    """The unit in a status such as `V ugm-3 (BAM)`."""
    return UNITS.get(plain("".join(text.split()[1:2]))) or None


def _statistic(said: Meaning, daily: bool) -> tuple[str, str | None] | None:
    """The variable and its daily statistic; nothing for a running mean or an extreme among hourly values."""
    name, extreme = said.variable or "", next((kind for kind in ("maximum", "minimum") if kind in said.kinds), "")
    if not name or said.kinds & {"flag", "units"}:
        return None
    if not daily:
        return None if extreme or said.kinds & {"8 hours", "24 hours", "running"} else (name, None)
    if name not in AIR and extreme:
        return (f"{name}_{extreme[:3]}", None) if f"{name}_{extreme[:3]}" in VARIABLES else None
    if "8 hours" in said.kinds or extreme == "maximum":
        return name, f"maximum {8 if '8 hours' in said.kinds else 1}-hour mean"
    return None if extreme else (name, "mean" if name == "O3" and said.kinds & {"mean", "24 hours"} else None)


def _rows(table: Table, plan: Plan, column: Column) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """For each variable and unit in a column: its name as written, its unit, and its rows."""
    units = column.unit if column.unit is not None or column.hour is not None else column.flag
    codes, combinations = table.combinations([at for at in (plan.variable, units) if at is not None])
    alike = defaultdict(list)
    for code, texts in enumerate(combinations):
        written = "" if units is None else texts[-1]
        stated = column.unit is not None and plain(written) not in ("", "na", "nan", "none", "null")
        unit = unit_named(written) if stated else unit_in_flag(written)
        alike[column.heading or texts[0], unit].append(code)
    for (text, unit), these in alike.items():
        yield text, unit, np.flatnonzero(codes == these[0] if len(these) == 1 else np.isin(codes, these))


def _every_block(table: Table, plan: Plan, daily: bool) -> Iterator[Block]:
    groups = defaultdict(list)
    for column in plan.values:
        beside = column.unit, column.flag if column.hour is None else None
        groups[column.heading, bracketed_unit(table.header[column.at]), beside].append(column)
    for (_, bracketed, _), columns in groups.items():
        at = np.array([column.at for column in columns])
        for text, unit, rows in _rows(table, plan, columns[0]):
            said = Meaning(text) if text == table.layout.measures else understood(text, table.layout)
            if (plan.variable is not None and said.rest) or not (found := _statistic(said, daily)):
                plan.left_out.append(text)
                continue
            unit = next((each for each in (said.unit, bracketed, unit) if each is not None), None)
            yield Block(text, said, *found, None if found[0] == "AQI" else unit, rows, columns, at)


def blocks_of(table: Table, plan: Plan, daily: bool) -> list[Block]:
    """The blocks to read. Of a variable's columns, those with its usual statistic and the fewest words are taken."""

    def rank(block: Block) -> tuple:
        unusual = (block.statistic or "mean") != VARIABLES[block.variable].daily
        return (
            (unusual,)
            if plan.variable is not None
            else (unusual, len(block.said.kinds - {"neutral"}), block.said.words)
        )

    rivals, chosen = defaultdict(list), []
    for block in _every_block(table, plan, daily):
        rivals[block.variable, block.said.rest].append(block)
    for blocks in rivals.values():
        best = [block for block in blocks if rank(block) == min(map(rank, blocks))]
        plan.left_out += [block.heading for block in blocks if rank(block) != rank(best[0])]
        for block in best:
            block.twin = plan.variable is None and any(other.heading != block.heading for other in best)
        chosen += best
    return chosen
