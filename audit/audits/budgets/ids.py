"""Whether a tokenizer still gives the ids, and has the special tokens, that a model learned."""

from collections.abc import Mapping, Sequence

from audit.audits.budgets.figures import Token
from audit.core.display import in_quotes, listing, plural

Numbering = Mapping[int, Token]

#: How many tokens or languages the detail of a check names.
NAMED = 5


def stable(now: Numbering, then: Numbering) -> tuple[bool, str]:
    """Every id of `then` must stand for the same token. New ids are no change."""
    changed = [id for id in then if id not in now or now[id].meaning != then[id].meaning]
    if not changed:
        new = len(now) - len(then)
        unchanged = f"{plural(len(then), 'id')} unchanged"
        return True, f"{unchanged}, and {new:,} new" if new else unchanged
    places = {token.meaning: id for id, token in now.items()}

    def fate(id: int) -> str:
        token = in_quotes(then[id].content)
        if (place := places.get(then[id].meaning)) is not None:
            return f"{token} moved from {id} to {place}"
        if id in now:
            return f"{id} was {token} and is {in_quotes(now[id].content)}"
        return f"{id} was {token} and is gone"

    fates = listing([fate(id) for id in changed], NAMED)
    return False, f"{len(changed):,} of {plural(len(then), 'id')} changed: {fates}"


def _special_in(numbering: Numbering) -> dict[bytes, int]:
    return {token.content: id for id, token in numbering.items() if token.kind == "special"}


def kept_special(now: Numbering, then: Numbering) -> tuple[bool, str]:
    """Every special token of `then` must still be special, under the same id."""
    if not (wanted := _special_in(then)):
        return True, "the baseline has no special token"
    return _special(now, wanted)


def named_special(now: Numbering, names: Sequence[str]) -> tuple[bool, str]:
    """Each name must be a special token, under any id."""
    return _special(now, dict.fromkeys(name.encode() for name in names))


def _special(now: Numbering, wanted: Mapping[bytes, int | None]) -> tuple[bool, str]:
    special, present = _special_in(now), {token.content for token in now.values()}
    faults = []
    for name, id in wanted.items():
        if name not in special:
            faults.append(f"{in_quotes(name)} is {'not special' if name in present else 'gone'}")
        elif id not in (None, special[name]):
            faults.append(f"{in_quotes(name)} moved from {id} to {special[name]}")
    counted = plural(len(wanted), "special token")
    if not faults:
        return True, f"{counted} kept"
    return False, f"{len(faults):,} of {counted} not kept: {listing(faults, NAMED)}"
