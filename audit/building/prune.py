"""Taking tokens out of a tokenizer, and numbering the rest again."""

from collections.abc import Iterable
from itertools import islice

from audit.adapters import config_ids
from audit.adapters.runtime import CONFIG, TOKENIZER
from audit.bpe.train import pruning
from audit.building import edits
from audit.building.editable import ADDED_TOKENS, Mended, config_in
from audit.building.unseen import uses
from audit.core.errors import AuditError
from audit.core.progress import Progress


def prune(base: Mended, texts: Iterable[str], remove: int, jobs: int, progress: Progress) -> Mended:
    made = base.contents()
    own, config = config_in(made, TOKENIZER), config_in(made, CONFIG)
    others = [c for name, c in made.items() if name not in (TOKENIZER, ADDED_TOKENS)]
    named = set(config_ids.ids_in([*others, *edits.around_the_model(own)]))
    with progress.stage("Counting tokens"):
        counts = uses(base, texts, jobs)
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
