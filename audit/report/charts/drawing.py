"""Charts: a `Chart` goes through Vega-Lite and vl-convert to static SVG and PDF."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from audit.core import limits, memory
from audit.core.errors import first_line
from audit.report.charts import marks, plot
from audit.report.palette import Palette
from audit.report.section import Chart

# V8 reserves 64 GiB of addresses as it starts, though it uses few of them.
_RENDERER_GIB = 70


@dataclass(frozen=True)
class Drawing:
    """One chart as markup for a wide and a narrow page, and as files for a paper."""

    wide: str
    narrow: str
    svg: bytes
    pdf: bytes


def draw(charts: Sequence[Chart], palette: Palette) -> tuple[dict[str, Drawing], dict[str, str]]:
    """By name, the drawings and why the others failed. A chart with no point is in neither."""
    jobs, drawings, failures = {}, {}, {}
    for chart in charts:
        try:
            if job := job_of(chart, palette):
                jobs[chart.name] = job
        except Exception as error:
            failures[chart.name] = _cause(first_line(error))
    for name, answer in zip(jobs, render(list(jobs.values())) if jobs else (), strict=True):
        if "failure" in answer:
            failures[name] = _cause(answer["failure"])
        else:
            alone = answer["svg"].encode(), base64.b64decode(answer["pdf"])
            drawings[name] = Drawing(answer["wide"], answer["narrow"], *alone)
    return drawings, failures


def job_of(chart: Chart, palette: Palette) -> tuple[Any, ...] | None:
    """The arguments of `renderer.render`, or nothing if the chart has no point to show."""
    wide, narrow = (plot.Plot(chart, palette, size) for size in (plot.WIDE, plot.NARROW))
    return None if wide.data.empty else (chart.title, marks.spec(wide), marks.spec(narrow))


def render(jobs: list[Any]) -> list[dict[str, str]]:
    """An answer for each job, whatever becomes of the renderer."""
    seconds = limits.CHART_SECONDS * len(jobs)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "audit.report.charts.renderer"],
            input=json.dumps(jobs).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return [{"failure": f"the renderer took over {seconds:,.0f} s"}] * len(jobs)
    except (OSError, MemoryError) as error:
        return [{"failure": f"the renderer could not be run ({first_line(error)})"}] * len(jobs)
    answers = [json.loads(line) for line in done.stdout.split(b"\n")[:-1]]
    if done.stderr and not any("failure" in answer for answer in answers) and not done.returncode:
        # Vega logs an error, and hands back what it had drawn by then.
        print(done.stderr.decode(errors="replace"), end="", file=sys.stderr)
    how = f"signal {-done.returncode}" if done.returncode < 0 else f"status {done.returncode}"
    return answers + [{"failure": f"the renderer ended with {how}"}] * (len(jobs) - len(answers))


def _cause(failure: str) -> str:
    if (cap := memory.cap()) is not None and cap < _RENDERER_GIB << 30:
        return (
            f"{memory.cap_in_words()}, and the renderer reserves more, though it uses little. "
            f"For charts, run the audit again with a cap of {_RENDERER_GIB} GiB or none"
        )
    return failure
