"""From parts to a corpus: aligned where they can be, with the rest beside them."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.core.segments import Account, Corpus, Shard
from audit.corpora import account
from audit.corpora.alignment import by_line, shards
from audit.corpora.file import COMPRESSED, File, is_blank
from audit.corpora.parts import Part, chosen, described, no_text, surveyed
from audit.corpora.plan import Plan
from audit.corpora.selection import Selection, select
from audit.corpora.sources.source import Source

_NO_IDS = "The table has no id column to say which texts translate each other (see --id-column)"


class Arranged(NamedTuple):
    corpus: Corpus
    selection: Selection


def _with_extras_apart(parts: Sequence[Part]) -> list[Part]:
    """What lies beside translations gets one name, which is none of theirs.

    Rows that hold each language cannot be aligned with any other kind of file.
    """
    main = [part for part in parts if not part.member.extra]
    if not main or any(part.layout and part.layout.log for part in main):
        return list(parts)
    main = [part for part in main if part.layout and part.layout.wide] or main
    aligned, taken = set(map(id, main)), {name for part in main for name in part.names}
    found = []
    for part in parts:
        if id(part) not in aligned:
            name = part.member.name + " (other)" if part.member.name in taken else part.member.name
            member = part.member._replace(name=name, extra=True)
            part = part._replace(member=member, is_renamed=True)
        found.append(part)
    return found


def _why_unaligned(source: Source, main: Sequence[Part]) -> str:
    if any(part.layout and "role" in map(str.lower, part.layout.language) for part in main):
        return "The messages of a chat are not translations"
    has_ids = all(part.layout and part.layout.id for part in main)
    return source.unaligned or _NO_IDS * (any(part.is_labelled for part in main) and not has_ids)


def _size(part: Part) -> int | None:
    if isinstance(content := part.member.content, File) and content.stamp:
        return None if content.name.endswith((*COMPRESSED, ".parquet")) else content.stamp[0]
    return sum(map(shards.size_of, content)) if isinstance(content, list) else None


def _alignment(
    main: Sequence[Part], selection: Selection, source: Source, is_joint: bool
) -> by_line.Alignment | None:
    """Lines are aligned if there is a reference. Records may also be numbered without one."""
    layouts = [part.layout for part in main if part.layout]
    if selection.reference and not layouts:
        return by_line.by_line(main, selection, selection.reference)
    if source.unaligned or any(layout.log for layout in layouts):
        return None
    is_numbered = selection.reference or any(layout.id or layout.document for layout in layouts)
    if is_numbered and (is_joint or any(layout.wide for layout in layouts)):
        return by_line.by_record(main, selection)
    return None


def _are_paired(parts: Sequence[Part]) -> bool:
    """Whether the user has said which texts go together, by more than the numbers of lines."""
    return all(
        isinstance(part.plain, list) or (part.layout and (part.layout.wide or part.layout.id))
        for part in parts
    )


def arranged(plan: Plan) -> Arranged:
    request, source, parts, left = plan
    reading = request.reading
    if not reading.unaligned:
        parts = _with_extras_apart(parts)
    main = [part for part in parts if not part.member.extra]
    if all(is_blank(found[1]) for part in parts for found in part.found()):
        raise no_text(request.title, *left)
    why_not = "" if reading.unaligned else _why_unaligned(source, main)
    can_align = bool(main) and not reading.unaligned and not why_not
    parts, names = surveyed(parts, can_align or request.among_others or bool(reading.languages))
    selection = source.selected or select(names, request, can_align, described([source], parts))
    parts = chosen(parts, selection.names)
    main = [part for part in parts if not part.member.extra]
    extras = {name for part in parts if part.member.extra for name in part.names}
    extras -= {name for part in main for name in part.names}
    reference, doubted = selection.reference, []
    if reference in extras:
        raise AuditError(f"{reference!r} translates nothing here.\nChoose another --reference.")
    ours = selection._replace(names=[name for name in selection.names if name not in extras])
    found = _alignment(main, ours, source, can_align and len(names) > 1)
    if reference and not found and len(names) > 1:
        why_not, reference = "No id occurs in two languages", None
        selection = select(names, request, False, selection.languages)
    if found and reference and not (source.is_parallel or reading.aligned):
        checked = by_line.without_unrelated(found, reference, _are_paired(main))
        doubted, found = sorted(checked.extras - found.extras), checked
        if doubted and len(found.tracks) == 1:
            found, reference = None, None
    extras = (extras | found.extras) & set(selection.names) if found else set()
    rest = chosen(parts, extras) if found else parts
    # Names that the first records do not show are wanted too, unless some were asked for.
    wanted = extras if found else set(selection.names) if reading.languages else None
    listed = source.documents
    if found and listed and len(listed) < (length := found.tracks[str(reference)].length):
        raise AuditError(
            f"{source.listing} names the documents of {len(listed):,} lines, but the corpus has "
            f"{length:,}.\nGet a fresh copy, or remove that file to resample single segments."
        )

    def all_shards(shard_bytes: int) -> Iterator[Shard]:
        if found:
            blocks = (lambda: listed) if listed else found.blocks or count
            alone = [({name: track}, name) for name, track in found.tracks.items() if track.length]
            for tracks, base in [(found.tracks, reference)] if reference else alone:
                yield from shards.aligned(tracks, base, blocks, shard_bytes)
        yield from shards.unaligned(rest, wanted, listed, shard_bytes)

    notes = [f"{why_not}, so there are no premiums."] * bool(why_not)
    if doubted:
        notes.append(
            f"No premium for {choices(doubted)}: the lengths, numbers and names in the texts show "
            f"that they do not translate {selection.reference}. If they do, pass --aligned."
        )
    taken, extras = [*source.taken, *notes], extras if reference else set()
    if reference and set(selection.names) - extras - {reference}:
        taken.append(f"Aligned with {reference} as translations.")
    taken += [f"Not aligned, so without a premium: {choices(sorted(extras))}."] * bool(extras)
    sizes = [*map(_size, rest), *(track.size for track in (found.tracks.values() if found else ()))]
    has_documents = found.blocks if found else any(p.layout and p.layout.document for p in parts)
    corpus = Corpus(
        request.title,
        all_shards,
        selection.describe,
        reference,
        frozenset(extras),
        None if None in sizes else sum(filter(None, sizes)),
        "document" if has_documents or listed else "segment",
        source.citation,
        (*source.notes, *notes),
        source.provenance,
        account.told(parts, selection, request, Account(tuple(taken), tuple(left))),
    )
    return Arranged(corpus, selection)
