"""The front page of several studies. It reads only what is published of each."""

import base64
import math
import textwrap
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure

from helpers.data.project import StudyError
from helpers.data.writing import check_ours, write_bytes, write_text
from helpers.evaluation.store import is_summed_up, published_claims
from helpers.evaluation.tasks import TASKS
from helpers.evaluation.verdicts import Verdict
from helpers.report import figures, style
from helpers.report.pages import FRONT_MARK, PAGE_MARK, fill, write_page
from helpers.report.papers import PAPERS, citations
from helpers.report.published import Report, read_report
from helpers.report.rulings import ONLY_AS_PUBLISHED, OUTCOMES, judge
from helpers.report.words import r2

BASELINES = "03_baselines"
WIDE_GAP = 0.05  # in R², between the two protocols: worth a mention
BARS: dict[str, tuple[str, dict]] = {
    "published": ("the paper, on its own data", {"color": "white", "edgecolor": style.INK, "linewidth": 0.8}),
    "as-published": ("ours, as published", {"color": "#E69F00", "linewidth": 0}),
    "operational": ("ours, from the past only", {"color": style.ACCENT, "linewidth": 0}),
    "persistence": ("repeating the last value", {"color": "#CCCCCC", "linewidth": 0}),
}


def headlines(reports: list[Report]) -> dict[str, dict]:
    """Each paper's best-known R² beside ours, from its own study if that has it."""
    found = {}
    for paper in PAPERS:
        able = [report for report in reports if paper in report.headlines]
        if report := next((each for each in able if paper in each.papers), able[0] if able else None):
            found[paper] = report.headlines[paper] | {"study": report}
    return found


def leaderboard(reports: list[Report]) -> list[dict]:
    """For each study, target and task: the best of all models, of the papers' models, and of the baselines."""
    models, board = [model for paper in PAPERS.values() for model in paper.models], []
    for report in reports:
        ranked = report.scores[report.scores["task"].isin(TASKS) & (report.scores["protocol"] == "operational")]
        for (variable, task), rows in ranked.groupby(["variable", "task"], sort=False):
            rows = rows.sort_values("mae", kind="stable")
            kinds = {"best": rows, "paper": rows[rows["model"].isin(models)]}
            kinds["baseline"] = rows[rows["notebook"] == BASELINES]
            firsts = {kind: own.iloc[0].to_dict() if len(own) else None for kind, own in kinds.items()}
            about = {"study": report, "variable": variable, "task": task, "skills": dict(zip(rows.model, rows.skill))}
            board.append(about | firsts | {"ties": report.ties.get(f"{variable}, {task}", [])})
    return board


def _scores_sentence(scores: dict[str, dict]) -> str:
    whole = {paper: own for paper, own in scores.items() if all(math.isfinite(own[bar]) for bar in BARS)}
    if not whole:
        return ""

    def span(bar: str) -> str:
        values = sorted(own[bar] for own in whole.values())
        return " to ".join(dict.fromkeys([r2(values[0]), r2(values[-1])]))

    worst = max(whole, key=lambda paper: whole[paper]["as-published"] - whole[paper]["operational"])
    before, after = whole[worst]["as-published"], whole[worst]["operational"]
    fall = f"; {PAPERS[worst].method} falls furthest, from {r2(before)} to {r2(after)}"
    names = [PAPERS[paper].method for paper in whole]
    who = f"The paper on {names[0]} reports" if len(names) == 1 else "The papers report"
    return (
        f"{who} an R² of {span('published')}, and on our data we reach {span('as-published')} as published and "
        f"{span('operational')} from the past only{fall * (len(whole) > 1 and before - after > WIDE_GAP)}."
    )


def _ranking_sentence(board: list[dict]) -> str:
    rows = [row for row in board if row["paper"] and row["baseline"]]
    if not rows:
        return ""
    skilled = sum(row["paper"]["skill_low"] > 0 for row in rows)
    ahead = sum(row["paper"]["mae"] < row["baseline"]["mae"] for row in rows)
    firsts, entered = Counter(row["best"]["model"] for row in rows), sum("ensemble" in row["skills"] for row in rows)
    winner = "{} comes first in {}".format(*firsts.most_common(1)[0])
    ours = f"our ensemble comes first in {firsts['ensemble']} of the {entered} that it entered"
    return (
        f"From the past only, the papers' best model clearly beats repeating the last value in {skilled} of "
        f"{len(rows)} ranking{'s' * (len(rows) > 1)}, and is ahead of the best plain baseline in {ahead or 'none'}; "
        f"{ours if entered else winner}."
    )


