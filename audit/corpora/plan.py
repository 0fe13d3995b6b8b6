"""The reading plan that every command follows: the corpora's files, and how each is read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from audit.core import files
from audit.core.display import choices, listing
from audit.core.errors import AuditError
from audit.corpora.logs import log
from audit.corpora.options import Request
from audit.corpora.parts import Part, parts_of
from audit.corpora.sources.source import Source
from audit.corpora.sources.spec import named, open_source, title_of

Spec = files.PathLike | Mapping[str, Sequence[str]]


class Plan(NamedTuple):
    """Of one corpus."""

    request: Request
    source: Source
    parts: list[Part]
    #: Warnings of what holds no text, or was not asked for.
    left: list[str]


def _renamed(plan: Plan, name: str) -> Plan:
    """All of a corpus as one language. Only a single stream of texts can be a translation."""
    is_single = len(plan.parts) == 1 and len(plan.parts[0].names) == 1
    parts = []
    for part in plan.parts:
        member = part.member._replace(name=name, key="", extra=not is_single)
        parts.append(part._replace(member=member, is_renamed=True))
    source = Source([part.member for part in parts], plan.source.taken)
    return plan._replace(source=source, parts=parts)


def _plan(spec: Spec, request: Request, split: str | None, alone: bool) -> Plan:
    request = request._replace(reading=request.reading.model_copy(update={"split": split}))
    source = open_source(spec, request)
    request = request._replace(title=source.title or request.title)
    return Plan(request, source, *parts_of(source, request, alone))


def _by_split(spec: Spec, request: Request, alone: bool) -> list[Plan]:
    """A plan for each split that is asked for. Where none is, a total takes them all."""
    stated = (request.reading.split or "").split(",")
    asked = list(dict.fromkeys(filter(None, map(str.strip, stated))))
    first = _plan(spec, request, asked[0] if asked else None, alone)
    others = first.source.other_splits
    if not asked and others and not request.for_total:
        split = first.source.provenance["split"]
        unread = f"Only the split {split!r} is read, not {choices(others)}. See --corpus-split."
        return [first._replace(left=[*first.left, unread])]
    plans, seen = [first], {part.origin for part in first.parts if part.member.extra}
    for split in (asked[1:] if asked else others) if "split" in first.source.provenance else ():
        plan = _plan(spec, request, split, alone)
        # What lies beside the splits is read with the first.
        plans.append(plan._replace(parts=[p for p in plan.parts if p.origin not in seen]))
    return plans


def _each_request_once(plans: list[Plan]) -> list[Plan]:
    """A request may be logged in several files. Each NAME=CORPUS has a total of its own."""
    logs = defaultdict(list)
    for part in (part for plan in plans for part in plan.parts):
        if part.layout and part.layout.log:
            logs[part.member.name if part.is_renamed else ""].append(part)
    changed = {}
    for parts in logs.values():
        layouts = log.without_copies([part.layout for part in parts if part.layout])
        for part, layout in zip(parts, layouts, strict=True):
            changed[id(part)] = part._replace(layout=layout)
    return [plan._replace(parts=[changed.get(id(p), p) for p in plan.parts]) for plan in plans]


def plans_for(specs: Sequence[Spec], request: Request) -> list[Plan]:
    """Those of the corpora without a NAME, in their order, and then those of the others."""
    given = [(None, spec) if isinstance(spec, Mapping) else named(spec) for spec in specs]
    is_all_named = all(name for name, _ in given) and not request.among_others
    if is_all_named and (request.reading.languages or request.reading.split):
        raise AuditError(
            "--languages and --corpus-split do not apply to NAME=CORPUS, which is read whole.\n"
            "Leave them out, or leave out the NAME."
        )
    plans = []
    for name, spec in sorted(given, key=lambda pair: pair[0] is not None):
        among_others = request.among_others or len(specs) > 1
        own = request._replace(title=title_of(spec), among_others=among_others)
        if name:  # the flags that choose a part of a corpus are for the others
            whole = {"languages": (), "split": None, "unaligned": True}
            own = own._replace(reading=own.reading.model_copy(update=whole))
        found = _by_split(spec, own, len(specs) == 1)
        plans += [_renamed(plan, name) for plan in found] if name else found
    has_splits = any("split" in plan.source.provenance for plan in plans)
    if request.reading.split and not has_splits and not request.among_others:
        cause = f"{title_of_all(plans)} has no split {request.reading.split!r}"
        raise AuditError(f"{cause}.\nLeave out --corpus-split.")
    return _each_request_once(plans)


def title_of_all(plans: Sequence[Plan]) -> str:
    return listing(list(dict.fromkeys(plan.request.title for plan in plans)))
