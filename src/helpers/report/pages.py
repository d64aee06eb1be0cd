"""HTML pages. Each is one file that asks nothing of the network."""

import base64
import io
import re
from pathlib import Path

import jinja2
import nbformat
from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from PIL import Image
from pygments.formatters import HtmlFormatter

from helpers.data.variables import label
from helpers.evaluation.cache import write_text
from helpers.evaluation.run import Run
from helpers.report import words
from helpers.report.catalogue import Notebook, notebooks

TEMPLATES = Path(__file__).parent / "templates"
PAGE_MARK = b"Made by airstudy"  # in each page's footer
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


def published(run: Run) -> list[Notebook]:
    """The notebooks that have a page in the output folder."""
    files = {name for findings in run.store.findings().values() for name in findings.files}
    return [each for each in notebooks() if f"{each.name}.html" in files]


class _Renderer(IPythonRenderer):
    """Typesets formulas as MathML, which browsers draw themselves, and notes the sections for a table of contents."""

    def __init__(self) -> None:
        super().__init__(escape=False)
        self.sections: list[Markup] = []

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def heading(self, text: str, level: int, **attrs: object) -> str:
        if level != 2:
            return f"<h{level}>{text}</h{level}>"
        self.sections.append(Markup(text))
        return f'<h2 id="section-{len(self.sections)}">{text}</h2>'


def _webp(png: str) -> str:
    """A figure for the page: narrower, and a fraction of the size. Both are in base 64."""
    with Image.open(io.BytesIO(base64.b64decode(png))) as image:
        image.thumbnail((1350, 16_000), Image.Resampling.HAMMING)
        image.save(small := io.BytesIO(), "webp", quality=88, method=2)
    return base64.b64encode(small.getvalue()).decode()


def notebook_body(executed: nbformat.NotebookNode) -> tuple[Markup, list[Markup]]:
    """An executed notebook as HTML, up to the cell where it stopped; and its section headings."""
    stopped = [
        n for n, cell in enumerate(executed.cells) if any(o.output_type == "error" for o in cell.get("outputs", []))
    ]
    executed.cells = executed.cells[: stopped[0] + 1] if stopped else executed.cells
    renderer = _Renderer()
    exporter = HTMLExporter(template_name="basic", template_file=str(TEMPLATES / "cells.html.j2"))
    exporter.register_filter("webp", _webp)
    exporter.register_filter("prose", MarkdownWithMath(renderer=renderer).render)
    return Markup(exporter.from_notebook_node(executed)[0]), renderer.sections


def write_pages(run: Run) -> None:
    """Wrap each notebook's body in the navigation, which links only to pages that exist."""
    pages = published(run)
    for page, following in zip(pages, [*pages[1:], None]):
        if (key := f"page-{run.store.key}-{page.name}") in run.cache:
            run.store.check(f"{page.name}.html", PAGE_MARK)
            body, sections = run.cache[key]
            about = {"pages": pages, "page": page, "following": following, "body": body, "sections": sections}
            write_text(run.out / f"{page.name}.html", render("notebook.html", run, **about))
