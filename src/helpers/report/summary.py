"""The files that sum up an output folder: the index, scores, claims, methods and the record of the run."""

import json
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd

from helpers.data.variables import label
from helpers.data.writing import write_csv, write_text
from helpers.evaluation.fingerprint import versions
from helpers.evaluation.profiles import ALL, PROFILES, STANDARD_FOR
from helpers.evaluation.run import Run
from helpers.evaluation.store import SCORES, Findings, Store
from helpers.evaluation.tasks import PROTOCOLS
from helpers.evaluation.verdicts import Verdict
from helpers.report.catalogue import notebooks
from helpers.report.pages import published, render, write_page, write_pages
from helpers.report.papers import PAPERS, REFERENCES, citations
from helpers.report.words import SIMULATED, listing

FEW_DAYS = 30


def about(run: Run) -> str:
    """The study in a sentence."""
    study, times = run.study, run.study.record.indexes["time"]
    step = {"hour": "Hourly", "day": "Daily"}[study.step]
    sites = int(study.record.sel(variable=study.targets).notnull().any(("time", "variable")).sum())
    tested = "" if study.unfit else f", tested from {study.test_from:%Y-%m-%d}"
    return (
        f"{study.title}. {step} {listing(label(name, False) for name in study.targets)} at {sites} "
        f"site{'s' * (sites > 1)}, {times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}{tested}."
    )


def caveat(run: Run) -> str:
    """What every page must say about simulated data, the quick profile and a short record."""
    quick = "In the quick profile models are barely trained, so it gives no verdict on any paper."
    days = (run.study.record.indexes["time"][-1] - run.study.test_from).days + 1
    short = f"The test period has only {days} days, so another could rank the models differently. " * (days < FEW_DAYS)
    short = f"This record can be described, but not forecast: {run.study.unfit} " if run.study.unfit else short
    return (SIMULATED * run.study.simulated + short + quick * (run.profile.name == "quick")).strip()


def answers(store: Store) -> list[dict]:
    """For each task and target, the best model's scores, with those that it can't be told apart from."""
    groups = store.ranking().groupby(["variable", "task"], sort=False)
    return [
        rows.iloc[0].to_dict() | {"ties": list(rows["model"][rows["tied"]]), "rivals": len(rows) - 1}
        for _, rows in groups
    ]


def _index(run: Run, findings: dict[str, Findings], claims: pd.DataFrame, best: list[dict], sentence: str) -> str:
    judged = claims[claims["notebook"] != ""]
    statuses = {name: "" if each.status == "finished" else each.status for name, each in findings.items()}
    statuses |= {name: each.reason for name, each in findings.items() if each.status == "not supported"}
    listed = [each for each in notebooks() if each.name in findings or not each.on_request]
    tallies: dict[str, dict] = {}
    for (paper, protocol), rows in judged.groupby(["paper", "protocol"], sort=False):
        counts = rows["verdict"].value_counts()
        tallies.setdefault(str(paper), {})[protocol] = {each: counts[each] for each in Verdict if each in counts}
    return render(
        "index.html",
        run,
        pages=published(findings),
        page=None,
        about=sentence,
        caveat=caveat(run),
        answers=best,
        notices=[notice for each in findings.values() for notice in each.notices],
        bulletin=(run.out / "bulletin.html").is_file(),
        failed=[each for each in findings.values() if each.status == "failed"],
        judged={paper: rows.to_dict("records") for paper, rows in judged.groupby("paper", sort=False)},
        tallies=tallies,
        papers=PAPERS,
        untested=len(claims) - len(judged),
        contents=[(each, statuses.get(each.name, "not run")) for each in listed],
    )


def _methods(run: Run, found: dict[str, Findings], results: pd.DataFrame, sentence: str) -> str:
    profile = PROFILES[run.profile.name]
    budgets = [asdict(budget) for budget in (profile.headline, profile.side, profile.sweep)]
    return render(
        "methods.md",
        run,
        about=sentence,
        caveat=caveat(run),
        variables=[label(name) for name in [*run.study.air, *run.study.weather]],
        removed=int(run.study.removed["count"].sum()) if len(run.study.removed) else 0,
        protocols=PROTOCOLS,
        models=results.groupby(["model", "inputs"])["task"].unique().to_dict(),
        budgets={name: ["no limit" if b[name] == ALL else f"{b[name]:,}" for b in budgets] for name in budgets[0]},
        exceptions={name: own for name, own in STANDARD_FOR.items() if profile.name == "standard" and name in found},
        assumptions={m: a for each in found.values() for m, a in each.assumptions.items()},
        cited=list(citations()),
        versions=versions(),
    )


def write_summary(run: Run) -> None:
    store = run.store.snapshot()
    found, results, claims = store.findings(), store.results(), store.claims()
    best, sentence = answers(store), about(run)
    record = {
        "study": run.study.name,
        "about": sentence,
        "profile": run.profile.name,
        "key": run.store.key,
        "simulated": run.study.simulated,
        "settings": run.study.settings.model_dump(mode="json", exclude_defaults=True),
        "validation_from": str(run.study.validation_from.date()),
        "test_from": str(run.study.test_from.date()),
        "versions": {"airstudy": version("airstudy")} | versions(),
        "seeds": list(range(run.profile.seeds)),
        "checksums": run.study.checksums,
        "headlines": {paper: own for each in found.values() for paper, own in each.headlines.items()},
        "ties": {f"{row['variable']}, {row['task']}": row["ties"] for row in best},
        "notebooks": {name: {"status": each.status} | each.usage for name, each in found.items()},
    }
    files = {
        "run.json": json.dumps(record, indent=1, ensure_ascii=False) + "\n",
        "methods.md": _methods(run, found, results, sentence),
        "references.bib": REFERENCES.read_text("utf-8"),
    }
    for name, text in files.items():
        write_text(run.out / name, text)
    write_csv(run.out / "scores.csv", results[[*SCORES, "inputs", "notebook"]])
    write_csv(run.out / "claims.csv", claims[["id", "protocol", "verdict", "measured", "notebook", "claim", "needs"]])
    write_page(run.out / "index.html", _index(run, found, claims, best, sentence))
    write_pages(run, found)
