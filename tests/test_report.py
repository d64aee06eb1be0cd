import ast
import io
import json
import re
import subprocess
import sys
import warnings

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
import seaborn as sns
from PIL import Image

from helpers.data.project import NOTEBOOKS, StudyError
from helpers.evaluation.store import Store
from helpers.report import figures
from helpers.report import show as showing
from helpers.report.notebook import check_parameters
from helpers.report.pages import notebook_body
from helpers.report.style import use_style
from helpers.report.summary import write_summary
from helpers.report.words import listing, number

NAME = "=成都 <script>$x^$ & 50%_"


@pytest.fixture
def page(small_run, monkeypatch):
    page = showing.Page(small_run())
    page.shown = []
    monkeypatch.setattr(showing, "display", lambda thing, **_: page.shown.append(getattr(thing, "data", "")))
    return page


def test_a_figure_draws_chinese_subscripts_and_dollars(page):
    sns.set_theme()
    use_style()
    figure, axes = plt.subplots()
    axes.set(title=f"{NAME} 부곡동 あ PM₂.₅ −5 µg/m³", yscale="log")
    with warnings.catch_warnings(action="error"):
        page.figure(figure, "../a name", "A caption")
    assert sorted(path.name for path in (page.run.out / "figures").iterdir()) == ["03-a-name.pdf", "03-a-name.png"]


def test_a_figure_is_drawn_once_for_each_file_and_keeps_its_layout(page):
    def make():
        figure, axes = figures.panels(3, 2)
        figure.colorbar(axes[0].imshow([[1, 2], [3, 4]]), label="a scale")
        axes[1].plot([1, 1000], label="a line")
        figures.legend(figure)
        return figure

    use_style()
    usual, ours, draws = make(), make(), []
    usual.savefig(io.BytesIO(), dpi=200)
    ours.canvas.mpl_connect("draw_event", draws.append)
    page.figure(ours, "once", "A caption")
    assert len(draws) == 2 and plt.rcParams["figure.constrained_layout.use"]
    for theirs, own in zip(usual.axes, ours.axes, strict=True):
        assert own.get_position().bounds == pytest.approx(theirs.get_position().bounds, abs=0.003)
    assert Image.open(page.run.out / "figures" / "03-once.png").width == 1800
    plt.close(usual)


def test_a_summary_reads_the_results_once(page, monkeypatch):
    reads, from_disk = [], Store._all
    monkeypatch.setattr(Store, "_all", lambda store: reads.append(1) or from_disk(store))
    write_summary(page.run)
    assert len(reads) == 1


def test_a_notebooks_kernel_does_not_load_the_converter():
    code = "import sys, helpers.report.notebook; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "jinja2" in loaded and not {"nbconvert", "nbformat"} & set(loaded)


def test_a_name_stays_text_in_pages_spreadsheets_and_latex(page):
    page.text(f"At {NAME}")
    page.table(pd.DataFrame({"MAE": [-1.23456]}, pd.Index([NAME], name="site")), "sites", NAME)
    assert "<script>" not in "".join(page.shown) and "".join(page.shown).count("&lt;script&gt;") == 3
    assert pd.read_csv(page.run.out / "tables" / "03-sites.csv").to_numpy().tolist() == [[f"'{NAME}", -1.23456]]
    assert r"\& 50\%\_" in (page.run.out / "tables" / "03-sites.tex").read_text("utf-8")


def test_a_sites_name_is_never_markup(page):
    page.run.study.record = page.run.study.record.assign_coords(site=["**a**", "`b`"])
    page.text("At ****a**** and `b`")
    assert "At <strong>&#42;&#42;a&#42;&#42;</strong> and &#96;b&#96;" in page.shown[0]


def test_a_formula_is_typeset_without_the_network():
    cells = [nbformat.v4.new_markdown_cell("## Why?\n\n$$a = \\frac{1}{2}$$ and $b_1$")]
    body, sections = notebook_body(nbformat.v4.new_notebook(cells=cells))
    assert body.count("<math") == 2 and "<mfrac>" in body and "$" not in body and "<script" not in body
    assert sections == ["Why?"]


@pytest.mark.parametrize(("default", "text"), [("[1]", "[1,2]"), ("3", "5"), ("False", "no")])
def test_a_parameter_that_arrives_as_text_is_refused(default, text):
    with pytest.raises(StudyError, match="'seeds' arrived as the text"):
        check_parameters({"seeds": default}, {"seeds": text}, "a notebook")


def test_words():
    assert [number(value) for value in (1234.5, 12.345, -0.012345, -1e-9)] == ["1,234", "12.3", "−0.0123", "0.0000"]
    assert [listing("abcde"[:n], 4) for n in (0, 1, 3, 5)] == ["none", "a", "a, b and c", "a, b, c and 2 more"]


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_its_parameters_and_no_outputs(path):
    cells = json.loads(path.read_bytes())["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    assert not re.search(r"sns\.set(_theme|_style)?\(", str(cells)), "seaborn's theme would reset the fonts"
    (parameters,) = ("".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    assert {"study", "profile", "out"} <= {node.targets[0].id for node in ast.parse(parameters).body}
