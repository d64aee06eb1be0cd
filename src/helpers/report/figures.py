"""Figures and tables of forecasts that several notebooks draw. Each takes a table of cases."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from helpers.data.variables import label
from helpers.evaluation.scores import scores, scores_with_intervals
from helpers.report.style import INK, MUTED, WIDTH, look
from helpers.report.words import in_unit, percent

MOST_ROWS = 48  # sites that a figure can name, a row each, and still fit a screen


def panels(count: int, columns: int = 3, height: float = 2.6, **options: object) -> tuple[Figure, list[Axes]]:
    """A page-wide grid of `count` axes, each `height` inches tall."""
    columns = max(1, min(columns, count))
    rows = -(-count // columns)
    figure, grid = plt.subplots(rows, columns, figsize=(WIDTH, height * rows), squeeze=False, **options)  # type: ignore[call-overload]
    axes = list(grid.flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


@contextmanager
def laid_out(figure: Figure, dpi: int) -> Iterator[None]:
    """For saving a figure, which is closed afterwards.

    While a figure has a layout engine, even the one called `none`, each `savefig` draws it twice. So it is laid out
    once, here, and the engine is taken away.
    """
    figure.set_dpi(dpi)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with plt.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False, "savefig.dpi": dpi}):
        figure.set_layout_engine(None)
        yield
    plt.close(figure)


def png(figure: Figure, dpi: int, **metadata: str) -> bytes:
    """The figure as an image. It is closed afterwards."""
    with laid_out(figure, dpi):
        figure.savefig(image := io.BytesIO(), format="png", metadata=metadata)
    return image.getvalue()


def legend(figure: Figure, columns: int = 5) -> None:
    """One legend above the figure, for every labelled line in it."""
    entries = {text: handle for axes in figure.axes for handle, text in zip(*axes.get_legend_handles_labels())}
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns, handlelength=3)


def site_rows(axes: Axes, sites: Sequence[str]) -> None:
    """Name the rows 0, 1, … of a figure that is `site_height` tall, first site on top. Past 110, some go unnamed."""
    named = range(0, len(sites), -(-len(sites) // 110))
    axes.set_yticks(named, [sites[row] for row in named], fontsize=8 if len(sites) > 30 else None)
    axes.set_ylim(len(sites) - 0.5, -0.5)


def site_height(sites: Sequence[str]) -> float:
    """Inches for a figure with a row for each site."""
    return min(1.5 + 0.17 * len(sites), 16)


def _variable(cases: pd.DataFrame) -> str:
    return str(cases["variable"].iloc[0])


def score_table(cases: pd.DataFrame, by: str | Sequence[str] = "model") -> pd.DataFrame:
    """The usual scores of one variable under readable headings, with the 95% interval of the skill."""
    table, variable = scores_with_intervals(cases, by), _variable(cases)
    table = table.sort_values("mae") if by == "model" else table
    ends = zip(table["skill_low"], table["skill_high"])
    return pd.DataFrame(
        {
            in_unit("MAE", variable): table["mae"],
            "RMSE": table["rmse"],
            "R²": table["r2"],
            "MAPE (%)": table["mape"],
            "bias": table["bias"],
            "skill": table["skill"].map(percent),
            "95% interval": [f"{percent(low)} to {percent(high)}" if low < high else None for low, high in ends],
        }
    )


def intervals(axes: Axes, table: pd.DataFrame, column: str, floor: float = -np.inf) -> None:
    """A dot with its interval for each row, first row on top. A share below `floor` is written at the edge."""
    for position, (name, row) in enumerate(table.iterrows()):
        style = look(str(name))
        if row[column] < floor:
            axes.annotate(f"◀ {percent(row[column], 0)}", (floor, position), va="center", color=MUTED, fontsize="small")
            axes.update_datalim([(floor, position)])
            continue
        axes.plot([max(row[f"{column}_low"], floor), row[f"{column}_high"]], [position] * 2, color=style["color"])
        axes.plot(row[column], position, color=style["color"], marker=style["marker"], markersize=6)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(table)), list(map(str, table.index)))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def skill_figure(table: pd.DataFrame) -> Figure:
    """Skill over persistence with its interval, a panel for each task, from scores with `task` and `model` columns."""
    tasks = table.groupby("task", observed=True, sort=False)
    figure, axes = panels(len(tasks), 2, 1 + 0.24 * tasks.size().max())
    for each, (task, rows) in zip(axes, tasks):
        intervals(each, rows.sort_values("mae").set_index("model"), "skill", floor=-0.4)
        each.set(title=task, xlabel="skill over persistence")
    return figure


def lines(axes: Axes, cases: pd.DataFrame, by: str, score: str = "mae") -> None:
    """A score against a column of the cases, such as `lead`, with a line for each model."""
    score_lines(axes, scores(cases, ["model", by])[score], _variable(cases))


def score_lines(axes: Axes, scored: pd.Series, variable: str) -> None:
    """The same from a column of `scores`, grouped by model and by one thing more."""
    table, score = scored.unstack("model"), str(scored.name)
    places = table.index if pd.api.types.is_numeric_dtype(table.index) else table.index.astype(str)
    for model, values in table.items():
        axes.plot(places, values.to_numpy(), label=model, markevery=max(1, len(table) // 8), **look(str(model)))  # type: ignore[arg-type]
    name = {"r2": "R²", "mape": "MAPE (%)", "skill": "skill"}.get(score)
    axes.set(xlabel=table.index.name, ylabel=name or in_unit(score.upper().replace("BIAS", "bias"), variable))
    if pd.api.types.is_integer_dtype(table.index):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def scatter(axes: Axes, cases: pd.DataFrame, top: float | None = None) -> None:
    """One model's forecasts against the truth, as a density, with the 1:1 line dashed and the fitted line solid."""
    observed, forecast = cases["observed"].to_numpy(), cases["forecast"].to_numpy()
    top = top or max(observed.max(), 1)
    axes.hexbin(
        observed, forecast, gridsize=45, extent=(0, top, 0, top), bins="log", mincnt=1, linewidths=0.1, rasterized=True
    )
    axes.axline((0, 0), slope=1, color=MUTED, linestyle="--", linewidth=1)
    slope = fitted_slope(cases)
    axes.axline((observed.mean(), forecast.mean()), slope=slope, color="#D55E00", linewidth=1)
    r2 = scores(cases)["r2"].iloc[0]
    axes.annotate(
        f"R² {r2:.3f}\nslope {slope:.3f}".replace("-", "−"),
        (0.04, 0.97),
        xycoords="axes fraction",
        va="top",
        fontsize="small",
    )
    axes.set(xlim=(0, top), ylim=(0, top), aspect="equal")