def _claims_sentence(claims: list[dict]) -> str:
    counts, decided = Counter(claim["outcome"] for claim in claims), sum(claim["decided"] for claim in claims)
    if not decided:
        return f"None of the papers' {len(claims)} claims is decided here."
    held, only = counts[Verdict.SUPPORTED], counts[ONLY_AS_PUBLISHED]
    of_which = f", of which {only} hold{'s' * (only == 1)} only as published" * bool(only)
    return (
        f"Of the papers' {len(claims)} claims, this data decides {decided}: it supports {held} and goes against "
        f"{decided - held}{of_which}."
    )


def front_figure(scores: dict[str, dict]) -> Figure:
    """Four bars of R² for each paper. It is narrow, to be read on a phone. A bar far below zero is cut short."""
    figure, axes = figures.panels(len(scores), 1, sharex=True)
    figure.set_size_inches(5, 0.7 + 1.12 * len(scores))
    floor = max(-0.2, min(0, *(own[bar] for own in scores.values() for bar in BARS if math.isfinite(own[bar]))))
    for each, (paper, own) in zip(axes, scores.items()):
        for row, (bar, (name, look)) in enumerate(BARS.items()):
            length = max(own[bar], floor) if math.isfinite(own[bar]) else 0
            each.barh(row, length, 0.8, label=name, **look)
            each.text(max(length, 0) + 0.01, row, r2(own[bar], 3), va="center_baseline", fontsize="small")
        each.set_title(textwrap.fill(f"{PAPERS[paper].method}: {own['what']}", 58), pad=3)
        each.set(xlim=(floor - 0.005, 1.1), ylim=(len(BARS), -0.6), yticks=[])
        each.spines[["left", "bottom"]].set_visible(False)
        each.vlines(0, -0.5, len(BARS) - 0.5, color=style.MUTED, linewidth=0.8)
        each.tick_params(bottom=False)
    axes[-1].set(xticks=[], xlabel="R²: 1 is perfect, and 0 is no better than the mean")
    figures.legend(figure, 2)
    return figure


def write_front_page(folder: Path) -> Path:
    """Write index.html and front.png from the studies in `folder`, and link their pages back to it."""
    if not (studies := list(filter(is_summed_up, sorted(folder.glob("*"))))):
        raise StudyError(f"{folder} holds no study's folder: make one with `airstudy run STUDY --out {folder}/STUDY`")
    index, picture = folder / "index.html", folder / "front.png"
    for path, mark in ((index, FRONT_MARK), (picture, PAGE_MARK)):
        try:
            check_ours(path, mark)
        except StudyError:
            raise StudyError(f"{path} was not written by `airstudy publish`: move it, or name another folder") from None
    reports = list(map(read_report, studies))
    real = [report for report in reports if not report.excluded]
    scores, board, image = headlines(real), leaderboard(real), b""
    claims = [judge(claim, reports) for claim in published_claims().to_dict("records")]
    if scores:
        style.use_style()
        image = figures.png(front_figure(scores), dpi=200, Software=PAGE_MARK.decode())
    page = fill(
        "front.html",
        mark=FRONT_MARK.decode(),
        finding=list(filter(None, [_scores_sentence(scores), _ranking_sentence(board), _claims_sentence(claims)])),
        image=base64.b64encode(image).decode(),
        bars={bar: name for bar, (name, _) in BARS.items()},
        scores=scores,
        board=board,
        claims=claims,
        outcomes=OUTCOMES,
        papers=PAPERS,
        citations=citations(),
        reports=reports,
    )
    if scores:
        write_bytes(picture, image)
    else:
        picture.unlink(missing_ok=True)
    write_text(index, page)
    for path in (path for report in reports for path in report.folder.glob("*.html")):
        if PAGE_MARK in (content := path.read_bytes()):
            write_page(path, content.decode())
    return index
