import base64
import dataclasses
import itertools
import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from audit.report import palette
from audit.report.charts import renderer, spec
from audit.report.section import Chart
from tests.report import sample

PALETTE = palette.Palette(["owner/a", "b", "c"])
KINDS = {chart.kind: chart for chart in sample.charts(["c", "owner/a", "b"], "Cost.[x]")}


@pytest.fixture(autouse=True)
def no_vega_errors(capfd):
    """Vega reports an error on the terminal, and hands back what it had drawn by then."""
    yield
    assert capfd.readouterr().err == ""


def drawn_here(chart):
    """Without the second that a renderer of its own takes to start."""
    specs = (spec.Plot(chart, PALETTE, size).spec() for size in (spec.WIDE, spec.NARROW))
    return SimpleNamespace(**renderer.render(chart.title, *specs))


def elements(chart, tag):
    return list(ElementTree.fromstring(drawn_here(chart).wide).iterfind(f".//{{*}}{tag}"))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_fits_both_widths(kind):
    drawing = drawn_here(KINDS[kind])
    assert base64.b64decode(drawing.pdf).startswith(b"%PDF")
    for svg, most in ((drawing.wide, 920), (drawing.narrow, 375)):
        root = ElementTree.fromstring(svg)
        assert float(root.get("width")) <= most
        assert {"a", "b", "c"} <= set(root.itertext())


def test_dots_lie_where_their_values_say_and_keep_their_tokenizers_colours():
    data = pd.DataFrame({"x": [100, 1, 10, None, 0], "y": ["c", "b", "owner/a", "b", "b"]})
    chart = Chart("n", "T", "dots", data, "x", "y", "y", log_x=True, format=".0f")
    dots = [path.attrib for path in elements(chart, "path") if "transform" in path.attrib]
    assert [dot["fill"] for dot in dots] == list(palette.TOKENIZERS[2::-1])
    x, y = np.array([re.findall(r"[\d.]+", dot["transform"]) for dot in dots], float).T
    assert x[2] == pytest.approx((x[0] + x[1]) / 2, abs=0.1)
    assert y[0] < y[1] < y[2]


def test_dots_far_apart_are_measured_from_zero():
    data = pd.DataFrame({"x": [3.0, 6.0], "y": ["p", "q"]})
    assert "0" in {text.text for text in elements(Chart("n", "T", "dots", data, "x", "y"), "text")}


def test_axes_have_round_labels_that_end_near_the_data():
    data = pd.DataFrame({"x": [1, 8000], "y": [0.5, 5]})
    chart = Chart("n", "T", "lines", data, "x", "y", log_y=True, format=".2f")
    labels = {text.text for text in elements(chart, "text")}
    assert {"2,000", "8,000", "0.5", "1", "5"} <= labels
    assert not {"9,000", "−1,000"} & labels


def test_a_heatmap_prints_each_value_and_a_dash_for_none():
    data = pd.DataFrame({"x": ["b", "c", "b"], "y": ["p", "p", "q"], "v": [0.125, None, 1]})
    texts = elements(Chart("n", "T", "heatmap", data, "x", "y", "v", format=".1%"), "text")
    assert "12.5% – 100.0%" in " ".join(text.text for text in texts)


def test_a_map_gives_each_colour_its_area_in_few_bytes():
    data = pd.DataFrame(itertools.product(range(100), repeat=2), columns=["x", "y"])
    data["kind"] = np.where((data["x"] < 10) | (data["x"] == 50), "b", "c")
    data = data[data["x"] != 70]
    chart = Chart("n", "T", "map", data, "x", "y", "kind")
    areas = {}
    for path in elements(chart, "path"):
        if "transform" not in path.attrib:
            sides = re.findall(r"h([\d.]+)v([\d.]+)", path.get("d", ""))
            areas[path.get("fill")] = sum(float(w) * float(h) for w, h in sides)
    b, c = (areas[color] for color in palette.TOKENIZERS[1:3])
    assert b / c == pytest.approx(11 / 88, rel=0.01)
    assert len(drawn_here(chart).wide) < 30_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_single_point_can_be_drawn(kind):
    chart = dataclasses.replace(KINDS[kind], data=KINDS[kind].data[:1])
    assert "NaN" not in drawn_here(chart).wide


def test_names_are_shortened_only_where_they_stay_apart():
    names = ["x/bert", "y/bert", "FacebookAI/xlm", "mine/tokenizer.json", "tokenizer.json"]
    short = map(palette.Palette(names).short, names)
    assert list(short) == ["x/bert", "y/bert", "xlm", "mine", "tokenizer.json"]


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def lab(color, vision):
    rgb = np.array(list(bytes.fromhex(color[1:]))) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
    x, y, z = np.cbrt(to_xyz @ np.clip(VISION[vision] @ linear, 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize("colors", [palette.TOKENIZERS, palette.CATEGORIES])
def test_colours_stay_apart_for_colour_blind_readers_in_both_modes(colors, vision):
    css = (Path(palette.__file__).parent / "assets" / "charts.css").read_text()
    dark = dict(re.findall(r'fill="(#\w+)".*--lighter: (#\w+)', css))
    for shown in (colors, [dark.get(color, color) for color in colors]):
        for a, b in itertools.combinations(shown, 2):
            assert np.linalg.norm(lab(a, vision) - lab(b, vision)) > 10, (a, b)
