"""The README beside the reports that are committed."""

import re

import pandas as pd

from helpers.data.project import ROOT

REPORTS = ROOT / "reports"
NUMBER = r"(?<![\w.-])\d+(?:\.\d+)?%?"


def test_each_result_in_the_readme_is_on_the_front_page_or_the_page_that_it_links_to():
    section = (ROOT / "README.md").read_text("utf-8").split("## Results")[1].split("<br")[0]
    _, *results = section.split("\n- ")
    assert results
    for result in results:
        pages = [REPORTS / "index.html", *(ROOT / link for link in re.findall(r"\]\((.+?)\)", result))]
        text = " ".join(page.read_text("utf-8") for page in pages)
        sentences = re.findall(r'"finding">.*?</p>|alt="R².*?"', text)
        assert set(re.findall(NUMBER, re.sub(r"\]\(.+?\)", "", result))) <= set(re.findall(NUMBER, " ".join(sentences)))


def test_each_open_claim_says_what_would_decide_it():
    claims = pd.concat(map(pd.read_csv, REPORTS.glob("*/claims.csv"))).dropna(subset="notebook")
    assert claims["id"].nunique() == 67
    assert claims["needs"][claims["verdict"].isin(["inconclusive", "not testable"])].notna().all()
