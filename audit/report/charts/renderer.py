"""Vega-Lite to SVG and PDF, as a program of its own.

vl-convert's JavaScript engine ends its whole process when it cannot get memory. So this reads a
list of jobs as JSON, and answers each with a line: a drawing, or why there is none.
"""

import base64
import json
import os
import sys
from typing import Any

from audit.core.errors import first_line
from audit.report.charts import svg


def render(title: str, wide: dict[str, Any], narrow: dict[str, Any]) -> dict[str, str]:
    import vl_convert

    wide_svg, narrow_svg = map(vl_convert.vegalite_to_svg, (wide, narrow))
    alone = svg.standalone(wide_svg, title)
    return {
        "wide": svg.inline(wide_svg, title),
        "narrow": svg.inline(narrow_svg, title),
        "svg": alone,
        "pdf": base64.b64encode(vl_convert.svg_to_pdf(alone)).decode(),
    }


def main() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # what Vega logs is no answer
        for job in json.load(sys.stdin):
            try:
                answer = render(*job)
            except Exception as error:
                answer = {"failure": first_line(error)}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
