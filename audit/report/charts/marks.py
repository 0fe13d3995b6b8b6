"""Each kind of chart as a Vega-Lite specification."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from audit.core.display import visible
from audit.report import palette
from audit.report.charts.plot import (
    CHARACTER_WIDTH,
    LINE_HEIGHT,
    NARROW,
    Plot,
    Spec,
    category,
    quantity,
    wrapped,
)

_MOST_MARKED_POINTS = 20
_MOST_TOOLTIPS = 1000
# The cells of a map overlap by a hair, or rounding would open seams between them.
_CELL = 1.005


class Marks(NamedTuple):
    layers: list[Spec]
    data: pd.DataFrame
    height: int
    width: int


def spec(plot: Plot) -> Spec:
    layers, data, height, width = _KINDS[plot.chart.kind](plot)
    if plot.chart.rule is not None:
        rule = _layer(
            "rule", {"x": {"datum": plot.chart.rule}}, color=palette.MUTED, strokeDash=[4, 3]
        )
        once = {"aggregate": [{"op": "count", "as": "rows"}]}
        layers.insert(0, rule | {"transform": [once]})
    whole: Spec = {"layer": layers, "width": width, "height": height}
    if "panel" in plot.categories:
        plot.signals["panel_labels"] = plot.lines("panel", int(width / CHARACTER_WIDTH))
        header = {"title": None, "labelExpr": "panel_labels[datum.value]"}
        whole = {"spec": whole, "facet": category("panel", header=header), "columns": plot.columns}
        whole["resolve"] = {"axis": {"x": "independent"}}
    theme = json.loads(Path(__file__).with_name("theme.json").read_bytes())
    if plot.size is NARROW:  # set from the right, a legend can reach over the labels too
        theme["legend"]["layout"] = {"top": {"anchor": "end"}}
    if notes := list(filter(None, [plot.chart.scope, plot.key])):
        whole["title"] = {"text": [line for note in notes for line in wrapped(note, 50)]}
    return whole | {
        "config": theme,
        "padding": {"left": 4 + plot.slack, "right": 4 + plot.slack // 2, "top": 4, "bottom": 4},
        "params": [{"name": name, "value": value} for name, value in plot.signals.items()],
        "data": {"values": json.loads(data.to_json(orient="records", double_precision=15))},
    }


def _layer(mark: str, encoding: Spec, where: str | None = None, **style: Any) -> Spec:
    """Marks with no label of their own, for the rows `where` that expression holds."""
    transform = [{"filter": where}] if where else []
    style = {"type": mark, "aria": False, **style}
    return {"mark": style, "encoding": encoding, "transform": transform}


def _with_tooltips(layer: Spec, plot: Plot, measured: str) -> Spec:
    """The layer, with marks that say on hover what they stand for."""
    if len(plot.data) > _MOST_TOOLTIPS:
        return layer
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
    return {
        "mark": layer["mark"] | {"aria": True},
        "encoding": layer["encoding"] | {"description": category("tip")},
        "transform": [{"calculate": tip, "as": "tip"}, *layer["transform"]],
    }


def _formatted(plot: Plot, role: str) -> str:
    format = json.dumps(plot.chart.format or ",.3~r")
    return f"(isValid(datum.{role}) ? format(datum.{role}, {format}) : '–')"


def _rows(plot: Plot, **axis: Any) -> Spec:
    return category("y", title=None, axis=plot.category_axis("y", **axis))


def _points(plot: Plot, place: Spec, measured: str, size: int, where: str | None = None) -> Spec:
    points = _layer("point", place | {"shape": plot.look("shape")}, where, size=size)
    return _with_tooltips(points, plot, measured)


def _dots(plot: Plot) -> Marks:
    data = plot.data
    rows = _rows(plot, grid=True, tickBand="extent") | {"scale": {"type": "band", "padding": 0}}
    place = {"x": plot.number("x", plot.chart.format), "y": rows, "color": plot.look("color")}
    step = plot.row_height
    together = data.groupby([role for role in ("panel", "y") if role in data]).size().max()
    if together > 1 and "color" in data and ("low" in data or together > 3):
        place["yOffset"] = category("color", scale={"paddingOuter": 0.9})
        step = max(step, 12 + len(plot.looks) * (5 if "low" in data else 3))
    layers = [_points(plot, place, "x", size=48)]
    if "low" in data:
        span = place | {"x": place["x"] | {"field": "low"}, "x2": {"field": "high"}}
        is_known = "isValid(datum.low) && isValid(datum.high)"
        layers.insert(0, _layer("rule", span, is_known, strokeWidth=1.5))
    return Marks(layers, data, step * len(plot.categories["y"]), plot.width)


def _bars(plot: Plot) -> Marks:
    x = plot.number("x", plot.chart.format)
    place = {"x": x, "y": _rows(plot), "color": plot.look("color")}
    if "color" in plot.data:
        place["order"] = quantity("color")
    bars = _layer("bar", place, height=14, stroke=palette.PAPER, strokeWidth=0.5)
    height = plot.row_height * len(plot.categories["y"])
    return Marks([_with_tooltips(bars, plot, "x")], plot.data, height, plot.width)


def _plane(plot: Plot) -> tuple[Spec, int]:
    """The encodings of a chart of two quantities, and its height."""
    y = plot.number("y", plot.chart.format)
    place = {"x": plot.number("x"), "y": y, "color": plot.look("color")}
    return place, int(np.clip(plot.width * 0.8, 130, 300))


def _lines(plot: Plot) -> Marks:
    place, height = _plane(plot)
    layers = [_layer("line", place, strokeWidth=2, strokeJoin="round")]
    if "floor" in plot.data:
        floor = place | {"y": place["y"] | {"field": "floor"}}
        layers.insert(0, _layer("line", floor, strokeWidth=1.5, strokeDash=[5, 4]))
    # Shapes along the lines tell them apart without colour. A long line gets only a few.
    data = plot.data.assign(line=0).sort_values("x", kind="stable")
    lines = data.groupby([role for role in ("line", "panel", "color") if role in data])
    length = lines["x"].transform("size")
    every = (length // 6).where(length > _MOST_MARKED_POINTS, 1)
    # Each line's are staggered, so that lines which coincide all show.
    data["marked"] = (lines.cumcount(ascending=False) - data.get("color", 0)) % every == 0
    data["marked"] &= (every == 1) | ("color" in data)
    layers.append(_points(plot, place, "y", size=44, where="datum.marked"))
    return Marks(layers, data, height, plot.width)


def _scatter(plot: Plot) -> Marks:
    place, height = _plane(plot)
    points = _points(plot, place, "y", size=56 if len(plot.data) < 100 else 34)
    if "label" not in plot.data:
        return Marks([points], plot.data, height, plot.width)
    height = height * 3 // 2
    data = plot.data.assign(side=_label_sides(plot, height))
    plot.signals["label_text"] = plot.categories["label"]
    at, label = {"x": place["x"], "y": place["y"]}, "label_text[datum.label]"
    # A label is printed once, so a thread joins the points that share it.
    by_label = at | {"detail": category("label")}
    threads = _layer("line", by_label, label, color=palette.LINE, strokeWidth=1.5)
    beside = {
        "align": {"expr": "datum.side > 0 ? 'left' : 'right'"},
        "dx": {"expr": "datum.side * 6"},
    }
    texts = _layer("text", at, f"{label} && datum.side", text={"expr": label}, **beside)
    return Marks([threads, points, texts], data, height, plot.width)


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
    place = {"x": category("x", title=visible(plot.titles["color"]), axis=axis), "y": _rows(plot)}
    shaded = place | {"fillOpacity": quantity("shade", scale=None, legend=None)}
    font_size = 10 if plot.size is NARROW else 12
    layers = [
        _layer("rect", shaded, color=palette.HEAT, stroke=palette.PAPER),
        _layer("text", place, text={"expr": _formatted(plot, "color")}, fontSize=font_size),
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
    spans = {role: [float(cells[role].min()), float(cells[role].max() + 1)] for role in ("x", "y")}
    place = {"x2": {"field": "right"}, "y2": {"field": "bottom"}, "color": plot.look("color")}
    for role, span in spans.items():
        place[role] = quantity(
            role,
            title=wrapped(visible(plot.titles[role]), int(plot.width / CHARACTER_WIDTH)),
            scale={"domain": span, "nice": False, "zero": False, "reverse": role == "y"},
            axis={"grid": False, "format": "d", "tickCount": 4, "tickMinStep": 1},
        )
    rectangles = _layer("rect", place, strokeWidth=0)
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
