"""The flags of the commands that measure on text which they did not learn from."""

from typing import TYPE_CHECKING, Annotated

from audit.cli import reading
from audit.cli.arguments import option

if TYPE_CHECKING:
    from audit.building.held_out import Text

Corpora = Annotated[
    list[str] | None,
    option("CORPUS", "Measure on this, and set none of the training text aside.", "--held-out"),
]
Split = Annotated[
    str | None, option("NAME", "The split of the held-out corpus.", "--held-out-split")
]


def text(
    paths: list[str] | None,
    corpora: list[str] | None,
    flags: reading.Flags,
    measure_on: list[str] | None,
    measure_split: str | None,
) -> "Text":
    from audit.building.held_out import Text
    from audit.corpora import Reading

    sources = reading.sources(paths, corpora)
    return Text(sources, Reading.model_validate(flags), measure_on or (), measure_split)
