"""Pages as a reader meets them: in Chromium, offline, on a laptop and on a phone."""

import shutil
import socket
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from playwright.sync_api import sync_playwright

from helpers.data.project import ROOT

CITATION = "https://doi.org/"  # the only links that may lead outside
WIDTHS = (1366, 360)
READ = """async () => {
    document.querySelectorAll("details").forEach(each => each.open = true);
    const decoded = await Promise.allSettled([...document.images].map(image => image.decode()));
    return {
        broken: decoded.filter(each => each.status == "rejected").length,
        links: [...document.links].map(link => link.href),
        ids: [...document.querySelectorAll("[id]")].map(each => each.id),
    };
}"""
MEASURE = """() => ({
    beyond: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    unlisted: [...document.querySelectorAll("h2[id^=section]")].filter(
        heading => ![...document.querySelectorAll(`a[href="#${heading.id}"]`)].some(link => link.checkVisibility())
    ).length,
})"""


def faults(folder):
    """What is wrong with the pages in a folder and in those just below it."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    paths, found, pages = sorted([*folder.resolve().glob("*.html"), *folder.resolve().glob("*/*.html")]), [], {}
    assert paths

    def fault(what):
        found.append(f"{path.relative_to(folder.resolve())}: {what}")

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        tab.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or fault(f"requests {asked.url}"))
        tab.on("console", lambda message: message.type == "error" and fault(f"logs {message.text}"))
        tab.on("pageerror", lambda error: fault(f"raises {error.message}"))
        for path in paths:
            tab.goto(path.as_uri())
            pages[path] = tab.evaluate(READ)
            if pages[path]["broken"]:
                fault("has an image that doesn't decode")
            for width in WIDTHS:
                tab.set_viewport_size({"width": width, "height": 800})
                measured = tab.evaluate(MEASURE)
                if measured["beyond"] > 0:
                    fault(f"scrolls sideways at {width} px")
                if measured["unlisted"]:
                    fault(f"has no table of contents at {width} px")
    for path in paths:
        for link in (urlsplit(each) for each in set(pages[path]["links"]) if not each.startswith(CITATION)):
            target = Path(url2pathname(link.path))
            if link.scheme != "file" or not target.is_file():
                fault(f"links to a missing {target.name}")
            elif link.fragment and unquote(link.fragment) not in pages.get(target, {"ids": []})["ids"]:
                fault(f"links to a missing #{link.fragment}")
    return found


def test_each_kind_of_fault_is_noticed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "a.html").write_text(
            f'<!doctype html><img src="http://127.0.0.1:{server.getsockname()[1]}/"><p style="width: 500px">wide</p>'
            '<a href="b.html">b</a><a href="#no">no</a><h2 id="section-1">One</h2><script>missing()</script>'
        )
        found = "\n".join(faults(tmp_path))
    kinds = [
        "requests http",
        "logs",
        "raises",
        "decode",
        "sideways at 360",
        "contents",
        "missing b.html",
        "missing #no",
    ]
    assert [kind for kind in kinds if kind not in found] == [] and "sideways at 1366" not in found


def test_the_published_reports_work_offline_and_stay_small():
    assert (ROOT / "reports" / "index.html").exists()
    files = [path for path in [*ROOT.glob("reports/*"), *ROOT.glob("reports/*/*")] if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 25e6
    assert faults(ROOT / "reports") == []
