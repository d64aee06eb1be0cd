"""The front page, from small invented studies."""

import json
import re

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from helpers.cli import app
from helpers.data.writing import write_csv
from helpers.evaluation.store import published_claims
from helpers.report.published import read_report
from helpers.report.rulings import judge
from helpers.report.summary import write_summary

from .test_browser import faults

YES, NO, OPEN, UNTESTABLE = "supported", "not supported", "inconclusive", "not testable"
PAST, PUBLISHED = "operational", "as-published"
NOTEBOOK = "07_vmd_csa_cnn_lstm"
HEADLINE = {"what": "AQI in Town", "published": 0.99, PUBLISHED: 0.98, PAST: -0.04, "persistence": -3.0}
SCORES = [  # model, notebook, MAE, skill and its interval
    ("ensemble", "10_ensemble", 7, 0.3, 0.2, 0.4),
    ("ridge", "03_baselines", 8, 0.2, 0.1, 0.3),
    ("vmd/lstm", NOTEBOOK, 8.5, 0.15, 0.1, 0.2),
    ("vmd-csa-cnn-lstm", NOTEBOOK, 9, 0.1, -0.05, 0.2),
    ("persistence", "03_baselines", 10, 0, 0, 0),
]


def study(folder, verdicts, **record):
    """A study's published files. `verdicts` are on vmd-01, by protocol."""
    settings = {"title": f"<{folder.name}>", "credit": "Measured by A & B."} | record.pop("settings", {})
    usual = {"study": folder.name, "profile": "standard", "simulated": False, "versions": {"airstudy": "0.1.0"}}
    scores = pd.DataFrame(SCORES, columns=["model", "notebook", "mae", "skill", "skill_low", "skill_high"])
    scores = scores.assign(task="next-day", protocol=PAST, variable="AQI", inputs="its past")
    leak = scores.iloc[[3]].assign(protocol=PUBLISHED, mae=1)
    write_csv(folder / "scores.csv", pd.concat([leak, scores]))
    claims = [("vmd-01", way, verdict, f"Seen in {folder.name}.", NOTEBOOK, "") for way, verdict in verdicts.items()]
    claims += [("vmd-02", PAST, OPEN, "Too close.", NOTEBOOK, "Ten years."), ("nai-01", PAST, UNTESTABLE, "", "", "")]
    columns = ["id", "protocol", "verdict", "measured", "notebook", "needs"]
    write_csv(folder / "claims.csv", pd.DataFrame(claims, columns=columns))
    (folder / "run.json").write_text(json.dumps(usual | {"settings": settings, "notebooks": {}} | record))
    anchors = "".join(f'<p id="{id}-{way}">' for id, way, *_ in claims)
    (folder / f"{NOTEBOOK}.html").write_text(f"<nav></nav>{anchors}Made by airstudy")
    return folder


def publish(folder):
    return CliRunner().invoke(app, ["publish", str(folder)])


def judged(*folders):
    return judge({"id": "vmd-01", "paper": "vmd"}, list(map(read_report, folders)))


@pytest.mark.parametrize(
    ("own", "others", "outcome", "by", "dissents"),
    [
        ({PAST: YES}, [{PAST: NO}, {PAST: NO}], YES, ["own"], ["0", "1"]),
        ({PAST: OPEN}, [{PAST: NO}, {PAST: OPEN}], NO, ["0"], []),
        ({PAST: OPEN}, [{PAST: NO}, {PAST: YES}], "studies disagree", ["0", "1"], []),
        ({PAST: UNTESTABLE}, [{PAST: OPEN}], OPEN, ["0"], []),
        ({PAST: OPEN}, [{PAST: OPEN}], OPEN, ["own"], []),
        ({PAST: NO, PUBLISHED: YES}, [], "only as published", ["own"], []),
        ({PAST: OPEN, PUBLISHED: YES}, [], OPEN, ["own"], []),
        (
            {PAST: OPEN, PUBLISHED: YES},
            [{PAST: NO, PUBLISHED: NO}],
            NO,
            ["0"],
            [],
        ),  # the data differs, not the protocol
        ({PUBLISHED: YES}, [], YES, ["own"], []),
    ],
)
def test_the_rule(tmp_path, own, others, outcome, by, dissents):
    rest = [study(tmp_path / str(number), each) for number, each in enumerate(others)]
    claim = judged(*rest, study(tmp_path / "own", own, settings={"papers": ["vmd"]}))
    answer = next(iter(claim["rulings"].values()))
    assert claim["outcome"] == outcome and set(claim["rulings"]) == set(own)
    assert [[row["study"].folder.name for row in answer[part]] for part in ("by", "dissents")] == [by, dissents]
    assert claim["decided"] == (outcome in (YES, NO, "only as published"))
    assert claim["half_decided"] == (outcome == OPEN and PUBLISHED in own)
    assert claim["elsewhere"] == (claim["decided"] and by != ["own"])


