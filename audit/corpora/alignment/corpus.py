"""From a plan to a corpus: aligned where its parts can be, with the rest beside them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.core.segments import Corpus, Shard
from audit.corpora.account import summarize_reading
from audit.corpora.alignment import shards
from audit.corpora.alignment.tracks import Alignment, by_line, by_record, size_of
from audit.corpora.alignment.translations import look_like_translations
from audit.corpora.file import COMPRESSED, File, is_blank
from audit.corpora.languages import Selection, select
from audit.corpora.plan import Part, Plan, holding


class Arranged(NamedTuple):
    corpus: Corpus
    selection: Selection


def _with_extras_apart(plan: Plan) -> Plan:
    """What lies beside translations gets one name, which is none of theirs."""
    main, parts = plan.main_parts, []
    if not main or any(part.log for part in main):
        return plan
    # Rows that hold each language cannot be aligned with any other kind of file.
    main = [part for part in main if part.layout and part.layout.is_wide] or main
    aligned, taken = set(map(id, main)), {name for part in main for name in part.names}
    for part in plan.parts:
        if id(part) not in aligned:
            name = f"{part.name} (other)" if part.name in taken else part.name
            part = part._replace(name=name, is_extra=True, is_renamed=True)
        parts.append(part)
    return plan._replace(parts=parts)


def _why_unaligned(plan: Plan) -> str:
    main = plan.main_parts
    if any(part.layout and "role" in map(str.lower, part.layout.language) for part in main):
        return "The messages of a chat are not translations"
    has_ids = all(part.layout and part.layout.id for part in main)
    if plan.why_unaligned or has_ids or not any(part.is_labelled for part in main):
        return plan.why_unaligned
    return "The table has no id column to say which texts translate each other (see --id-column)"


def _alignment(plan: Plan, selection: Selection, can_align: bool) -> Alignment:
    """Lines are aligned if there is a reference. Records may also be numbered without one."""
    main, reference = plan.main_parts, selection.reference
    extras = {name for part in plan.parts if part.is_extra for name in part.names}
    extras -= {name for part in main for name in part.names}
    if reference in extras:
        raise AuditError(f"{reference!r} translates nothing here.\nChoose another --reference.")
    selection = selection._replace(names=[name for name in selection.names if name not in extras])
    layouts = [part.layout for part in main if part.layout]
    is_numbered = reference or any(layout.id or layout.document for layout in layouts)
    is_joint = (can_align and len(selection.languages) > 1) or any(x.is_wide for x in layouts)
    if reference and not layouts:
        found = by_line(main, selection, reference)
    elif is_numbered and is_joint and not plan.why_unaligned and not any(p.log for p in main):
        found = by_record(main, selection)
    else:
        return Alignment()
    if not plan.documents or not found.tracks:
        return found._replace(extras=extras | found.extras)
    if len(plan.documents) < (length := found.tracks[str(reference)].length):
        raise AuditError(
            f"{plan.documents_file} names the documents of {len(plan.documents):,} lines, but the "
            f"corpus has {length:,}.\nGet a fresh copy, or remove that file to resample segments."
        )
    return Alignment(found.tracks, extras | found.extras, lambda: plan.documents)


def _unrelated(found: Alignment, reference: str, parts: Sequence[Part]) -> list[str]:
    """Equal numbers of lines are no proof, so the texts themselves must look like translations."""
    # Lists, rows and ids are the user's own word for which texts go together.
    are_paired = all(
        isinstance(part.content, list) or (part.layout and (part.layout.is_wide or part.layout.id))
        for part in parts
    )
    base = found.tracks[reference]
    verdicts = {
        name: look_like_translations(zip(base.texts(), track.texts(), strict=False), are_paired)
        for name, track in found.tracks.items()
        if name != reference
    }
    # One evident translation shows that the corpus is meant to be parallel.
    unsure = [name for name, verdict in verdicts.items() if verdict is None]
    if unsure and not any(verdicts.values()):
        raise AuditError(
            f"the texts are too few to tell whether those of {choices(unsure)} translate those of "
            f"{reference}.\nPass --aligned if they do, or --unaligned for no premiums."
        )
    return sorted(name for name, verdict in verdicts.items() if verdict is False)


def _size(part: Part) -> int | None:
    if isinstance(content := part.content, File) and content.stamp:
        return None if content.name.endswith((*COMPRESSED, ".parquet")) else content.stamp[0]
    return sum(map(size_of, content)) if isinstance(content, list) else None


def _corpus(
    plan: Plan, selection: Selection, found: Alignment, reference: str | None, notes: list[str]
) -> Corpus:
    wanted: set[str] | None
    if found.tracks:
        wanted = set(selection.names) & found.extras
        rest, extras = holding(plan.parts, wanted), wanted if reference else set()
        has_documents = bool(found.blocks)
    else:
        # Names that the first records do not show are wanted too, unless some were asked for.
        wanted = set(selection.names) if plan.request.reading.languages else None
        rest, extras = list(plan.parts), set()
        has_documents = any(part.layout and part.layout.document for part in rest)

    def all_shards(shard_bytes: int) -> Iterator[Shard]:
        yield from shards.aligned(found, reference, shard_bytes)
        yield from shards.unaligned(rest, wanted, plan.documents, shard_bytes)

    taken = [*plan.taken, *notes]
    if reference and set(selection.names) - extras - {reference}:
        taken.append(f"Aligned with {reference} as translations.")
    if extras:
        taken.append(f"Not aligned, so without a premium: {choices(sorted(extras))}.")
    sizes = [*map(_size, rest), *(track.size for track in found.tracks.values())]
    return Corpus(
        plan.request.title,
        all_shards,
        selection.describe,
        reference,
        frozenset(extras),
        size=None if None in sizes else sum(filter(None, sizes)),
        unit="document" if has_documents or plan.documents else "segment",
        citation=plan.citation,
        notes=(*plan.notes, *notes),
        provenance=plan.provenance,
        account=summarize_reading(plan._replace(taken=tuple(taken)), selection),
    )


def arranged(plan: Plan) -> Arranged:
    request, reading, why_not = plan.request, plan.request.reading, ""
    if not reading.unaligned:
        plan = _with_extras_apart(plan)
        why_not = _why_unaligned(plan)
    if all(is_blank(entry.text) for part in plan.parts for entry in part.entries()):
        raise plan.no_text()
    can_align = bool(plan.main_parts) and not reading.unaligned and not why_not
    in_full = can_align or request.among_others or bool(reading.languages)
    plan, selection = plan.selected(can_align, in_full)
    found = _alignment(plan, selection, can_align)
    if selection.reference and not found.tracks and len(selection.languages) > 1:
        why_not = "No id occurs in two languages"
        selection = select(selection.languages, request, False, selection.languages)
    reference = selection.reference
    notes = [f"{why_not}, so there are no premiums."] if why_not else []
    is_trusted = plan.is_parallel or reading.aligned or not found.tracks
    if reference and not is_trusted and (names := _unrelated(found, reference, plan.main_parts)):
        notes.append(
            f"No premium for {choices(names)}: the lengths, numbers and names in the texts show "
            f"that they do not translate {reference}. If they do, pass --aligned."
        )
        tracks = {name: track for name, track in found.tracks.items() if name not in names}
        found = found._replace(tracks=tracks, extras={*found.extras, *names})
        if len(tracks) == 1:
            found, reference = Alignment(), None
    return Arranged(_corpus(plan, selection, found, reference, notes), selection)
