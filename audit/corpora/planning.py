"""Making the plans: each spec's files are opened, and it is settled once how each is read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

from audit.core import files
from audit.core.display import choices, listing
from audit.core.errors import AuditError
from audit.corpora import columns, prose
from audit.corpora.file import COMPRESSED, START_BYTES, File, split_name
from audit.corpora.formats import detect, json
from audit.corpora.logs.log import count_copies_once
from audit.corpora.options import Request
from audit.corpora.plan import Part, Plan, merged
from audit.corpora.sources.spec import Spec, find_files, named, title_of
from audit.corpora.table import Layout, Table, columns_in

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def _unless_binary(file: File, is_extra: bool, encoding: str | None, is_alone: bool) -> File | None:
    """A compressed file among others is binary, unless its name says that it is text."""
    suffix = split_name(file.name)[1]
    unpack = not is_extra or suffix in detect.TEXT
    if not unpack and file.name.lower().endswith(COMPRESSED):
        return None
    start = file.head(START_BYTES, unpack)
    has_zero = b"\0" in start and not start.startswith(files.BYTE_ORDER_MARKS)
    if has_zero and not (is_alone and encoding) and suffix not in detect.ALWAYS_TEXT:
        return None
    head = start if len(start) < START_BYTES else file.head(unpack=unpack)
    file = file.with_encoding(head, encoding, is_alone)
    if _CONTROL_BYTE.search(start) and "\ufffd" in start.decode(file.encoding, "replace")[:-1]:
        return None
    return file


def _as_table(part: Part, table: Table, plan: Plan) -> Part:
    part = part._replace(name=table.name or part.name, origin=table.origin)
    if table.is_extra:
        return part._replace(is_extra=True, layout=Layout(table, {table.name: "text"}))
    options = (part.name, plan.request.reading, plan.is_named_by_language)
    layout = columns.layout_of(table, *options)
    if layout.is_wide and table.format == json.FORMAT:  # a language may come after the sample
        layout = columns.layout_of(table._replace(columns=columns_in(table.records(()))), *options)
    return part._replace(layout=layout)


def _opened(part: Part, plan: Plan, is_alone: bool) -> list[Part]:
    """A workbook gives a part for each sheet, and a binary file none."""
    content, request, reading = part.content, plan.request, plan.request.reading
    if isinstance(content, list):
        return [part._replace(origin=repr(part.name))]
    if isinstance(content, Table):
        return [part if part.layout else _as_table(part, content, plan)]
    part = part._replace(origin=content.name)
    is_notebook = split_name(content.name)[1] == ".ipynb" and not reading.read_as
    if part.is_whole or (plan.is_plain and part.is_extra) or is_notebook:
        if not (file := _unless_binary(content, part.is_extra, reading.encoding, is_alone)):
            return []
        if is_notebook and reading.unit != "file":
            return [part._replace(is_whole=False, layout=json.notebook(file, part.name))]
        return [part._replace(content=file)]
    stated = request.with_reading(read_as="text").reading if plan.is_plain else reading
    read = detect.read(content, stated, partial(columns.is_header, reading), is_alone)
    if isinstance(read, File):
        is_whole = request.for_total and not reading.unit and not plan.is_parallel
        return [part._replace(content=read, is_whole=is_whole)]
    if not any(table.columns for table in read):
        advice = "Check that this is the corpus you meant."
        raise columns.NoTextError(f"{content.name} holds no text.\n{advice}")
    return [_as_table(part, table, plan) for table in read]


def _is_wordless(part: Part, request: Request) -> bool:
    """Whether a file beside the texts holds ids or numbers."""
    if part.layout or not isinstance(part.content, File) or part.name in request.reading.languages:
        return False
    suffix = split_name(part.origin)[1]
    is_source = part.name == suffix and suffix in detect.CODE
    is_counted = suffix in detect.TEXT or (part.is_extra and suffix != ".ids")
    if is_source or (request.for_total and is_counted):
        return False
    head = [piece[:200] for piece in islice(part.content.pieces(), 100) if piece.strip()]
    if part.is_extra:
        return bool(head) and not any(prose.is_text([line]) for line in head)
    return not prose.is_text(head)


def _plan(spec: Spec, request: Request, is_alone: bool) -> Plan:
    """Of one split, with its parts opened, and warnings of the files that hold no text."""
    plan, parts, left = find_files(spec, request), list[Part](), defaultdict(list)
    for part in plan.parts:
        name = getattr(part.content, "name", part.name)
        try:
            opened = _opened(part, plan, is_alone and len(plan.parts) == 1)
        except columns.NoTextError:
            if not part.is_extra:
                raise
            left["tables without text"].append(name)
            continue
        except AuditError:
            if not part.is_extra or part.is_whole or split_name(name)[1] != ".json":
                raise
            # Beside other text, JSON that holds no records is a source file.
            opened = _opened(part._replace(name=".json", is_whole=True), plan, False)
        parts += opened
        if not opened:
            left["binary"].append(name)
    if len(parts) > 1 and not plan.is_plain:
        wordless = [part.origin for part in parts if _is_wordless(part, request)]
        if 0 < len(wordless) < len(parts):
            left["numbers or ids (to measure one, name it in --languages)"] = wordless
            parts = [part for part in parts if part.origin not in wordless]
    warnings = (f"Left out as {why}: {listing(names, 6)}." for why, names in left.items())
    return plan._replace(parts=parts, left=(*plan.left, *warnings))


def _plans_by_split(spec: Spec, request: Request, is_alone: bool) -> list[Plan]:
    """A plan for each split that is asked for. Where none is, a total takes them all."""
    stated = (request.reading.split or "").split(",")
    asked = list(dict.fromkeys(filter(None, map(str.strip, stated))))
    first = _plan(spec, request.with_reading(split=asked[0] if asked else None), is_alone)
    if not (split := first.provenance.get("split")):
        return [first]
    if not asked and first.other_splits and not request.for_total:
        others = choices(first.other_splits)
        warning = f"Only the split {split!r} is read, not {others}. See --corpus-split."
        return [first._replace(left=(*first.left, warning))]
    # What lies beside the splits is read with the first.
    plans, seen = [first], {part.origin for part in first.parts if part.is_extra}
    for split in asked[1:] if asked else first.other_splits:
        plan = _plan(spec, request.with_reading(split=split), is_alone)
        plans.append(plan._replace(parts=[p for p in plan.parts if p.origin not in seen]))
    return plans


def _renamed(plan: Plan, name: str) -> Plan:
    """All of a corpus as one language. Only a single stream of texts can be a translation."""
    is_extra = len(plan.parts) != 1 or len(plan.parts[0].names) != 1
    parts = [p._replace(name=name, key="", is_extra=is_extra, is_renamed=True) for p in plan.parts]
    return Plan(plan.request, parts, plan.taken, plan.left)


def plans_for(specs: Sequence[Spec], request: Request) -> list[Plan]:
    """Those of the corpora without a NAME, in their order, and then those of the others."""
    given = [(None, spec) if isinstance(spec, Mapping) else named(spec) for spec in specs]
    is_all_named = all(name for name, _ in given) and not request.among_others
    if is_all_named and (request.reading.languages or request.reading.split):
        raise AuditError(
            "--languages and --corpus-split do not apply to NAME=CORPUS, which is read whole.\n"
            "Leave them out, or leave out the NAME."
        )
    plans, is_alone = [], len(specs) == 1
    for name, spec in sorted(given, key=lambda pair: pair[0] is not None):
        among_others = request.among_others or not is_alone
        own = request._replace(title=title_of(spec), among_others=among_others)
        if name:  # the flags that choose a part of a corpus are for the others
            own = own.with_reading(languages=(), split=None, unaligned=True)
            plans += [_renamed(plan, name) for plan in _plans_by_split(spec, own, is_alone)]
        else:
            plans += _plans_by_split(spec, own, is_alone)
    has_splits = any("split" in plan.provenance for plan in plans)
    if request.reading.split and not has_splits and not request.among_others:
        cause = f"{merged(plans, request).request.title} has no split {request.reading.split!r}"
        raise AuditError(f"{cause}.\nLeave out --corpus-split.")
    # A request may be logged in several files. Each NAME=CORPUS has a total of its own.
    logs = defaultdict(list)
    for part in (part for plan in plans for part in plan.parts):
        if part.log:
            logs[part.name if part.is_renamed else ""].append(part.log)
    for same_total in logs.values():
        count_copies_once(same_total)
    return plans
