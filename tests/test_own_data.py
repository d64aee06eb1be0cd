"""Small and awkward studies, and the safety of the user's own files."""

import re

import numpy as np
import pandas as pd
import pytest

from helpers.data import StudyError, load_study
from helpers.data.project import OUTPUTS
from helpers.data.writing import write_csv
from helpers.evaluation import Run
from helpers.models.baselines import Climatology, Persistence
from helpers.models.tabular import Ridge
from helpers.report.batch import run_notebooks
from helpers.report.catalogue import choose
from helpers.report.summary import write_summary


@pytest.fixture
def export(tmp_path, monkeypatch):
    """A file of random PM10 at some sites, after `change` has had the table."""
    monkeypatch.setenv("AIRSTUDY_WORKERS", "1")

    def export(days, freq="D", sites=("A",), change=lambda frame: frame):
        times = pd.date_range("2021-01-01", pd.Timestamp("2021-01-01") + pd.Timedelta(days=days), freq=freq)[:-1]
        frame = pd.DataFrame(np.random.default_rng(0).poisson(20, (len(times), len(sites))), times, sites, float)
        rows = change(frame).stack().dropna().rename_axis(["time", "site"]).rename("PM10")
        rows.to_csv(tmp_path / "mine.csv")
        return tmp_path / "mine.csv"

    return export


def awkward(frame):
    """A constant site, one of zeros, one that opens late, one that closes early, and a month without any."""
    day = np.arange(len(frame)) * 120 // len(frame)
    frame = frame.assign(constant=12, zeros=0, late=frame["A"].where(day > 110), early=frame["A"].where(day < 30))
    return frame[(day < 68) | (day > 98)]


@pytest.mark.parametrize(
    ("shape", "supported", "reason"),
    [
        ({"days": 10}, [1], "14 different"),
        ({"days": 27, "freq": "h"}, [1, 2], "needs 28 days"),
        ({"days": 40, "freq": "3h"}, [1], "20 valid hours"),
        ({"days": 100, "change": lambda frame: 0 * frame}, [1], "never changes"),
        ({"days": 28, "freq": "h"}, [1, 2, 3, 13], "21 days to train"),
        ({"days": 35}, [1, 2, 3, 4, 5, 7, 9, 11, 13], "daily"),
    ],
)
def test_a_small_study_supports_what_it_can_and_says_why_not_the_rest(export, shape, supported, reason):
    study = load_study(export(**shape))
    lacks = {each.number: each.lacks(study) for each in choose([1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 13])}
    assert [number for number, why in lacks.items() if not why] == supported
    assert reason in " ".join(lacks.values())


@pytest.mark.parametrize("shape", [{"days": 28}, {"days": 120, "freq": "h", "change": awkward}])
def test_baselines_answer_a_month_and_an_awkward_network(export, tmp_path, shape):
    run = Run(export(**shape), "quick", tmp_path / "out")
    run.begin("03_baselines")
    run.save(run.forecast([Persistence(), Climatology(), Ridge()]))
    write_summary(run)
    scores = pd.read_csv(run.out / "scores.csv")
    assert len(scores) == 3 * len(run.tasks) and np.isfinite(scores[["mae", "skill", "skill_low"]]).all(axis=None)
    index = (run.out / "index.html").read_text("utf-8")
    assert "The test period has only" in index and not re.search(r"\b(nan|inf)\b", index)


def test_a_record_too_short_to_forecast_still_gets_its_data_page(export, tmp_path):
    run = Run(file := export(3, "h"), out=tmp_path / "out")
    assert not run_notebooks(run, str(file), choose([1]), {})
    for page in ("index.html", "01_data.html"):
        assert "can be described, but not forecast" in (run.out / page).read_text("utf-8")
    assert run.store.findings()["01_data"].status == "finished"


def test_a_csv_file_shows_chinese_in_excel_and_runs_no_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =1", "\tx", "-5", "成都"]
    write_csv(path := tmp_path / "a.csv", pd.DataFrame({"=site": pd.Categorical(texts), "bias": -1.5}))
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(path).to_dict("list") == {"'=site": [f"'{t}" for t in texts[:6]] + texts[6:], "bias": [-1.5] * 8}


@pytest.mark.parametrize("name", [*OUTPUTS, "03_baselines.html"])
def test_a_folder_with_someone_elses_file_under_an_outputs_name_is_refused(export, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(StudyError, match=f"{name}, which airstudy didn't write"):
        Run(export(40), out=tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_added_to_an_output_folder_later_is_never_replaced(export, tmp_path):
    write_summary(run := Run(file := export(40), out=tmp_path / "out"))
    run.begin("01_data")
    for name in ("01_data.html", "mine.txt", "results/mine.json"):
        (run.out / name).write_text("[]")
    with pytest.raises(StudyError, match="01_data.html"):
        run_notebooks(run, str(file), choose([1]), {})
    with pytest.raises(StudyError, match="mine.txt"):
        run.store.reserve(run.findings, "mine.txt")
    Run(export(50), out=run.out).begin("01_data")
    assert [(run.out / name).read_text() for name in ("01_data.html", "mine.txt", "results/mine.json")] == ["[]"] * 3


def test_results_beside_the_data_are_never_read_as_data(export, tmp_path):
    file = export(40)
    write_summary(Run(tmp_path, out=tmp_path))
    (tmp_path / "forecast.csv").write_text("time,site,PM10\n2021-02-10,A,5\n")
    assert list(load_study(tmp_path).files["file"]) == [file.name]
    with pytest.raises(StudyError, match="writes its results there"):
        Run(tmp_path / "forecast.csv", out=tmp_path)


def test_an_edited_file_is_read_again(export, tmp_path):
    file = export(40, change=lambda frame: 0 * frame + 10)
    for value in (10, 30):
        file.write_text(file.read_text().replace(",10.0", f",{value}.0"))
        assert Run(file, out=tmp_path / "out").study.record.mean() == value
