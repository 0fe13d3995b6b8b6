"""The settings under which a corpus is read as it was by a `run.json` of version 1 or 2.

Those releases left out more than this one does, and recorded that only in their warnings.
"""

import re
from collections.abc import Sequence

# Each lists names that --exclude takes. The paths of the first are from the corpus's folder.
_IN_FOLDER = re.compile(r"In the corpus's folder, but not read: (.*?)\.(?: [A-Z-].*)?")
_OTHERS = [
    re.compile(r"Left out as (?:binary|.*\)): (.*)\."),
    re.compile(r"Columns of .* not measured: (.*)\. See --text-column\."),
    re.compile(r"Sheets of .* not read: (.*)\. --sheet chooses another\."),
]
_KEY_OF_A_LOG = re.compile(r"the key '(.*?)' \(")


def _names(listed: str) -> list[str]:
    first, _, last = listed.rpartition(" and ")
    return [*filter(None, first.split("; " if "; " in first else ", ")), last]


def excluded(warnings: Sequence[str]) -> list[str]:
    """The `exclude` setting that leaves out what these warnings name."""
    names: list[str] = []
    for warning in warnings:
        if found := _IN_FOLDER.fullmatch(warning):
            names += ("/" + re.sub(r"[][*?]", r"\\\g<0>", name) for name in _names(found[1]))
        for found in filter(None, (pattern.fullmatch(warning) for pattern in _OTHERS)):
            names += _names(found[1])
        names += _KEY_OF_A_LOG.findall(warning)
    return names


def unit(
    version: int, stated: str | None, taken: Sequence[str], warnings: Sequence[str]
) -> str | None:
    """The `unit` setting, from what the run said that it read."""
    are_whole = ["(--unit file, not line)" in way for way in taken if way.startswith("Read ")]
    # Where the unread files were too many to name, --unit line reads only the data.
    is_cut = any(re.match(r"In the corpus's folder.* and [\d,]+ more\.", w) for w in warnings)
    was_source = any(warning.startswith("Read without their line breaks") for warning in warnings)
    if version == 1 or was_source or (is_cut and not any(are_whole)):
        return stated or "line"
    return "file" if are_whole and all(are_whole) else stated
