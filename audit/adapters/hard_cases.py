"""Short texts on which tokenizers are known to go wrong."""

from pathlib import Path

from audit.core import files


def listed() -> list[str]:
    groups = files.read_toml(Path(__file__).with_name("hard_cases.toml"))
    return [text for texts in groups.values() for text in texts]
