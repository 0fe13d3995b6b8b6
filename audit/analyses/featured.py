"""Which of many languages a report opens on."""

from audit.analyses.base import Study

_MOST_SPOKEN_SHARE = 2 / 3


def featured(study: Study, most: int) -> list[str]:
    """The reference language, the most widely spoken ones, and then one for each further script."""
    described = study.languages

    def order(name: str) -> tuple[bool, int, int, str]:
        # A kind of file, such as `.py`, has no speakers, so the largest comes first.
        size = study.sizes[name].bytes if name.startswith(".") else 0
        return name != study.corpus.reference, -described[name].speakers, -size, name

    names = sorted((name for name in described if study.sizes[name].segments), key=order)
    if len(names) <= most:
        return names
    # One translation stands for its language.
    distinct = {described[name].code or name: name for name in reversed(names)}
    candidates = [name for name in names if name in distinct.values()]
    chosen = candidates[: int(most * _MOST_SPOKEN_SHARE)]
    for name in candidates:
        if all(described[name].script != described[other].script for other in chosen):
            chosen.append(name)
    return list(dict.fromkeys([*chosen, *candidates]))[:most]


def labels(study: Study) -> dict[str, str]:
    """A name for people for each language, told apart where two would read the same."""
    names = [language.name for language in study.languages.values()]
    return {
        key: language.name if names.count(language.name) == 1 else f"{language.name} ({key})"
        for key, language in study.languages.items()
    }
