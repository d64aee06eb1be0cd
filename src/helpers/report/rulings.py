"""One outcome for a claim, from the verdicts of several studies."""

from helpers.evaluation.tasks import PROTOCOLS
from helpers.evaluation.verdicts import DECIDED, Verdict
from helpers.report.published import Report

ONLY_AS_PUBLISHED, DISPUTED = "only as published", "studies disagree"
OUTCOMES = [
    Verdict.SUPPORTED,
    ONLY_AS_PUBLISHED,
    Verdict.NOT_SUPPORTED,
    DISPUTED,
    Verdict.INCONCLUSIVE,
    Verdict.NOT_TESTABLE,
]


def _ruling(rows: list[dict]) -> dict:
    """What the studies say of one claim under one protocol: the `verdict`, who gave it, and who `dissents`."""
    decided = [row for row in rows if row["verdict"] in DECIDED]
    by = [row for row in decided if row["own"]] or decided
    by = by or [min(rows, key=lambda row: (row["verdict"] != Verdict.INCONCLUSIVE, not row["own"]))]
    verdict = by[0]["verdict"] if len({row["verdict"] for row in by}) == 1 else DISPUTED
    others = [row for row in rows if row not in by and (row["own"] or row in decided)]
    dissents = [row for row in decided if row not in by and row["verdict"] != verdict]
    return {"verdict": verdict, "by": by, "dissents": dissents, "evidence": by + others}


def judge(claim: dict, reports: list[Report]) -> dict:
    """A published claim with a ruling for each protocol, and its `outcome`. The front page states this rule."""
    rows = [
        row | {"study": report, "own": claim["paper"] in report.papers}
        for report in reports
        for row in report.claims
        if row["id"] == claim["id"] and not report.excluded
    ]
    rulings = {name: _ruling(own) for name in PROTOCOLS if (own := [row for row in rows if row["protocol"] == name])}
    untested: dict = {"verdict": Verdict.NOT_TESTABLE, "by": [], "dissents": [], "evidence": []}
    answer = next(iter(rulings.values()), untested)  # `operational` comes first
    outcome, deciders = answer["verdict"], {row["study"] for row in answer["by"]}
    held = {row["study"] for row in rows if (row["protocol"], row["verdict"]) == ("as-published", Verdict.SUPPORTED)}
    decided = outcome in DECIDED
    needs = [row["needs"] for row in sorted(answer["evidence"], key=lambda row: not row["own"]) if row["needs"]]
    return claim | {
        "outcome": ONLY_AS_PUBLISHED if outcome == Verdict.NOT_SUPPORTED and deciders & held else outcome,
        "decided": decided,
        "half_decided": not decided and any(ruling["verdict"] in DECIDED for ruling in rulings.values()),
        "elsewhere": decided and not answer["by"][0]["own"],
        "rulings": rulings,
        "needs": needs[0] if needs and not decided else "",
    }
