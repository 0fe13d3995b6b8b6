"""Which texts translate each other: by line, by file name, by row or by id."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count, repeat
from typing import NamedTuple

from audit.core.display import choices, plural
from audit.core.errors import AuditError
from audit.core.segments import FEWEST_BLOCKS
from audit.corpora.alignment.by_record import OR_UNALIGNED, Spool, UnalignedError
from audit.corpora.alignment.shards import Blocks, Track, size_of
from audit.corpora.alignment.translations import look_like_translations
from audit.corpora.file import is_blank
from audit.corpora.parts import Part
from audit.corpora.selection import Selection


class Alignment(NamedTuple):
    tracks: Mapping[str, Track]
    #: The names that are no language, and turned out not to match the others.
    extras: set[str]
    #: Each segment's document, where that is known.
    blocks: Blocks | None


def _common_length(tracks: Mapping[str, Track], reference: str, unit: str) -> int:
    """How many segments there are. Empty ones at the end count only where all tracks have them."""
    base = tracks.get(reference) or next(iter(tracks.values()))
    longest = max([base, *tracks.values()], key=lambda track: track.length)
    for track in (base, *tracks.values()):
        if track.length < longest.length and track.padded_length not in longest[1:3]:
            odd = longest if track is base else track
            other = base if odd.length != base.length else longest
            raise UnalignedError(
                f"{odd.origin} has {plural(odd.length, unit)} and {other.origin} has "
                f"{other.length:,}, so they cannot be aligned.\nFix it, {OR_UNALIGNED}"
                + " Empty last lines do not count."
                * (unit == "line")
            )
    return longest.length


def _track(part: Part) -> Track:
    length = size = number = 0
    for number, text in enumerate(part.texts(), 1):
        length = length if is_blank(text) and not part.member.whole else number
        size += size_of(text)
    # A file's empty last line may be a missing translation or just an editor's habit, so it cannot
    # be allowed to make up for a line that is missing further up.
    padded = number if isinstance(part.member.content, list) else length
    return Track(part.origin, length, padded, size, part.texts, part.member.whole)


def _joined(files: Mapping[str, Track], lengths: Mapping[str, int]) -> Track:
    def texts() -> Iterable[str]:
        own = (files[k].first(n) if k in files else repeat("", n) for k, n in lengths.items())
        return chain.from_iterable(own)

    first, size = next(iter(files.values())), sum(track.size for track in files.values())
    length = sum(lengths.values()) * any(track.length for track in files.values())
    return first._replace(length=length, size=size, texts=texts)


def by_line(parts: Sequence[Part], selection: Selection, reference: str) -> Alignment:
    """A language's files are joined in the order of their keys, with gaps for those it lacks."""
    files: dict[str, dict[str, Track]] = defaultdict(dict)
    for part in parts:
        files[part.member.name][part.member.key] = _track(part)
    extras = set()
    if selection.describe(reference).code and (base := files[reference].get("")):
        others = {n: files[n].get("", base) for n in files if not selection.describe(n).code}
        extras = {name for name, own in others.items() if own[1] != base[1] and own[2] != base[2]}
    files = {name: own for name, own in files.items() if name not in extras}
    unit = "text" if isinstance(parts[0].member.content, list) else "line"
    keys = sorted({key for own in files.values() for key in own})
    peers = {key: {name: own[key] for name, own in files.items() if key in own} for key in keys}
    lengths = {key: _common_length(peers[key], reference, unit) for key in keys}
    tracks = {name: _joined(own, lengths) for name, own in files.items()}
    blocks = lambda: chain.from_iterable(map(repeat, count(), lengths.values()))  # noqa: E731
    # Fewer files are the parts of a corpus, not its documents.
    return Alignment(tracks, extras, blocks if len(keys) >= FEWEST_BLOCKS else None)


def by_record(parts: Sequence[Part], selection: Selection) -> Alignment | None:
    """`None` if the ids turn out to align nothing. Without a reference, they only number."""
    spool, reference = Spool(parts, selection, set()), selection.reference
    if len(spool.counts) > 1 and spool.ids == spool.counts.total():
        return None
    apart = spool.apart_from(reference) if reference and not spool.is_wide else ()
    spool.extras |= {name for name in apart if not selection.describe(name).code}
    if spool.extras & set(spool.counts):  # their ids must leave no gaps in the other languages
        spool = Spool(parts, selection, spool.extras)
    tracks = {name: spool.track(name) for name in selection.names if name not in spool.extras}
    for key, rows in spool.rows.items() if reference else ():
        if not spool.is_wide:
            _common_length(tracks, str(reference), "row")
        if key and not (spool.by_id or spool.is_wide) and len(set(rows.values())) > 1:
            raise UnalignedError(f"the tables {key!r} differ in length.\nFix them, {OR_UNALIGNED}")
    has_documents = any(part.layout and part.layout.document for part in parts)
    return Alignment(tracks, spool.extras, spool.blocks if has_documents else None)


def without_unrelated(found: Alignment, reference: str, are_paired: bool) -> Alignment:
    """Equal numbers of lines are no proof, so the texts themselves must bear it out."""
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
    unrelated = {name for name, verdict in verdicts.items() if verdict is False}
    tracks = {name: track for name, track in found.tracks.items() if name not in unrelated}
    return Alignment(tracks, found.extras | unrelated, found.blocks)
