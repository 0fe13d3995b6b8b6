"""What a mended tokenizer costs beside the old one, and what else its maker should know."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from audit.building import scripts
from audit.building.editable import Mended
from audit.building.extend import Extension, Protected
from audit.building.sizes import MOST_SEEN_ONCE
from audit.building.unseen import NEAR_FLOOR, Cost, HeldOut, uses
from audit.core.display import listing, plural
from audit.core.tally import ratio

_UNCHECKED = "There was too little text to keep some back for a check."


class Summary(NamedTuple):
    before: Mended
    after: Mended
    held_out: HeldOut
    measured_on: str
    #: Whether the costs are those of a trial, made without the documents that were set aside.
    is_trial: bool
    #: The held-out languages that the training text has.
    trained: Sequence[str]
    old_costs: Mapping[str, Cost]
    new_costs: Mapping[str, Cost]
    #: The tokens that are left if each piece of the split is one.
    floors: Mapping[str, Cost] = {}
    notes: Sequence[str] = ()


def of_extension(
    found: Summary,
    final: Extension,
    training: Iterable[str],
    protected: Protected,
    protect: Sequence[str],
    jobs: int,
) -> Summary:
    """`found` was measured on a trial or on `final`, which is the result."""
    measured, longer, first = found.after, final.at(len(final.new)), final.base.vocab_size
    floors = {} if longer.bpe.fallback else found.held_out.floors(longer)
    found = found._replace(after=longer, floors=floors)
    idle = int((uses(longer, training, jobs)[first:] == 0).sum())
    unmet = int((uses(measured, found.held_out.texts(), jobs)[first:] == 0).sum())
    whose = "the trial's" if found.is_trial else "the"
    notes = [*_of_the_split(found, final), *_of_protection(final, protected, protect)]
    notes.append(
        f"{idle:,} of the new tokens are never emitted on the training text"
        f"{', where they only build longer ones' * bool(idle)}."
    )
    if found.held_out.parts:
        added = measured.vocab_size - first
        notes[-1] += f" On the held-out text, {unmet:,} of {whose} {added:,} are never emitted."
    if (once := sum(new.count == 1 for new in final.new)) > MOST_SEEN_ONCE * len(final.new):
        notes.append(
            f"{once:,} new tokens come from a pair that was seen once, so they memorise the text. "
            "Give more text, or add fewer."
        )
    return found._replace(notes=notes)


def _of_the_split(found: Summary, final: Extension) -> Iterator[str]:
    if final.mended_scripts:
        yield f"The split now keeps {listing(final.mended_scripts)} words whole, marks and all."
    near = []
    for name in filter(found.floors.__contains__, found.trained):
        floor, cost = found.floors[name], found.new_costs[name]
        if cost.tokens <= NEAR_FLOOR * floor.tokens:
            least = f"a premium of {ratio(floor.aligned, cost.reference):.2f}"
            least = least if cost.reference else f"{floor.tokens:,} tokens"
            near.append(f"{found.held_out.languages[name].name} ({least})")
    if near:
        yield f"The split itself is the floor for {listing(near)}: more tokens cannot go below it."
    written = scripts.Characters(t for name in found.trained for t in found.held_out.texts(name))
    protected = final.novelty.protected_scripts if final.novelty else ()
    if cut := [s for s in scripts.cut_at_marks(found.after, written) if s not in protected]:
        yield (
            f"The split cuts {listing(cut)} words at each mark, which sets a high floor. "
            "--mend-split keeps them whole."
        )


def _of_protection(final: Extension, protected: Protected, names: Sequence[str]) -> Iterator[str]:
    if not final.novelty:
        return
    scripts, letters = final.novelty.scripts, final.novelty.letters
    held = [*scripts, *[f"one of the letters {listing(letters, 12)}"] * bool(letters)]
    checked = f"Of {plural(len(protected.unseen), 'text')} that the training did not see, " + (
        f"{final.changed:,} changed, and are now protected too."
        if final.changed
        else "none changed."
    )
    yield (
        f"Protected: {listing(names)}. {checked if protected.unseen else _UNCHECKED} "
        f"Every new token holds {' or '.join(held)}."
    )


def of_pruning(found: Summary, shorter: Mended) -> Summary:
    moved = sum(old != [new] for new, old in shorter.embedding_map.items())
    notes = [f"{plural(moved, 'token')} got another id, and the configs have the new ids."]
    notes.append("Only the languages of this text were counted. Others may cost much more now.")
    return found._replace(after=shorter, notes=notes)
