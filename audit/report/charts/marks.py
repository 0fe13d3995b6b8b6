"""Each kind of chart as a Vega-Lite specification."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from audit.core.display import visible
from audit.report import palette
from audit.report.charts.plot import CHARACTER_WIDTH, LINE_HEIGHT, NARROW, Plot, wrapped

_MOST_MARKED_POINTS = 20
_MOST_TOOLTIPS = 1000
# The cells of a map overlap by a hair, or rounding would open seams between them.
_CELL = 1.005


@dataclass(frozen=True)
class Marks:
    layers: list[alt.Chart]
    data: pd.DataFrame
    height: int
    width: int


def spec(plot: Plot) -> dict[str, Any]:
    # Checking each object against the schema takes longer than drawing; the tests check.
    with alt.utils.schemapi.debug_mode(False):
        marks = _KINDS[plot.chart.kind](plot)
        layers = marks.layers
        if plot.chart.rule is not None:
            rule = alt.Chart().mark_rule(color=palette.MUTED, strokeDash=[4, 3], aria=False)
            once = rule.transform_aggregate(rows="count()")
            layers = [once.encode(x=alt.datum(plot.chart.rule)), *layers]
        whole: Any = alt.layer(*layers, data=alt.NamedData("rows"))
        whole = whole.properties(width=marks.width, height=marks.height)
        if "panel" in plot.categories:
            labels = plot.lines("panel", int(marks.width / CHARACTER_WIDTH))
            plot.signals["panel_labels"] = labels
            header = alt.Header(title=None, labelExpr="panel_labels[datum.value]")
            whole = whole.facet(alt.Facet("panel:O", header=header), columns=plot.columns)
            whole = whole.resolve_axis(x="independent")
        made: dict[str, Any] = whole.to_dict(validate=False)
    if notes := list(filter(None, [plot.chart.scope, plot.key])):
        style = {"anchor": "start", "fontWeight": "normal", "fontSize": 11, "color": palette.MUTED}
        made["title"] = {
            "text": [line for n in notes for line in wrapped(n, 50)],
            "orient": "bottom",
            **style,
        }
    theme = json.loads(Path(__file__).with_name("theme.json").read_bytes())
    if plot.size is NARROW:  # set from the right, a legend can reach over the labels too
        theme["legend"]["layout"] = {"top": {"anchor": "end"}}
    return made | {
        "config": theme,
        "padding": {"left": 4 + plot.slack, "right": 4 + plot.slack // 2, "top": 4, "bottom": 4},
        "params": [{"name": name, "value": value} for name, value in plot.signals.items()],
        "datasets": {"rows": json.loads(marks.data.to_json(orient="records", double_precision=15))},
    }


def _marks(plot: Plot, measured: str) -> alt.Chart:
    """The start of a layer whose marks say what they stand for, on hover."""
    if len(plot.data) > _MOST_TOOLTIPS:
        return alt.Chart().encode(description=alt.value(""))
    parts = []
    roles = [role for role in ("label", "panel", "y", "color", "x") if role in plot.titles]
    for role in {plot.titles[role]: role for role in roles}.values():
        if role in plot.categories:
            plot.signals[f"{role}_names"] = plot.categories[role]
            parts.append(f"{role}_names[datum.{role}]")
        elif role != measured:
            parts.append(f"format(datum.{role}, ',.4~r')")
    tip = f"join([{', '.join(parts)}], ', ') + ': ' + {_formatted(plot, measured)}"
    if "low" in plot.data:
        interval = f"' (' + {_formatted(plot, 'low')} + ' to ' + {_formatted(plot, 'high')} + ')'"
        tip += f" + (isValid(datum.low) ? {interval} : '')"
    return alt.Chart().transform_calculate(tip=tip).encode(description="tip:N")


def _formatted(plot: Plot, role: str) -> str:
    format = json.dumps(plot.chart.format or ",.3~r")
    return f"(isValid(datum.{role}) ? format(datum.{role}, {format}) : '–')"


def _rows(plot: Plot, **axis: Any) -> alt.Y:
    return alt.Y("y:O", title=None, axis=plot.category_axis("y", **axis))


def _dots(plot: Plot) -> Marks:
    data = plot.data
    rows = _rows(plot, grid=True, tickBand="extent").scale(type="band", padding=0)
    place: dict[str, Any] = {"y": rows, "color": plot.color()}
    step = plot.row_height
    together = data.groupby([role for role in ("panel", "y") if role in data]).size().max()
    if together > 1 and "color" in data and ("low" in data or together > 3):
        place["yOffset"] = alt.YOffset("color:O", scale=alt.Scale(paddingOuter=0.9))
        step = max(step, 12 + len(plot.looks) * (5 if "low" in data else 3))
    x = plot.number("x", plot.chart.format)
    points = _marks(plot, "x").mark_point(size=48)
    layers = [points.encode(x=alt.X(**x), shape=plot.shape(), **place)]
    if "low" in data:
        span = alt.Chart().transform_filter("isValid(datum.low) && isValid(datum.high)")
        span = span.mark_rule(strokeWidth=1.5, aria=False)
        x["field"] = "low"
        layers.insert(0, span.encode(x=alt.X(**x), x2="high:Q", **place))
    return Marks(layers, data, step * len(plot.categories["y"]), plot.width)


def _bars(plot: Plot) -> Marks:
    bars = _marks(plot, "x").mark_bar(height=14, stroke=palette.PAPER, strokeWidth=0.5)
    bars = bars.encode(
        x=alt.X(**plot.number("x", plot.chart.format)),
        y=_rows(plot),
        color=plot.color(),
    )
    if "color" in plot.data:
        bars = bars.encode(order="color:Q")
    return Marks([bars], plot.data, plot.row_height * len(plot.categories["y"]), plot.width)


def _plane(plot: Plot) -> tuple[dict[str, Any], int]:
    """The encodings of a chart of two quantities, and its height."""
    place = {
        "x": alt.X(**plot.number("x")),
        "y": alt.Y(**plot.number("y", plot.chart.format)),
        "color": plot.color(),
    }
    return place, int(np.clip(plot.width * 0.8, 130, 300))


def _lines(plot: Plot) -> Marks:
    place, height = _plane(plot)
    layers = [alt.Chart().mark_line(strokeWidth=2, strokeJoin="round", aria=False).encode(**place)]
    if "floor" in plot.data:
        dashed = alt.Chart().mark_line(strokeWidth=1.5, strokeDash=[5, 4], aria=False)
        layers.insert(0, dashed.encode(**place | {"y": place["y"].field("floor")}))
    # Shapes along the lines tell them apart without colour. A long line gets only a few.
    data = plot.data.assign(line=0).sort_values("x", kind="stable")
    lines = data.groupby([role for role in ("line", "panel", "color") if role in data])
    length = lines["x"].transform("size")
    every = (length // 6).where(length > _MOST_MARKED_POINTS, 1)
    # Each line's are staggered, so that lines which coincide all show.
    data["marked"] = (lines.cumcount(ascending=False) - data.get("color", 0)) % every == 0
    data["marked"] &= (every == 1) | ("color" in data)
    points = _marks(plot, "y").transform_filter("datum.marked").mark_point(size=44)
    return Marks([*layers, points.encode(shape=plot.shape(), **place)], data, height, plot.width)


def _scatter(plot: Plot) -> Marks:
    place, height = _plane(plot)
    data = plot.data
    points = _marks(plot, "y").mark_point(size=56 if len(data) < 100 else 34)
    layers = [points.encode(shape=plot.shape(), **place)]
    if "label" in data:
        height = height * 3 // 2
        data = data.assign(side=_label_sides(plot, height))
        plot.signals["label_text"] = plot.categories["label"]
        at = {"x": place["x"], "y": place["y"]}
        # A label is printed once, so a thread joins the points that share it.
        named = alt.Chart().transform_filter("label_text[datum.label]")
        threads = named.mark_line(color=palette.LINE, strokeWidth=1.5, aria=False)
        text = named.transform_filter("datum.side").mark_text(
            text=alt.expr("label_text[datum.label]"),
            align=alt.expr("datum.side > 0 ? 'left' : 'right'"),
            dx=alt.expr("datum.side * 6"),
            aria=False,
        )
        layers = [threads.encode(detail="label:N", **at), *layers, text.encode(**at)]
    return Marks(layers, data, height, plot.width)


def _label_sides(plot: Plot, height: int) -> list[int]:
    """For each point, 1 to print its label on the right, -1 on the left, or else 0.

    A label goes to the highest of its points beside which it covers no point and no other label.
    """
    points = plot.data.reindex(columns=["panel", "label"], fill_value=0)
    points = points.assign(x=plot.pixels("x", plot.width), y=plot.pixels("y", height))
    sides = [0] * len(points)
    for _, panel in points.groupby("panel"):
        # The left, right and middle of all that is drawn so far.
        taken = np.column_stack([panel["x"] - 3, panel["x"] + 3, panel["y"]])
        for _, sharing in panel.groupby("label"):
            length = len(plot.categories["label"][sharing["label"].iloc[0]]) * CHARACTER_WIDTH * 0.9
            highest = sharing.sort_values("y", ascending=False, kind="stable")
            spots = zip(highest.index, highest["x"], highest["y"], strict=True)
            for (row, x, y), side in itertools.product(spots, (1, -1)):
                left, right = sorted((x + side * 5, x + side * (length + 6)))
                covers = (taken[:, 0] < right) & (left < taken[:, 1]) & (abs(taken[:, 2] - y) < 10)
                if left >= 0 and right <= plot.width and not covers.any():
                    sides[row] = side
                    taken = np.vstack([taken, [left, right, y]])
                    break
    return sides


def _heatmap(plot: Plot) -> Marks:
    values = plot.data["color"]
    # Ratios such as premiums run from 1 to 15 and more, and would leave most cells pale.
    skewed = values.min() > 0 and values.max() > 5 * values.min() and values.max() > 1
    level = values.map(np.log) if skewed else values
    share = (level - level.min()) / (level.max() - level.min() or 1)
    data = plot.data.assign(shade=(0.05 + 0.7 * share).fillna(0).round(3))

    count = len(plot.categories["x"])
    step = int(np.clip(plot.width / count, 29, 96))
    fit = int(step / CHARACTER_WIDTH)
    words = [word for name in plot.categories["x"] for word in name.replace("-", "- ").split()]
    if max(map(len, words), default=0) <= fit + 1:
        lines = max(map(len, plot.lines("x", fit + 1)))
        padding = 6 + LINE_HEIGHT * (lines - 1)
        axis = plot.category_axis("x", fit + 1, orient="top", labelAngle=0, labelPadding=padding)
    else:
        axis = plot.category_axis(
            "x", 40, orient="top", labelAngle=-90, labelAlign="left", labelBaseline="middle"
        )
    place = {"x": alt.X("x:O", title=visible(plot.titles["color"]), axis=axis), "y": _rows(plot)}
    cells = alt.Chart().mark_rect(color=palette.HEAT, stroke=palette.PAPER, aria=False)
    numbers = alt.Chart().mark_text(
        text=alt.expr(_formatted(plot, "color")),
        fontSize=10 if plot.size is NARROW else 12,
        aria=False,
    )
    layers = [
        cells.encode(fillOpacity=alt.FillOpacity("shade:Q", scale=None, legend=None), **place),
        numbers.encode(**place),
    ]
    return Marks(layers, data, plot.row_height * len(plot.categories["y"]), step * count)


def _map(plot: Plot) -> Marks:
    # Neighbours in a row that share a colour are drawn as one rectangle.
    keys = [role for role in ("panel", "color", "y") if role in plot.data]
    cells = plot.data.sort_values([*keys, "x"])
    starts = cells[keys].diff().ne(0).any(axis="columns") | cells["x"].diff().ne(1)
    data = cells[starts].assign(
        right=cells.groupby(starts.cumsum())["x"].max().to_numpy() + _CELL,
        bottom=lambda runs: runs["y"] + _CELL,
    )
    spans = {role: [cells[role].min(), cells[role].max() + 1] for role in ("x", "y")}

    def axis(role: str) -> dict[str, Any]:
        return {
            "field": role,
            "type": "quantitative",
            "title": wrapped(visible(plot.titles[role]), int(plot.width / CHARACTER_WIDTH)),
            "scale": alt.Scale(domain=spans[role], nice=False, zero=False, reverse=role == "y"),
            "axis": alt.Axis(grid=False, format="d", tickCount=4, tickMinStep=1),
        }

    rectangles = alt.Chart().mark_rect(aria=False, strokeWidth=0)
    rectangles = rectangles.encode(
        x=alt.X(**axis("x")), y=alt.Y(**axis("y")), x2="right:Q", y2="bottom:Q", color=plot.color()
    )
    across, down = (high - low for low, high in spans.values())
    width = min(plot.width, 420)
    return Marks([rectangles], data, int(np.clip(width * down / across, 90, width)), width)


_KINDS: dict[str, Callable[[Plot], Marks]] = {
    "dots": _dots,
    "bars": _bars,
    "lines": _lines,
    "scatter": _scatter,
    "heatmap": _heatmap,
    "map": _map,
}
