"""Several corpora as one. Files that are given one by one may translate each other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.core.segments import BLOCKS, Account, Corpus, Segments, Shard
from audit.corpora import languages
from audit.corpora.alignment.corpus import Arranged, arranged
from audit.corpora.alignment.tracks import UnalignedError
from audit.corpora.options import Request
from audit.corpora.plan import Plan
from audit.corpora.planning import merged, title_of_all


def _is_lone(plan: Plan) -> bool:
    """Whether it is one file, of what may be one language."""
    if len(plan.parts) != 1 or plan.selection or plan.parts[0].is_labelled:
        return False
    [part] = plan.parts
    is_source = part.is_whole and not languages.describe(part.name).code
    return len(part.names) == 1 and not part.is_extra and not is_source


def _side_by_side(plan: Plan) -> Arranged:
    """Lone files, as if they stood in a folder. Nothing says that they must be translations."""
    parts, seen = [], Counter[str]()
    for part in plan.parts:
        # The second file of a language goes with the second of each other.
        parts.append(part._replace(key="+" * seen[part.names[0]]))
        seen[part.names[0]] += 1
    plan = plan._replace(parts=parts)
    if len({(part.layout is None, part.is_whole) for part in parts}) > 1:
        plan = plan._replace(why_unaligned="The files are of different kinds")
    try:
        return arranged(plan)
    except UnalignedError:
        return arranged(plan._replace(why_unaligned="The files do not match"))


def _renumbered(shard: Shard, start: int, keeps_reference: bool) -> Shard:
    """The shard with `start` added to its segments' numbers."""

    def moved(segments: Segments, reference: Segments | None = None) -> Segments:
        numbers, blocks = segments.numbers + start, (segments.blocks + start) % BLOCKS
        return replace(segments, numbers=numbers, blocks=blocks, reference=reference)

    old = next((part.reference for part in shard.parts if part.reference), None)
    if not old or not keeps_reference:
        return shard._replace(parts=[moved(part) for part in shard.parts])
    new = moved(old)
    return shard._replace(parts=[new if part is old else moved(part, new) for part in shard.parts])


def _end_to_end(each: Sequence[Arranged], request: Request) -> Corpus:
    """The reference is that of the corpus with the most languages."""
    corpora = [corpus for corpus, _ in each]
    by_size = sorted(each, key=lambda own: -len(own.selection.names))
    reference = next((corpus.reference for corpus, _ in by_size if corpus.reference), None)
    aligned, extras = set[str](), set[str]()
    for corpus, selection in each if reference else ():
        apart = corpus.extras if corpus.reference == reference else set(selection.names)
        aligned |= set(selection.names) - apart
        extras |= apart
    if mixed := sorted(aligned & extras):
        raise AuditError(
            f"some of the text in {choices(mixed)} translates {reference}, and some does not.\n"
            "Name the other text, as in -c more=PATH, or pass --unaligned for no premiums."
        )
    taken = [sentence for corpus in corpora for sentence in corpus.account.taken]
    if extras:
        taken.append(f"Not aligned with {reference}, so no premium: {choices(sorted(extras))}.")
        request.progress.tell(taken[-1])

    def shards(shard_bytes: int) -> Iterator[Shard]:
        end = 0
        for corpus in corpora:
            start = end
            for shard in corpus.shards(shard_bytes):
                shard = _renumbered(shard, start, corpus.reference == reference)
                yield shard
                end = max([end, *(int(p.numbers[-1]) + 1 for p in shard.parts if p.texts)])

    known = {name: own.describe(name) for _, own in each[::-1] for name in own.names}
    sizes, left = [corpus.size for corpus in corpora], [w for c in corpora for w in c.account.left]
    firsts = {name: text for c in corpora[::-1] for name, text in c.account.first_segments.items()}
    provenance = {
        key: ", ".join(dict.fromkeys(c.provenance[key] for c in corpora if key in c.provenance))
        for corpus in corpora
        for key in corpus.provenance
    }
    return Corpus(
        request.title,
        shards,
        lambda name: known.get(name) or languages.describe(name),
        reference,
        frozenset(extras),
        size=None if None in sizes else sum(filter(None, sizes)),
        unit="document" if any(corpus.unit == "document" for corpus in corpora) else "segment",
        citation="; ".join(dict.fromkeys(corpus.citation for corpus in corpora if corpus.citation)),
        notes=tuple(dict.fromkeys(note for corpus in corpora for note in corpus.notes)),
        provenance=provenance,
        account=Account(tuple(taken), tuple(left), firsts, max(c.account.unit for c in corpora)),
    )


def joined(plans: Sequence[Plan], request: Request) -> Corpus:
    """One corpus of all that these plans read."""
    reading, title = request.reading, title_of_all(plans)
    if len(plans) == 1:
        return arranged(plans[0]).corpus
    lenient = request._replace(title=title, among_others=True, needs_reference=False)
    each = [
        arranged(plan._replace(request=plan.request._replace(needs_reference=False)))
        for plan in plans
        if not _is_lone(plan)
    ]
    if lone := [plan for plan in plans if _is_lone(plan)]:
        each.append(_side_by_side(merged(lone, lenient)))
    known = {name: own for _, selection in each for name, own in selection.languages.items()}
    for query in (*reading.languages, reading.reference):
        if query and not request.among_others:
            languages.find(query, known, title)
    return _end_to_end(each, lenient) if len(each) > 1 else each[0].corpus