def fitted_slope(cases: pd.DataFrame) -> float:
    """The least-squares slope of forecast on observed."""
    return float(cases["forecast"].cov(cases["observed"]) / (cases["observed"].var() or np.inf))


def traces(axes: Axes, cases: pd.DataFrame) -> None:
    """The truth and each model's forecast through time, for cases of one site and lead. Gaps stay open."""
    wide = cases.pivot_table("forecast", "time", "model", observed=True)
    wide.insert(0, "observed", cases.groupby("time")["observed"].first())
    wide = wide.asfreq(wide.index.to_series().diff().min())
    for name, values in wide.items():
        axes.plot(values, label=name, **look(str(name)) | {"marker": "", "linewidth": 1.1})  # type: ignore[arg-type]
    axes.set(ylabel=label(_variable(cases)))


def learning_curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    """Each network's loss by epoch, from its `history`, with the epoch whose weights were kept."""
    figure, axes = panels(len(histories), 4 if len(histories) % 4 == 0 else 3, 2.8)
    for each, (name, history) in zip(axes, histories.items()):
        losses = pd.DataFrame(list(history), index=range(1, len(history) + 1))
        best = losses["validation"].min()
        each.plot(losses["training"] / best, color=MUTED, linestyle="--", label="training")
        each.plot(losses["validation"] / best, color=INK, label="validation")
        each.plot(losses["validation"].idxmin(), 1, "o", color="#D55E00", label="kept")
        each.set(title=name, xlabel="epoch", ylabel="loss ÷ best validation loss")
        each.set_ylim(top=min(each.get_ylim()[1], 2.5 * max(1, losses["training"].min() / best)), bottom=0)
        each.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend(figure)
    return figure
