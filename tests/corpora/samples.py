"""Small corpora, and the ways to save them."""

import csv
import io
import json

import pyarrow as pa
from openpyxl import Workbook
from pyarrow import parquet

TEXTS = {
    "en": ['"Well," she said; "no".', "null", " NA ", "2024-01-02", "two\nlines", "007"],
    "pl": ["Cóż, nie.", "None", "nan", "tab\there", '"Cytat"', "1.50"],
}
WIDE = [
    {"id": n, "en": en, "pl": pl} for n, (en, pl) in enumerate(zip(*TEXTS.values(), strict=True))
]
LONG = [{"id": row["id"], "language": name, "text": row[name]} for name in TEXTS for row in WIDE]


def delimited(rows, **options):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), **{"lineterminator": "\n", **options})
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(rows, group=2):
    out = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(rows), out, row_group_size=group)
    return out.getvalue()


EN = [
    "The harbour opens at six.",
    "Boats leave in pairs, twelve at most.",
    "Nobody fishes on Sunday.",
]
PL = [
    "Port otwiera się o szóstej.",
    "Łodzie wypływają parami, najwyżej dwanaście.",
    "W niedzielę nikt nie łowi.",
]
BOTH = {"en": EN, "pl": PL}
PAIRS = [{"en": en, "pl": pl} for en, pl in zip(EN, PL, strict=True)]


def lines(texts):
    return "".join(text + "\n" for text in texts)


def laid_out(pattern, parts=("",)):
    """Both languages in files of this pattern, each in so many parts."""
    step = -(-len(EN) // len(parts))
    saved = (lambda texts: jsonl({"text": t} for t in texts)) if ".jsonl" in pattern else lines
    return {
        pattern.format(name, part): saved(texts[at * step : (at + 1) * step])
        for name, texts in BOTH.items()
        for at, part in enumerate(parts)
    }


def workbook(**sheets):
    book, out = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


SHEET = [["en", "pl"], *(list(pair.values()) for pair in PAIRS)]


def tmx(*units):
    variants = ("".join(f'<tuv xml:lang="{n}"><seg>{t}</seg></tuv>' for n, t in u) for u in units)
    return f"<tmx><header/><body>{''.join(f'<tu>{v}</tu>' for v in variants)}</body></tmx>"
