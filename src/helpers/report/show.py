"""What a notebook puts on its page. Every table and figure is also saved, for the reader's own paper."""

import html
import inspect
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from helpers.data.variables import label
from helpers.data.writing import atomically, write_csv, write_text
from helpers.evaluation.run import Run
from helpers.evaluation.store import published_claims
from helpers.evaluation.verdicts import Verdict, every
from helpers.report.figures import laid_out
from helpers.report.summary import write_summary
from helpers.report.words import number

FOLD_AFTER = 24  # rows; a longer table scrolls


def _printed(column: pd.Series, form: str | None) -> pd.Series:
    """A column as text. Its numbers share their decimals, enough for three digits of a typical one."""
    form = form or ("z.3f" if "R²" in str(column.name) else None)
    numbers = [abs(float(v)) for v in column if isinstance(v, float | np.floating) and np.isfinite(v)]
    typical: float = (
        np.percentile(numbers, 25, method="higher") if numbers and not all(v == round(v) for v in numbers) else 100
    )
    typical = 3 * max(numbers, default=1) if "bias" in str(column.name) else typical  # a bias is often near zero

    def text(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if pd.isna(value):
            return "–"
        if form and isinstance(value, Real):
            return format(value, form).replace("-", "−")
        return (
            number(value, like=100 if isinstance(value, Integral) else typical)
            if isinstance(value, Real)
            else str(value)
        )

    return column.astype(object).map(text)


class Page:
    """A notebook's page, which is `show` in the notebooks."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def _file(self, folder: str, name: str, suffix: str) -> Path:
        stem = re.sub(r"[^\w+-]+", "-", name).strip("-")[:80]
        return self.run.store.reserve(self.run.findings, f"{folder}/{self.run.findings.notebook[:2]}-{stem}{suffix}")

    def _paragraph(self, text: str) -> str:
        """Text as HTML. Only **bold** and `code` are markup, and neither is within a site's name."""
        text = html.escape(" ".join(text.split()))
        for name in (html.escape(site) for site in self.run.study.sites if re.search(r"\w.*[*`]|[*`].*\w", site)):
            text = text.replace(name, name.replace("*", "&#42;").replace("`", "&#96;"))
        return re.sub(r"`(.+?)`", r"<code>\1</code>", re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", text))

    def text(self, text: str) -> None:
        """A paragraph, usually one that is built from a result."""
        display(HTML(f'<p class="finding">{self._paragraph(text)}</p>'))

    def note(self, text: str) -> None:
        """A caveat that the reader must not miss."""
        display(HTML(f'<p class="note">{self._paragraph(text)}</p>'))

    def notice(self, text: str) -> None:
        """A caveat that the index must repeat."""
        self.run.findings.notices.append(" ".join(text.split()))
        self.run.store.write(self.run.findings)
        self.note(text)

    def table(
        self, frame: pd.DataFrame, name: str, caption: str, formats: Mapping[Any, str] | None = None, shown: bool = True
    ) -> None:
        """Show a table and save it as CSV and LaTeX. `formats` has specifications, such as `.1%`, by column."""
        flat = frame.set_axis([", ".join(map(str, c)) if isinstance(c, tuple) else c for c in frame], axis=1)
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
            flat = flat.rename_axis([name or " " * (n + 1) for n, name in enumerate(flat.index.names)]).reset_index()
        flat.columns.name = None
        write_csv(self._file("tables", name, ".csv"), flat)
        printed = pd.DataFrame({column: _printed(flat[column], (formats or {}).get(column)) for column in flat})
        numeric = [bool(printed[c].str.fullmatch(r"[<+−]?\d[\d,.]*%?( to .*)?|–").all()) for c in printed]
        latex = printed.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
        alignment = "".join("r" if each else "l" for each in numeric)
        write_text(self._file("tables", name, ".tex"), latex.to_latex(hrules=True, column_format=alignment))
        if not shown:
            saved = self._file("tables", name, ".csv").relative_to(self.run.out)
            display(HTML(f'<p class="caption">{self._paragraph(f"{caption} A run saves it as `{saved}`.")}</p>'))
            return

        def row(cells: Iterable[Any], tag: str) -> str:
            opening = [f'<{tag} class="number">' if each else f'<{tag} style="text-align:left">' for each in numeric]
            return f"<tr>{''.join(f'{start}{html.escape(str(c))}</{tag}>' for start, c in zip(opening, cells))}</tr>"

        body = "".join(row(cells, "td") for cells in printed.itertuples(index=False))
        box = "table long" if len(flat) > FOLD_AFTER else "table"
        markup = f'<div class="{box}"><table><thead>{row(printed, "th")}</thead><tbody>{body}</tbody></table></div>'
        display(HTML(f'<p class="caption above">{self._paragraph(caption)}</p>{markup}'))

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        """Show a figure and save it as PNG and PDF."""
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() == "log"):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))  # the default writes TeX
            axis.set_minor_formatter(NullFormatter())
        with laid_out(figure, dpi=200):
            with atomically(png := self._file("figures", name, ".png")) as temporary:
                figure.savefig(temporary, format="png", pil_kwargs={"compress_level": 2})
            with atomically(self._file("figures", name, ".pdf")) as temporary:
                figure.savefig(temporary, format="pdf")
        bundle, about = (
            {"image/png": png.read_bytes(), "text/plain": caption},
            {"width": round(100 * figure.get_figwidth())},
        )
        display(bundle, raw=True, metadata={"image/png": about})
        display(HTML(f'<p class="caption">{self._paragraph(caption)}</p>'))

    def source(self, *definitions: Any) -> None:
        """The code of classes or functions, exactly as it runs."""
        code = "\n\n".join(inspect.getsource(definition) for definition in definitions)
        formatter = HtmlFormatter(noclasses=True, nobackground=True, cssclass="source")
        display(HTML(highlight(code, PythonLexer(), formatter)))

    def claim(
        self,
        id: str,
        verdict: Verdict | Iterable[Verdict],
        measured: str,
        protocol: str = "operational",
        *,
        needs: str = "",
        about: str | None = None,
    ) -> None:
        """Enter a verdict in the ledger, and show it beside the claim. Several verdicts are the parts of one claim.

        `needs` says what data or budget would decide it. A claim `about` one variable can't be tested on another.
        """
        verdict, target = Verdict(verdict) if isinstance(verdict, str) else every(verdict), self.run.study.targets[0]
        if about and about != target:
            theirs, ours = label(about, False), label(target, False)
            verdict, measured = Verdict.NOT_TESTABLE, f"The claim is about {theirs}. For {ours}: {measured}"
            needs = f"A study whose target is {theirs}."
        entry = self.run.claim(id, verdict, " ".join(measured.split()), protocol, " ".join(needs.split()))
        needed = f"<p><em>To decide it:</em> {html.escape(entry['needs'])}</p>" * bool(entry["needs"])
        claim = published_claims().set_index("id").loc[id]
        badge = f'<span class="verdict {entry["verdict"].replace(" ", "-")}">{entry["verdict"]}</span>'
        display(
            HTML(
                f'<div class="claim" id="{id}-{protocol}"><p>{badge} <strong>{id}</strong> ({protocol}): '
                f"{html.escape(str(claim['claim']))}</p><p><em>Published:</em> {html.escape(str(claim['published']))}"
                f"</p><p><em>Here:</em> {html.escape(entry['measured'])}</p>{needed}</div>"
            )
        )

    def assumptions(self, model: str, assumptions: Mapping[str, str]) -> None:
        """Show what a paper leaves open and what we chose, and note it for methods.md."""
        self.run.assume(model, assumptions)
        frame = pd.DataFrame(assumptions.items(), columns=["left open", "assumed"])
        self.table(frame, f"{model}-assumptions", f"What we assumed for {model}.")

    def require(self, condition: object, reason: str) -> None:
        """Stop the notebook, without failing, if the study can't support it."""
        if not condition:
            self.note(f"This study can't support this notebook: {reason}")
            self.finish("not supported", reason, stop=True)

    def finish(self, status: str = "finished", reason: str = "", stop: bool = False) -> None:
        """Mark the notebook as done, and bring the index and the other summaries up to date. `stop` ends it here."""
        self.run.findings.status, self.run.findings.reason = status, reason
        self.run.store.write(self.run.findings)
        write_summary(self.run)
        if stop:
            warnings.filterwarnings("ignore", "To exit")  # IPython's advice to someone at a prompt
            sys.exit(0)
