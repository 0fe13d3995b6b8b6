"""Taking tokens out of a tokenizer: `audit.prune` and `tokaudit prune`, which call `_pruned`."""

from itertools import islice
from pathlib import Path

from audit.adapters import config_ids
from audit.adapters.runtime import CONFIG, TOKENIZER
from audit.bpe.train import pruning
from audit.building import edits, held_out, mending, waste
from audit.building.editable import ADDED_TOKENS, Mended, config_in
from audit.building.mending import Summary
from audit.building.texts import Given, Texts, from_python, plain
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.limits import job_count
from audit.core.progress import QUIET, Progress
from audit.core.tokenizer import Tokenizer


def prune(
    spec: PathLike | Tokenizer, texts: Given, *, remove: int, jobs: int | None = None
) -> Mended:
    """A BPE tokenizer without the `remove` leaves that `texts` use least. The ids close up.

    Single bytes and characters, special and added tokens, and the ids that a config names all stay.
    `save(folder)` writes the result for transformers, with `embedding_map.csv`.
    """
    mending.check_number("remove", remove)
    base = mending.open_base(spec)
    return _pruned(base, from_python(texts, "texts").items(), remove, job_count(jobs), QUIET)


def prune_to_folder(
    spec: str,
    pattern: str | None,
    given: held_out.Corpora,
    remove: int,
    output: Path,
    jobs: int,
    progress: Progress,
) -> Summary:
    """With no held-out corpus, a trial is measured, and the folder is made from all of the text."""
    mending.check_number("--remove", remove)
    base = mending.open_base(spec, pattern)
    mending.check_output(output, spec, base)
    divided = held_out.divide(given, progress)
    trial = _pruned(base, divided.training(), remove, jobs, progress)
    shorter = trial if given.held_out else _pruned(base, given.texts(), remove, jobs, progress)
    with progress.stage("Measuring on the held-out text"):
        old, new = (divided.held_out.costs(own, jobs) for own in (base, trial))
    mending.save(shorter, output, progress)
    note = "Only the languages of this text were counted. Others may cost much more now."
    return Summary(base, shorter, divided.held_out, not given.held_out, old, new, notes=[note])


def _pruned(base: Mended, texts: Texts, remove: int, jobs: int, progress: Progress) -> Mended:
    made = base.contents()
    own, config = config_in(made, TOKENIZER), config_in(made, CONFIG)
    others = [made[name] for name in made if name not in (TOKENIZER, ADDED_TOKENS)]
    named = set(config_ids.ids_in([*others, *edits.around_the_model(own)]))
    with progress.stage("Counting tokens"):
        counts = waste.uses({"": base}, plain(texts, base.vocabulary.special), jobs)[""]
    if not counts.any():
        raise AuditError(
            "there is no text to count tokens in.\nGive the text that should stay cheap."
        )
    with progress.stage("Removing leaves"):
        gone = set(islice(pruning.removals(base.bpe, counts.tolist(), named), remove))
    if len(gone) < remove:
        raise AuditError(
            f"{base.name} has {len(gone):,} tokens that can be removed, not {remove:,}. The others "
            "are base symbols, special or added tokens, or parts of those.\nRemove fewer."
        )
    kept = (id for id, t in enumerate(base.vocabulary.tokens) if t is not None and id not in gone)
    new_ids = {old: new for new, old in enumerate(kept)}
    edits.remove(own, new_ids)
    config_ids.renumber(others, new_ids)
    vocab, added = own["model"]["vocab"], config_in(made, ADDED_TOKENS)
    added.update({text: vocab.get(text, id) for text, id in added.items()})
    if listed := config.get("added_tokens_decoder"):
        config["added_tokens_decoder"] = {
            str(vocab.get(token["content"], id)): token for id, token in listed.items()
        }
    origins = {new: [old] for old, new in new_ids.items()}
    return Mended(f"{base.name}-{remove}", lambda: made, base.model_config, None, origins)
