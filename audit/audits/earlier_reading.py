"""The settings under which a corpus is read as it was by a `run.json` of version 1 or 2.

Those releases left out more than this one does, and recorded that only in their warnings.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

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


def _left_out(warning: str) -> Iterator[str]:
    if found := _IN_FOLDER.fullmatch(warning):
        yield from ("/" + re.sub(r"[][*?]", r"\\\g<0>", name) for name in _names(found[1]))
    for found in filter(None, (pattern.fullmatch(warning) for pattern in _OTHERS)):
        yield from _names(found[1])
    yield from _KEY_OF_A_LOG.findall(warning)


def restated(run: Mapping[str, Any]) -> dict[str, Any]:
    """The run's settings, with those that were then implied."""
    settings, read = dict(run["settings"]), run["corpus"].get("read")
    read = read if isinstance(read, dict) else {}
    taken, left = (list(map(str, read.get(key) or ())) for key in ("taken", "left"))
    settings["aligned"] = bool(run["corpus"].get("reference"))
    settings["exclude"] = [name for warning in left for name in _left_out(warning)]
    ways = [sentence for sentence in taken if sentence.startswith("Read ")]
    has_whole_files = any("(--unit file, not line)" in way for way in ways)
    # Where the unread files were too many to name, --unit line reads only the data.
    is_cut = any(re.match(r"In the corpus's folder.* and [\d,]+ more\.", w) for w in left)
    was_source = any(warning.startswith("Read without their line breaks") for warning in left)
    if run["version"] == 1 or was_source or (is_cut and not has_whole_files):
        settings["unit"] = settings.get("unit") or "line"
    elif ways and all("(--unit file, not line)" in way for way in ways):
        settings["unit"] = "file"
    return settings
