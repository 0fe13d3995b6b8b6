"""From the arguments of `audit.run`, and the config that they name, to the plan of an audit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from audit.audits import settings
from audit.audits.repeat import Repeat
from audit.audits.settings import IN_MEMORY, Analyses, Settings
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.tokenizer import Tokenizer
from audit.corpora import Reading

#: A SPEC, or a tokenizer that is loaded already.
Audited = PathLike | Tokenizer
Corpora = PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Plan:
    settings: Settings
    analyses: Analyses
    #: By their names in the report.
    tokenizers: Mapping[str, Audited]
    #: Each is a name, a path, or texts by language.
    corpora: list[Any]
    repeat: Repeat | None


def make(
    tokenizers: Iterable[Audited] | Audited | None,
    corpus: Corpora | None,
    config: PathLike | None,
    given: dict[str, Any],
) -> Plan:
    """The `given` settings are laid over the config's. One that is `None` is not given."""
    stored, earlier = ({}, None) if config is None else settings.read_config(config)
    named = {}
    if tokenizers is not None:
        named = _by_name(tokenizers)
        stored = settings.narrowed_to(stored, named)
        given = {"skip_unavailable": False} | given | {"tokenizers": list(named)}
    elif "tokenizers" not in stored:
        stored = {key: settings.default(key) for key in ("tokenizers", "skip_unavailable")} | stored
    if corpus is not None:
        given = given | {"corpus": _as_setting(corpus)}
    origin = "settings" if config is None else str(config)
    chosen, analyses = settings.parse(settings.laid_over(stored, given), origin)
    for name, options in given.items():
        if isinstance(options, Mapping) and options and name not in analyses:
            raise AuditError(
                f"{next(iter(options))} is an option of the {name} analysis, which is not chosen.\n"
                f"Add {name} to the analyses."
            )
    if chosen.corpus == IN_MEMORY and corpus is None:
        raise AuditError(f"{config} ran on texts given in Python.\nGive the corpus again.")

    repeat = None
    if earlier:
        now, then = chosen.model_dump(mode="json"), Reading().model_dump(mode="json") | stored
        is_named_anew = any(now[key] != then.get(key) for key in ("corpus", *Reading.model_fields))
        repeat = Repeat(earlier, is_named_anew)
    audited = {name: named.get(name, name) for name in chosen.tokenizers}
    corpora = _listed(chosen.corpus if corpus is None else corpus)
    return Plan(chosen, analyses, audited, corpora, repeat)


def _listed(corpus: Corpora) -> list[Any]:
    return list(corpus) if isinstance(corpus, list | tuple) else [corpus]


def _as_setting(corpus: Corpora) -> str | list[str]:
    each = _listed(corpus)
    if not each or not all(isinstance(spec, str | os.PathLike) for spec in each):
        return IN_MEMORY
    specs = list(map(os.fspath, each))
    return specs if len(specs) > 1 else specs[0]


def _by_name(tokenizers: Iterable[Audited] | Audited) -> dict[str, Audited]:
    """Each SPEC once. Loaded tokenizers that share a name are numbered."""
    if isinstance(tokenizers, str) or not isinstance(tokenizers, Iterable):
        tokenizers = [tokenizers]
    named: dict[str, Audited] = {}
    for item in tokenizers:
        if isinstance(item, Tokenizer):
            names = [item.name, *(f"{item.name}-{n}" for n in range(2, len(named) + 2))]
            named[next(name for name in names if name not in named)] = item
        elif isinstance(item, str | os.PathLike):
            named[os.fspath(item)] = item
        else:
            raise AuditError(f"a tokenizer is a name, a path or a loaded one, not {item!r}.")
    return named
