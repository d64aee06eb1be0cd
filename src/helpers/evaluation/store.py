"""An output folder's results: for each notebook, its predictions and one JSON file of what it found."""

import copy
import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from helpers.data.project import DATA, OUTPUT_MARK, OUTPUTS, SUMMARIES, StudyError
from helpers.data.writing import atomically, check_ours, not_ours, write_text
from helpers.evaluation.runner import KEYS
from helpers.evaluation.scores import daily_sums, overlap_days, scores_with_intervals
from helpers.evaluation.significance import compare_losses
from helpers.evaluation.tasks import PROTOCOLS, TASKS
from helpers.evaluation.verdicts import Verdict

FORMAT = 1
COLUMNS = [*KEYS, "site", "origin", "lead", "time", "observed", "forecast", "q10", "q90"]
SCORES = [*KEYS, "n", "mae", "rmse", "r2", "mape", "skill", "bias", "skill_low", "skill_high", "r2_low", "r2_high"]


@dataclass
class Findings:
    """What one notebook found, under the `key` of the data and settings that it used."""

    notebook: str
    key: str
    format: int = FORMAT
    status: str = "unfinished"  # or finished, not supported, failed
    reason: str = ""
    results: list[dict] = field(default_factory=list)
    claims: list[dict] = field(default_factory=list)
    assumptions: dict[str, dict[str, str]] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)  # that it wrote, relative to the output folder
    usage: dict = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # caveats that the index repeats
    headlines: dict[str, dict] = field(default_factory=dict)  # by paper
    made_from: str = ""  # a key for the code and data of a run by the command that got to its end
    read: dict[str, list[int]] = field(default_factory=dict)  # the user's own files, with their size and time
    provisional: bool = False  # whether the same code and data could give another result next time


def file_state(path: str | Path) -> list[int]:
    """Its size and time, or nothing if it is absent."""
    return [os.stat(path).st_size, os.stat(path).st_mtime_ns] if os.path.exists(path) else []


def is_summed_up(folder: Path) -> bool:
    """Whether the folder holds the run.json of a study."""
    return (record := folder / "run.json").is_file() and b'"airstudy"' in record.read_bytes()


