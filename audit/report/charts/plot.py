"""A chart's data and axes, laid out for one width."""

import json
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from audit.core.display import visible
from audit.report.palette import MUTED, Look, Palette
from audit.report.section import Chart

CHARACTER_WIDTH = 6.0
LINE_HEIGHT = 13
#: A Vega-Lite specification, or a part of one.
Spec = dict[str, Any]

_MARGIN = 10
# How much wider than Arial a fallback font such as DejaVu Sans sets a label.
_WIDER_FONT = 0.18
_ROLES = ("x", "y", "color", "low", "high", "label", "floor", "panel")
_NUMBERS = {
    "dots": ("x", "low", "high"),
    "bars": ("x",),
    "lines": ("x", "y", "floor"),
    "scatter": ("x", "y"),
    "heatmap": ("color",),
    "map": ("x", "y"),
}


@dataclass(frozen=True)
class Size:
    width: int
    #: How many characters a category's label has on one line.
    label: int
    #: The least width of a panel.
    panel: int


WIDE = Size(width=880, label=34, panel=160)
NARROW = Size(width=350, label=16, panel=135)


class Plot:
    """`data` has a column for each role that the chart fills, named for the role.

    A category is held as its position in `categories[role]`, so Vega keeps the order, and no
    user's text is ever read as a field or an expression.
    """

    def __init__(self, chart: Chart, palette: Palette, size: Size) -> None:
        self.chart, self.size = chart, size
        named = chart.data.filter([chart.x, chart.y, chart.color or chart.x])
        self.key = palette.key(named.to_numpy().flat)
        self.titles = {role: name for role in _ROLES if (name := getattr(chart, role))}
        self.data = self._drawable()
        self.categories: dict[str, list[str]] = {}
        #: Lists of labels, which the axes and legend look up by position.
        self.signals: dict[str, Any] = {}
        self.looks: list[Look] = [Look(MUTED, "circle")]
        for role in [role for role in self.titles if role not in _NUMBERS[chart.kind]]:
            texts = self.data[role].map(lambda v: "" if pd.isna(v) else str(v))
            self.data[role], names = pd.factorize(texts.astype(str))
            self.categories[role] = [visible(palette.short(name)) for name in names]
            if role == "color":
                self.looks = palette.looks(self.titles[role], list(names))
        self.columns, self.width = self._panels()

    def _drawable(self) -> pd.DataFrame:
        chart = self.chart
        data = pd.DataFrame({r: chart.data[name].astype(object) for r, name in self.titles.items()})
        for role in set(_NUMBERS[chart.kind]) & set(data):
            values = pd.to_numeric(data[role]).astype(float)
            data[role] = values.where(np.isfinite(values) & ((values > 0) | (not self.log(role))))
        # An empty cell of a heatmap is drawn as such, and a dot needs no interval.
        needed = [role for role in _NUMBERS[chart.kind] if role in ("x", "y")]
        return data.dropna(subset=needed).reset_index(drop=True)

    @property
    def _label_width(self) -> float:
        labels = self.lines("y") if "y" in self.categories else [["0,000.0"]]
        return CHARACTER_WIDTH * max((len(line) for lines in labels for line in lines), default=0)

    @property
    def slack(self) -> int:
        """Spare room left of the labels, for a reader whose font is wider than Arial."""
        return round(self._label_width * _WIDER_FONT)

    def _panels(self) -> tuple[int, int]:
        """How many panels stand side by side, and the width of each one's plot."""
        room = self.size.width - int(self._label_width) - self.slack * 3 // 2 - 26
        count = max(1, len(self.categories.get("panel", ())))
        by_kind = {"heatmap": room, "map": self.size.width * 2 // 7}
        least = by_kind.get(self.chart.kind, self.size.panel)
        columns = _balanced(count, max(1, room // least))
        return columns, (room - 16 * (columns - 1)) // columns

    def log(self, role: str) -> bool:
        return {"y": self.chart.log_y, "color": False}.get(role, self.chart.log_x)

    def lines(self, role: str, width: int | None = None) -> list[list[str]]:
        """Each category's label, wrapped."""
        return [wrapped(name, width or self.size.label) for name in self.categories[role]]

    @property
    def row_height(self) -> int:
        return max(22, 2 + LINE_HEIGHT * max(map(len, self.lines("y"))))

    def category_axis(self, role: str, width: int | None = None, **options: Any) -> Spec:
        lines = self.lines(role, width)
        self.signals[f"{role}_labels"] = lines
        if role == "y":  # Vega centres only the first line
            offset = f"(1 - length(y_labels[datum.value] || [])) * {LINE_HEIGHT / 2}"
            options["labelOffset"] = {"expr": offset}
        label = f"{role}_labels[datum.value]"
        return {"labelExpr": label, "domain": False, "ticks": False, "labelLimit": 0, **options}

    def number(self, role: str, format: str = "") -> Spec:
        """The encoding of a quantity along `role`, which is `x` or `y`."""
        across = role == "x"
        low, high = self._extent(role)
        count = max(3, self.width // 80) if across else 5
        # Round ticks need none of the decimals that the values have.
        ticks = "~%" if format.endswith("%") else ",.10~r"
        axis: Spec = {"labelExpr": f"format(datum.value, {json.dumps(ticks)})"}
        if self.log(role):
            scale = {"type": "log", "nice": False, "padding": _MARGIN}
            axis["values"] = _log_ticks(low / 1.02, high * 1.02, count + 3)
            measured = sorted(set(self.data[role]))
            if self.chart.kind == "lines" and across and len(measured) <= count + 3:
                axis |= {"values": measured, "labelOverlap": "greedy"}
        else:
            bars = self.chart.kind == "bars"
            # Dots far apart in ratio are measured from zero, as bars are.
            zero = bars or (self.chart.kind == "dots" and 0 < 1.5 * low < high)
            scale = {"zero": zero, "nice": False, "padding": 1 if bars else _MARGIN}
            axis["tickCount"] = count
            if (self.data[role] % 1 == 0).all() and high > 1:
                axis["tickMinStep"] = 1
        title = visible(self.titles[role]) + (" (log scale)" if self.log(role) else "")
        room = self.width if across else 180 if "panel" in self.data else 300
        lines = wrapped(title, int(room / CHARACTER_WIDTH))
        return quantity(role, scale=scale, axis=axis, title=lines)

    def pixels(self, role: str, length: int) -> "pd.Series[float]":
        """Where `number(role)` puts each point, on an axis of this length."""
        values, (low, high) = self.data[role].to_numpy(), self._extent(role)
        if self.log(role):
            values, low, high = np.log(values), math.log(low), math.log(high)
        return pd.Series(_MARGIN + (length - 2 * _MARGIN) * (values - low) / (high - low or 1))

    def _extent(self, role: str) -> tuple[float, float]:
        roles = ("x", "low", "high") if role == "x" else ("y", "floor")
        related = [r for r in roles if r in self.data]
        ends = [self.data[related].min().min(), self.data[related].max().max()]
        if role == "x" and self.chart.rule is not None:
            ends.append(self.chart.rule)
        return float(min(ends)), float(max(ends))

    def look(self, channel: str) -> Spec:
        """The encoding of the `color` categories in this channel, which is `color` or `shape`."""
        values = [getattr(look, channel) for look in self.looks]
        if "color" not in self.categories:
            return {"value": values[0]}
        scale = {"domain": list(range(len(values))), "range": values}
        return {"field": "color", "type": "nominal", "scale": scale, "legend": self._legend()}

    def _legend(self) -> Spec | None:
        if self.titles["color"] in (self.titles["y"], self.titles.get("panel")):
            return None
        names = self.categories["color"]
        self.signals["color_labels"] = names
        gap = 10 + round(max(map(len, names)) * CHARACTER_WIDTH * _WIDER_FONT)
        widths = [len(name) * CHARACTER_WIDTH + 16 + gap for name in names]
        room = (self.width + 16) * self.columns if self.size is WIDE else self.size.width - 10

        def fits(columns: int) -> bool:
            return sum(max(widths[i::columns]) for i in range(columns)) <= room

        most = max(filter(fits, range(1, len(names) + 1)), default=1)
        even = _balanced(len(names), most)
        return {
            "title": visible(self.titles["color"]),
            "labelExpr": "color_labels[datum.value]",
            "columnPadding": gap,
            "columns": even if fits(even) else most,
        }


def quantity(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def category(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "ordinal", **options}


def _balanced(count: int, most: int) -> int:
    """The fewest columns that need no more rows than `most` columns do."""
    return math.ceil(count / math.ceil(count / most))


def wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, max_lines=3, placeholder="…") or [text]


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    """The densest round ticks between `low` and `high` that number at most `most`."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.2, 1.5, 2, 3, 4, 5, 7), (1, 1.5, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
        ticks = [t for d in decades for step in steps if low <= (t := step * 10.0**d) <= high]
        if len(ticks) <= most:
            break
    return ticks or [low, high]
