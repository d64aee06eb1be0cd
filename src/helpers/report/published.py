"""What is published of a study: run.json, scores.csv and claims.csv."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from helpers.data.project import StudyError
from helpers.evaluation.verdicts import Verdict

HEADLINE_SCORES = ("published", "as-published", "operational", "persistence")


@dataclass(eq=False)
class Report:
    """What is published of one study."""

    folder: Path
    title: str
    about: str
    credit: str
    excluded: str  # why it decides nothing, if it doesn't
    papers: list[str]  # whose own study it is
    headlines: dict[str, dict]
    ties: dict[str, list[str]]
    incomplete: list[str]  # notebooks
    scores: pd.DataFrame
    claims: list[dict]  # those that a notebook judged

    def link(self, page: str, anchor: str = "") -> str:
        """The address of one of its pages, or nothing if there is no such page."""
        address = quote(f"{self.folder.name}/{page}.html") + f"#{anchor}" * bool(anchor)
        return address * (self.folder / f"{page}.html").is_file()


def read_report(folder: Path) -> Report:
    file = folder / "run.json"
    try:
        record = json.loads(file.read_bytes())
        settings, statuses = record["settings"], {name: each["status"] for name, each in record["notebooks"].items()}
        title = settings.get("title") or record["study"]
        excluded = "simulated" if record["simulated"] else "quick profile" * (record["profile"] == "quick")
        headlines = {
            paper: {"what": own["what"]} | {bar: float(own.get(bar, math.nan)) for bar in HEADLINE_SCORES}
            for paper, own in record.get("headlines", {}).items()
        }
        numbers = dict.fromkeys(["mae", "skill", "skill_low", "skill_high"], float)
        columns = ["task", "protocol", "model", "variable", "inputs", "notebook", *numbers]
        scores = pd.read_csv(
            file := folder / "scores.csv", usecols=columns, dtype=dict.fromkeys(columns, str) | numbers
        )
        claims = pd.read_csv(file := folder / "claims.csv", dtype=str, keep_default_na=False)
        judged = [
            {"id": row["id"], "verdict": Verdict(row["verdict"]), "needs": row.get("needs", "")}
            | {name: row[name] for name in ("protocol", "measured", "notebook")}
            for row in claims[claims["notebook"] != ""].to_dict("records")
        ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise StudyError(f"can't read {file} ({cause}): run that study again, or move its folder") from None
    return Report(
        folder,
        title,
        record.get("about", "").removeprefix(f"{title}. "),
        settings.get("credit", ""),
        excluded,
        settings.get("papers", []),
        headlines,
        record.get("ties", {}),
        [name for name, status in statuses.items() if status in ("failed", "unfinished")],
        scores.assign(head_start=scores["inputs"].str.contains("; hourly", na=False)),
        judged,
    )
