"""From parts to a corpus: aligned where they can be, with the rest beside them."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.core.segments import Account, Corpus, Shard
from audit.corpora import account
from audit.corpora.arrange import alignment, shards
from audit.corpora.arrange.tables import OR_UNALIGNED, UnalignedError
from audit.corpora.file import COMPRESSED, File, is_blank
from audit.corpora.parts import Part, chosen, described, no_text, surveyed
from audit.corpora.plan import Plan
from audit.corpora.selection import Selection, select
from audit.corpora.sources.source import Source

_NO_IDS = "The table has no id column to say which texts translate each other (see --id-column)"


class Arranged(NamedTuple):
    corpus: Corpus
    selection: Selection


def _check_alike(parts: Sequence[Part]) -> None:
    wide = [part for part in parts if part.layout and part.layout.wide]
    if wide and (other := next((part for part in parts if part not in wide), None)):
        raise UnalignedError(
            f"{wide[0].origin} has a column for each language and {other.origin} has not, so they "
            f"cannot be aligned.\nGive one, {OR_UNALIGNED}"
        )


def _kept_apart(part: Part) -> Part:
    has_names = part.is_labelled or list(part.names) != [part.member.name]
    return part._replace(is_renamed=True) if part.member.extra and has_names else part


def _why_unaligned(source: Source, main: Sequence[Part]) -> str:
    if any(part.layout and "role" in map(str.lower, part.layout.language) for part in main):
        return "The messages of a chat are not translations"
    has_ids = all(part.layout and part.layout.id for part in main)
    return source.unaligned or _NO_IDS * (any(part.is_labelled for part in main) and not has_ids)


def _size(part: Part) -> int | None:
    if isinstance(content := part.member.content, File) and content.stamp:
        return None if content.name.endswith((*COMPRESSED, ".parquet")) else content.stamp[0]
    return sum(map(shards.size_of, content)) if isinstance(content, list) else None


def arranged(plan: Plan) -> Arranged:
    request, source, parts, left = plan
    reading, main = request.reading, [part for part in parts if not part.member.extra]
    if all(is_blank(found[1]) for part in parts for found in part.found()):
        raise no_text(request.title, *left)
    why_not = "" if reading.unaligned else _why_unaligned(source, main)
    can_align = bool(main) and not reading.unaligned and not why_not
    if not reading.unaligned and not source.unaligned:
        _check_alike(main)
    if can_align:  # a table beside the translations must not add to their languages
        parts = list(map(_kept_apart, parts))
    parts, names = surveyed(parts, can_align or request.among_others or bool(reading.languages))
    selection = source.selected or select(names, request, can_align, described([source], parts))
    parts = chosen(parts, selection.names)
    main = [part for part in parts if not part.member.extra]
    extras = {part.member.name for part in parts} - {part.member.name for part in main}
    reference, found = selection.reference, None
    if reference in extras:
        raise AuditError(f"{reference!r} translates nothing here.\nChoose another --reference.")
    layouts = [part.layout for part in main if part.layout]
    is_joint = any(layout.wide for layout in layouts) or (can_align and len(names) > 1)
    is_joint &= not source.unaligned
    if reference and not layouts:
        found = alignment.by_line(main, selection, reference)
    elif is_joint and (reference or any(layout.id or layout.document for layout in layouts)):
        ours = selection._replace(names=[name for name in selection.names if name not in extras])
        if not (found := alignment.by_record(main, ours)):
            why_not, reference = "No id occurs in two languages", None
            selection = select(names, request, False, selection.languages)
    doubted = []
    if found and reference and not (source.is_parallel or reading.aligned):
        are_paired = all(
            isinstance(part.plain, list) or (part.layout and (part.layout.wide or part.layout.id))
            for part in main
        )
        checked = alignment.without_unrelated(found, reference, are_paired)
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
