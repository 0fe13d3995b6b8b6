"""Learning the new tokens of `extend`, while the protected languages keep theirs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from audit.adapters.runtime import CONFIG, KEEPS_THE_FILE, TOKENIZER
from audit.bpe.encode.vocabulary import UnsupportedError
from audit.bpe.train import continued
from audit.bpe.train.additions import Addition
from audit.building import edits, protection, scripts
from audit.building.editable import Files, Mended, config_in
from audit.building.protection import Protected
from audit.building.scripts import Characters, Novelty
from audit.building.texts import Texts, plain
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.progress import Progress


@dataclass(frozen=True, eq=False)
class Extension:
    #: With the mended split, if there is one.
    base: Mended
    additions: Sequence[Addition]
    mended_scripts: Sequence[str] = ()
    novelty: Novelty | None = None
    #: How many of the unseen protected texts changed, before they were protected as well.
    changed: int = 0

    @property
    def new(self) -> list[Addition]:
        return [addition for addition in self.additions if addition.id >= self.base.vocab_size]

    def at(self, add: int) -> Mended:
        """The tokenizer with the first `add` new tokens."""
        base = self.base
        last = self.additions.index(self.new[add - 1]) + 1 if add else 0
        taken = self.additions[:last]
        origins: dict[int, list[int]] = {}
        for token, id, pair, _ in taken:
            if id >= base.vocab_size and pair:
                origins[id] = [old for part in pair for old in origins.get(part, [part])]
            elif id >= base.vocab_size:
                origins[id] = base.bpe.encode_piece(token.decode())

        def make() -> Files:
            made = base.contents()
            edits.append(config_in(made, TOKENIZER), taken)
            return made

        longer = continued.extended(base.bpe, taken)
        return Mended(f"{base.name}+{add}", make, base.model_config, longer, origins)

    def in_full(self, add: int) -> Mended:
        """The same, but too few new tokens are an error."""
        if len(self.new) < add:
            which = " that leave the protected languages alone" if self.novelty else ""
            raise AuditError(
                f"the text is enough for {plural(len(self.new), 'new token')}{which}, not for "
                f"{add:,}.\nGive more text, or add fewer."
            )
        return self.at(add)


def learn(
    base: Mended,
    read: Callable[[], Texts],
    add: int,
    protected: Protected,
    mend_split: bool,
    jobs: int,
    progress: Progress,
) -> Extension:
    """Up to `add` new tokens. `read` is called twice if there is a split to mend or protection."""

    def texts() -> Iterable[str]:
        return plain(read(), base.vocabulary.special, without=protected.names)

    novelty, start, mended = None, base, list[str]()
    if mend_split or protected.texts:
        written = Characters(texts())
        if protected.names and not written.counts:
            raise AuditError(
                f"all of the text is in {listing(sorted(protected.names))}, which is protected.\n"
                "Give text in the languages that need tokens."
            )
        if protected.texts and written.counts:
            novelty = _novelty(written, Characters(protected.seen), progress)
        if mend_split and written.counts:
            start, mended = _with_mended_split(base, written, novelty, progress)
    if mended and (changed := protection.changed(base, start, protected.texts, jobs)):
        raise AuditError(
            f"mending the split for {listing(mended)} would change "
            f"{plural(len(changed), 'protected text')}, such as {changed[0][:60]!r}.\n"
            "Remove the texts that quote that script, or do not mend the split."
        )
    pieces = continued.count_pieces(start.bpe, texts(), jobs, progress)

    def protecting(kept: Sequence[str], changed: int = 0) -> Extension:
        additions = continued.learn(
            start.bpe,
            pieces,
            add,
            protected=continued.count_pieces(start.bpe, kept, jobs) if kept else None,
            allowed=novelty.test() if novelty else None,
            jobs=jobs,
            progress=progress,
        )
        return Extension(start, additions, mended, novelty, changed)

    found = protecting(protected.seen)
    if not protected.texts:
        return found
    if changed := protection.changed(base, found.at(len(found.new)), protected.unseen, jobs):
        found = protecting(protected.texts, len(changed))
        progress.warn(
            f"{len(changed):,} of {plural(len(protected.unseen), 'protected text')} that the "
            "training had not seen changed, so it was repeated with those protected too.\n"
            "About that share of new text may change. Protect more text."
        )
    if changed := protection.changed(base, found.at(len(found.new)), protected.texts, jobs):
        raise AuditError(
            f"the new tokens would change the protected text {changed[0][:60]!r}.\n"
            "Add fewer, or leave that text out."
        )
    return found


def _novelty(training: Characters, protected: Characters, progress: Progress) -> Novelty:
    novelty = Novelty(training, protected)
    if not novelty.scripts and not novelty.letters:
        raise AuditError(
            "the training text has no script or letter that the protected text lacks, so any new "
            "token could change the protected languages.\nLeave out the protection."
        )
    if novelty.quoted:
        progress.warn(
            f"The protected text quotes some {listing(novelty.quoted)}, which keeps its tokens "
            "too.\nThat can block merges which the new languages need. Remove those texts to gain "
            "more."
        )
    return novelty


def _with_mended_split(
    base: Mended, written: Characters, novelty: Novelty | None, progress: Progress
) -> tuple[Mended, list[str]]:
    cut = scripts.cut_at_marks(base, written)
    names = [name for name in cut if not novelty or name not in novelty.protected_scripts]
    if not names:
        why = "cuts no script of this text at its marks"
        if cut:
            why = f"cuts only {listing(list(cut))} at its marks, which is protected"
        progress.warn(f"The split of {base.name} stays as it is: it {why}.")
        return base, []
    made = base.contents()
    if not base.model_config:  # its model may be one whose class would drop the new split
        config_in(made, CONFIG).update(KEEPS_THE_FILE)
    try:
        edits.split_first_by(config_in(made, TOKENIZER), scripts.alternative(names, base))
        mended = Mended(base.name, lambda: made, base.model_config)
        if any(len(mended.pieces(cut[name])) > 1 for name in names):
            raise UnsupportedError("an earlier step cuts at the marks")
    except UnsupportedError as error:
        raise AuditError(
            f"the split of {base.name} cannot be mended: {error.reason}.\nExtend it as it is."
        ) from None
    return mended, names
