"""The report's charts, each as an SVG data address."""

import base64
import io
import math
from collections.abc import Mapping, Sequence

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

STYLE = {
    "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}
WIDTH, PANEL_HEIGHT, COLUMNS = 11.5, 2.1, 4
ACCENT, MUTED = "#1f77b4", "#9aa3ad"
SMOOTHED_FROM = 40  # Points in a curve.

Curves = Mapping[str, pd.Series]  # By their names in the legend.

styled = matplotlib.rc_context(STYLE)


@styled
def curves(panels: Mapping[str, Curves], along: str, boundaries: Sequence[float] = ()) -> str:
    figure, grid = _panels(len(panels))
    for axes, (title, lines) in zip(grid, panels.items(), strict=True):
        for name, line in lines.items():
            if len(line) < SMOOTHED_FROM:
                axes.plot(line, marker=".", label=name)
                continue
            (smooth,) = axes.plot(line.rolling(len(line) // 15, min_periods=1, center=True).mean(), label=name)
            axes.plot(line, color=smooth.get_color(), alpha=0.2, linewidth=0.8)
        for boundary in boundaries:
            axes.axvline(boundary, color=MUTED, linestyle=":")
        axes.set(title=title, xlabel=along)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    handles, labels = grid[0].get_legend_handles_labels()
    if 1 < len(labels) <= 10:  # Beyond that, colours repeat.
        figure.legend(handles, labels, loc="outside upper right", ncols=len(labels))
    return _address(figure)


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other beats in one of the two columns without losing in the other."""
    ranked = points.sort_values(list(points), ascending=False)
    second = ranked.iloc[:, 1]
    return ranked[second > second.cummax().shift(fill_value=-math.inf)]


@styled
def pareto(points: pd.DataFrame, chosen: str | None) -> str:
    figure = Figure((WIDTH / 2, 4.4), layout="constrained")
    axes, front = figure.subplots(), pareto_front(points)
    axes.scatter(*points.to_numpy().T, color=MUTED)
    axes.plot(*front.to_numpy().T, color=ACCENT, marker="o", label="Pareto front")
    if chosen:
        axes.plot(*points.loc[chosen], "*", markersize=15, color="#e8890c", label="the model kept")
    for place, named in (points if len(points) <= 16 else front).groupby(list(points)):
        axes.annotate(", ".join(named.index), place, xytext=(6, 5), textcoords="offset points", fontsize=8)
    axes.set(xlabel=points.columns[0], ylabel=points.columns[1])
    axes.margins(0.15)
    figure.legend(loc="outside upper right", ncols=2)
    return _address(figure)


@styled
def settings_against(score: pd.Series, settings: pd.DataFrame, logarithmic: set[str], finished: pd.Series) -> str:
    figure, grid = _panels(len(settings.columns))
    for axes, (name, values) in zip(grid, settings.items(), strict=True):
        axes.scatter(values, score, color=[ACCENT if each else MUTED for each in finished])
        axes.set(title=name, ylabel=score.name)
        if name in logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:.2g}")
        if not pd.api.types.is_numeric_dtype(values) and values.nunique() > 2:
            axes.tick_params("x", labelrotation=20)
        axes.margins(0.12)
    return _address(figure)


@styled
def correlations(metrics: pd.DataFrame) -> str:
    table = metrics.corr("spearman")
    figure = Figure((WIDTH / 2, 4.4), layout="constrained")
    axes, places = figure.subplots(), range(len(table))
    axes.imshow(table, cmap="RdBu", vmin=-1.4, vmax=1.4, aspect="auto")
    axes.set_xticks(places, table.columns, rotation=35, ha="right")
    axes.set_yticks(places, table.index)
    axes.spines[:].set_visible(False)
    for row in places:
        for column in places:
            axes.text(column, row, f"{table.iat[row, column]:.2f}", ha="center", va="center", fontsize=7.5)
    return _address(figure)


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = count if count <= COLUMNS + 1 else COLUMNS
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, 0.4 + PANEL_HEIGHT * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, max(2, columns), index + 1) for index in range(count)]


def _address(figure: Figure) -> str:
    figure.savefig(picture := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
