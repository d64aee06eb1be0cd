"""HTML pages. Each is one file that asks nothing of the network."""

import base64
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup
from PIL import Image
from pygments.formatters import HtmlFormatter

from helpers.data.variables import label
from helpers.data.writing import write_text
from helpers.evaluation.run import Run
from helpers.evaluation.store import Findings
from helpers.report import words
from helpers.report.catalogue import Notebook, notebooks

if TYPE_CHECKING:
    from nbformat import NotebookNode

TEMPLATES = Path(__file__).parent / "templates"
PAGE_MARK = b"Made by airstudy"  # in each page's footer
FRONT_MARK = b'<meta name="generator" content="airstudy publish">'
FRONT_LINK = '<a class="front" href="../index.html">All studies</a>'
_jinja = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_jinja.globals |= {"words": words, "label": label, "code_style": Markup(HtmlFormatter().get_style_defs(".highlight"))}
_jinja.filters["markdown"] = lambda text: re.sub(r"([\\`*_\[\]<>|&$])", r"\\\1", " ".join(text.split()))


def fill(template: str, **values: object) -> str:
    return _jinja.get_template(template).render(**values)


def render(template: str, run: Run, **values: object) -> str:
    return fill(template, run=run, study=run.study, **values)


def published(found: Mapping[str, Findings]) -> list[Notebook]:
    """The notebooks that have a page in the output folder."""
    files = {name for findings in found.values() for name in findings.files}
    return [each for each in notebooks() if f"{each.name}.html" in files]


def _webp(png: str) -> str:
    """A figure for the page: narrower, and a fraction of the size. Both are in base 64."""
    with Image.open(io.BytesIO(base64.b64decode(png))) as whole:
        image = whole.convert("RGB")
    image.thumbnail((1350, 16_000), Image.Resampling.HAMMING)
    image.save(small := io.BytesIO(), "webp", quality=75, method=3)
    return base64.b64encode(small.getvalue()).decode()


def notebook_body(executed: "NotebookNode") -> tuple[Markup, list[Markup]]:
    """An executed notebook as HTML, up to the cell where it stopped; and its section headings."""
    from nbconvert import HTMLExporter  # it takes seconds to load, and no notebook's kernel needs it

    from helpers.report.prose import Prose

    stopped = [
        n for n, cell in enumerate(executed.cells) if any(o.output_type == "error" for o in cell.get("outputs", []))
    ]
    executed.cells = executed.cells[: stopped[0] + 1] if stopped else executed.cells
    prose = Prose()
    exporter = HTMLExporter(template_name="basic", template_file=str(TEMPLATES / "cells.html.j2"))
    exporter.register_filter("webp", _webp)
    exporter.register_filter("prose", prose.html)
    return Markup(exporter.from_notebook_node(executed)[0]), prose.sections


def write_page(path: Path, page: str) -> None:
    """Save a study's page if it has changed. It links to the front page only if the folder above has one."""
    front = path.parent.parent / "index.html"
    link = FRONT_LINK * (front.is_file() and os.access(front, os.R_OK) and FRONT_MARK in front.read_bytes())
    page = page.replace(f"<nav>{FRONT_LINK}", "<nav>", 1).replace("<nav>", f"<nav>{link}", 1)
    if not path.exists() or path.read_bytes() != page.encode():
        write_text(path, page)


def page_key(run: Run, notebook: Notebook) -> str:
    """Where the cache has a notebook's body."""
    return f"page-{run.store.key}-{notebook.name}"


def write_pages(run: Run, found: Mapping[str, Findings]) -> None:
    """Wrap each notebook's body in the navigation, which links only to pages that exist."""
    pages = published(found)
    for page, following in zip(pages, [*pages[1:], None]):
        if (key := page_key(run, page)) in run.cache:
            run.store.check(f"{page.name}.html", PAGE_MARK)
            body, sections = run.cache[key]
            about = {"pages": pages, "page": page, "following": following, "body": body, "sections": sections}
            anchors = {f"{claim['id']}-{claim['protocol']}": claim["id"] for claim in found[page.name].claims}
            unshown = {anchor: claim for anchor, claim in anchors.items() if f'id="{anchor}"' not in body}
            write_page(run.out / f"{page.name}.html", render("notebook.html", run, unshown=unshown, **about))