class Store:
    """The results in `out` that were made from this data with these settings. Any others are set aside."""

    def __init__(self, out: Path, key: str) -> None:
        self.out, self.key = out, key
        self._held: dict[str, Findings] | None = None
        for findings in self._all():
            if findings.key != key:
                for name in [*findings.files, f"results/{findings.notebook}.json"]:
                    if path := self._own(name):
                        aside = out / "superseded" / findings.key / name
                        aside.parent.mkdir(parents=True, exist_ok=True)
                        path.replace(aside)

    @staticmethod
    def claim_folder(out: Path) -> None:
        """Make `out` an output folder, unless that would overwrite someone else's files."""
        if out.exists() and not out.is_dir():
            raise StudyError(f"{out} is a file: choose a folder for the output")
        if not is_summed_up(out):
            pages = (page.name for page in out.glob("[0-9][0-9]_*.html"))
            names = SUMMARIES if (out / OUTPUT_MARK).exists() else (*OUTPUTS, *pages)
            for path in (out / name for name in names if (out / name).exists()):
                raise not_ours(path)
        write_text(out / OUTPUT_MARK / ".gitignore", "*\n")

    def reserve(self, findings: Findings, name: str) -> Path:
        """The path of a file that this notebook may write, and that then counts as its own."""
        if name not in findings.files:
            self.check(name)
            findings.files.append(name)
            self.write(findings)
        return self.out / name

    def check(self, name: str, mark: bytes = b"") -> None:
        check_ours(self.out / name, mark)

    def _own(self, name: str) -> Path | None:
        path = self.out / name
        return path if path.is_file() and path.resolve().is_relative_to(self.out.resolve()) else None

    def _all(self) -> list[Findings]:
        stored = [json.loads(path.read_bytes()) for path in sorted(self.out.glob("results/[!.]*.json"))]
        stored = [each for each in stored if isinstance(each, dict) and {"notebook", "format"} <= each.keys()]
        if any(each["format"] > FORMAT for each in stored):
            raise StudyError(f"{self.out} was written by a newer airstudy: upgrade, or choose another output folder")
        return [Findings(**each) for each in stored]

    def findings(self) -> dict[str, Findings]:
        if self._held is not None:
            return self._held
        return {each.notebook: each for each in self._all() if each.key == self.key}

    def snapshot(self) -> "Store":
        """A copy for reading, which answers every question from the files as they are now."""
        held = copy.copy(self)
        held._held = self.findings()
        return held

    def write(self, findings: Findings) -> None:
        write_text(self.out / "results" / f"{findings.notebook}.json", json.dumps(asdict(findings), ensure_ascii=False))

    def begin(self, notebook: str) -> Findings:
        """Remove what the notebook wrote last time, so that nothing outlives the cell that made it."""
        earlier, findings = self.findings().get(notebook), Findings(notebook, self.key)
        if not earlier:
            self.check(f"results/{notebook}.json", b'"format"')
        for name in earlier.files if earlier else []:
            if path := self._own(name):
                path.unlink()
        self.write(findings)
        return findings

    def save(self, findings: Findings, cases: pd.DataFrame, inputs: str) -> None:
        """Keep one (task, protocol, model, variable) as this notebook's."""
        row = scores_with_intervals(cases).reset_index().iloc[0].to_dict()
        name = hashlib.sha256(repr([row[key] for key in KEYS]).encode()).hexdigest()[:16]
        file = f"predictions/{name}.parquet"
        for other in self.findings().values():
            if other.notebook != findings.notebook and file in other.files:
                raise StudyError(f"{other.notebook} already wrote {row['model']} on {row['task']}: choose another name")
        with atomically(self.reserve(findings, file)) as temporary:
            cases[COLUMNS].to_parquet(temporary, index=False, store_schema=False)  # so categories are read as text
        row |= {"inputs": inputs, "notebook": findings.notebook, "file": file, "overlap": overlap_days(cases)}
        row["daily_error"] = daily_sums(cases)["absolute"].tolist()
        findings.results = [*(result for result in findings.results if result["file"] != file), row]
        self.write(findings)

    def results(self) -> pd.DataFrame:
        """A row for each saved result, the design's tasks first, and within a task by MAE."""
        rows = [result for findings in self.findings().values() for result in findings.results]
        place = {name: number for number, name in enumerate([*TASKS, *PROTOCOLS])}
        rows.sort(key=lambda r: (place.get(r["task"], 99), r["task"], place[r["protocol"]], r["variable"], r["mae"]))
        return pd.DataFrame(rows, columns=[*SCORES, "inputs", "notebook", "file", "overlap", "daily_error"])

    def ranking(self) -> pd.DataFrame:
        """The operational results of the four tasks. `tied` marks those that can't be told from the best."""
        results = self.results()
        ranked = results[results["task"].isin(TASKS) & (results["protocol"] == "operational")].assign(p=1.0, tied=False)
        for _, group in ranked.groupby(["task", "variable"]):
            losses = pd.DataFrame(dict(zip(group["model"], group["daily_error"])))
            tests = compare_losses(losses, group["model"].iloc[0], group["overlap"].iloc[0])
            ranked.loc[group.index[1:], "p"] = tests["p"].to_numpy()
            ranked.loc[group.index[1:], "tied"] = tests["tied"].to_numpy()
        return ranked

    def claims(self) -> pd.DataFrame:
        """Every published claim, with its verdicts. One that no notebook has judged is not testable in this run."""
        judged = [claim | {"notebook": each.notebook} for each in self.findings().values() for claim in each.claims]
        columns = ["id", "protocol", "verdict", "measured", "needs", "notebook"]
        verdicts = pd.DataFrame(judged, columns=columns, dtype=str)
        absent = {"protocol": "operational", "verdict": Verdict.NOT_TESTABLE.value, "needs": "", "notebook": ""}
        absent["measured"] = "No notebook in this run tests it."
        return published_claims().merge(verdicts, "left", on="id").fillna(absent)


def published_claims() -> pd.DataFrame:
    return pd.read_csv(DATA / "claims.csv")
