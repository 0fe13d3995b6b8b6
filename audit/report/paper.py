"""Tables for a paper, as LaTeX and Markdown."""

import re
import textwrap
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from audit.core.display import visible
from audit.report.grid import Grid, Heading
from audit.report.section import Chart

# A float cannot break across pages, so a long table becomes several.
_LINES_PER_FLOAT = 42
_CELL_WIDTH = 42
_HEADING_WIDTH = 12

_NEEDS = "% Needs booktabs. With graphicx loaded too, a wide table shrinks to fit.\n"
_FITTED = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth"
    r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
)
_LATEX = tomllib.loads((Path(__file__).parent / "assets/latex.toml").read_text("utf-8"))


def latex_text(text: str) -> str:
    """`text` in ASCII that any LaTeX sets with its default fonts. Other scripts become `U+0915`."""
    # Braces between them keep `--` and `''` from becoming a dash and a quotation mark.
    runs = re.split(r"(?<=-)(?=-)|(?<=')(?=')", visible(text))
    return "{}".join("".join(map(_latex_character, run)) for run in runs)


def _latex_character(character: str) -> str:
    spellings: dict[str, str] = _LATEX["characters"]
    if character in spellings or character.isascii():
        return spellings.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], _LATEX["accents"].get(parts[1:])
    if letter.isascii() and letter.isalpha() and accent:
        return f"\\{accent}{{{letter}}}"
    return f"{{[U+{ord(character):04X}]}}"


def latex(grid: Grid, name: str) -> str:
    """A table that needs only booktabs."""
    columns = "".join("r" if heading.kind == "number" else "l" for heading in grid.headings)
    head = " & ".join(
        _stacked(textwrap.wrap(heading.label, _HEADING_WIDTH, break_long_words=False), side, "b")
        for heading, side in zip(grid.headings, columns, strict=True)
    )
    floats = []
    for part, rows in enumerate(_latex_parts(grid)):
        caption = f"{grid.title}, continued." if part else f"{grid.title}. {grid.caption}".strip()
        label = [] if part else [rf"\label{{tab:{name}}}"]
        lines = [
            *(r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"),
            *(rf"\caption{{{latex_text(caption)}}}", *label),
            rf"\sbox0{{\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", head + r" \\", r"\midrule"),
            *rows,
            *(r"\bottomrule", r"\end{tabular}}", _FITTED, r"\end{table}"),
        ]
        floats.append("\n".join(lines) + "\n")
    return _NEEDS + "\\clearpage\n".join(floats)


def _latex_parts(grid: Grid) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    used = 0
    for row in grid.rows:
        cells = [_latex_cell(*cell) for cell in zip(row, grid.headings, strict=True)]
        height = 1 + max(cell.count(r" \\ ") for cell in cells)
        if used and used + height > _LINES_PER_FLOAT:
            parts.append([])
            used = 0
        used += height
        parts[-1].append(" & ".join(cells) + r" \\")
    return parts


def _latex_cell(text: str, heading: Heading) -> str:
    if heading.kind == "token":
        return r"\texttt{" + latex_text(text).replace(" ", r"\char32{}") + "}"
    if heading.kind == "number":
        return latex_text(re.sub(r"^-(?=\d)", "−", text))
    return _stacked(textwrap.wrap(visible(text), _CELL_WIDTH), "l", "t")


def _stacked(lines: Sequence[str], side: str, anchor: str) -> str:
    body = r" \\ ".join(map(latex_text, lines))
    if len(lines) < 2:
        return body
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def document(methods: str, tables: Sequence[str], charts: Sequence[Chart]) -> str:
    """A whole document that sets the methods, and every table, figure and reference beside it."""
    lines = [r"\documentclass{article}", r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    lines += [r"\sloppy\section*{Methods}", latex_text(methods), r"\clearpage"]
    lines += [rf"\input{{{name}}}\clearpage" for name in tables]
    for chart in charts:
        size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
        caption = latex_text(f"{chart.title}. {chart.caption}".strip())
        lines += [rf"\begin{{figure}}\centering\includegraphics[{size}]{{{chart.name}.pdf}}"]
        lines += [rf"\caption{{{caption}}}\end{{figure}}\clearpage"]
    lines += [r"\nocite{*}\bibliographystyle{plain}\bibliography{references}", r"\end{document}"]
    return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))


def markdown(grid: Grid) -> str:
    def cell(text: str, heading: Heading) -> str:
        return markdown_text(text.replace(" ", "␣") if heading.kind == "token" else text)

    rows = [
        [markdown_text(heading.label) for heading in grid.headings],
        ["---:" if heading.kind == "number" else "---" for heading in grid.headings],
        *([cell(*pair) for pair in zip(row, grid.headings, strict=True)] for row in grid.rows),
    ]
    caption = f"**{markdown_text(grid.title)}.** {markdown_text(grid.caption)}".strip()
    return caption + "\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