@pytest.mark.parametrize("record", [{"simulated": True}, {"profile": "quick"}])
def test_simulated_and_quick_runs_decide_nothing(tmp_path, record):
    study(tmp_path / "a", {PAST: YES}, headlines={"vmd": HEADLINE}, settings={"papers": ["vmd"]}, **record)
    assert publish(tmp_path).exit_code == 0
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "None of the papers&#39; 67 claims" in page and "Seen in" not in page and 'id="leaderboard"' not in page
    assert not (tmp_path / "front.png").exists()


def test_the_page_states_the_results_and_works_in_a_browser(tmp_path):
    study(tmp_path / "a #1", {PAST: YES}, headlines={"vmd": HEADLINE | {PAST: 0.5}})
    headlines = {"vmd": HEADLINE, "nai": HEADLINE | {"published": 0.92, PAST: 0.9}, "csst": {"what": "Unfinished"}}
    study(tmp_path / "成都", {PAST: NO, PUBLISHED: YES}, headlines=headlines, settings={"papers": ["vmd"]})
    assert publish(tmp_path).exit_code == 0
    page = (tmp_path / "index.html").read_text("utf-8")
    scores, ranking, claims = re.findall(r'class="finding">(.*?)<', page)
    assert "0.92 to 0.99" in scores and "VMD-CSA-CNN-LSTM falls furthest, from 0.98 to −0.04" in scores
    assert re.search("in 0 of 2 rankings.*baseline in none; our ensemble comes first in 2 of the 2", ranking)
    assert "decides 1: it supports 0 and goes against 1, of which 1 holds only as published" in claims
    assert re.findall(r'<div class="claim" id="(.*?)"', page) == list(published_claims()["id"])
    assert "but <b>supported</b> in &lt;a #1&gt;" in page and "Ten years." in page and "A &amp; B" in page
    assert re.search(r"vmd-csa-cnn-lstm has a skill of\s+10% on AQI, next-day", page)
    assert page.count(">Evidence<") == 4 and "10.1371/journal.pone.0333489" in page and "<成都" not in page
    assert Image.open(tmp_path / "front.png").width < 1100 and (tmp_path / "front.png").stat().st_size < 150_000
    assert faults(tmp_path) == []


def test_an_older_studys_files_will_do_and_a_missing_page_gets_no_link(tmp_path):
    folder = study(tmp_path / "old", {PAST: YES})
    pd.read_csv(folder / "claims.csv").drop(columns="needs").to_csv(folder / "claims.csv", index=False)
    (folder / f"{NOTEBOOK}.html").unlink()
    assert publish(tmp_path).exit_code == 0
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "Seen in old." in page and 'href="old' not in page and "<img" not in page


@pytest.mark.parametrize("name", ["index.html", "front.png"])
def test_someone_elses_file_is_kept(tmp_path, name):
    study(tmp_path / "a", {})
    (tmp_path / name).write_text(mine := "Made by airstudy" if name == "index.html" else "mine")  # a study's own index
    result = publish(tmp_path)
    assert result.exit_code == 1 and name in result.stderr and (tmp_path / name).read_text() == mine


@pytest.mark.parametrize(
    ("name", "text"),
    [("run.json", '{"airstudy"'), ("scores.csv", "a,b\n1,2"), ("claims.csv", ""), ("claims.csv", "id")],
)
def test_a_damaged_study_is_named(tmp_path, name, text):
    assert "holds no study" in publish(tmp_path).stderr
    (study(tmp_path / "a", {}) / name).write_text(text)
    result = publish(tmp_path)
    assert result.exit_code == 1 and name in result.stderr and not (tmp_path / "index.html").exists()


def test_a_study_links_to_the_front_page_only_while_there_is_one(small_run, tmp_path):
    def links():
        return (run.out / "index.html").read_text("utf-8").count("../index.html")

    write_summary(run := small_run())
    assert links() == 0
    assert [publish(tmp_path).exit_code, publish(tmp_path).exit_code, links()] == [0, 0, 1]
    write_summary(run)
    assert links() == 1
    (tmp_path / "index.html").write_text("Someone else's.")
    write_summary(run)
    assert links() == 0


def test_a_studys_index_names_each_method_and_what_would_decide_a_claim(small_run):
    (run := small_run()).claim("vmd-01", OPEN, "Too close.")
    write_summary(run)
    assert re.search(
        "VMD-CSA-CNN-LSTM.*To decide it:</em> Measured data", (run.out / "index.html").read_text("utf-8"), re.S
    )
