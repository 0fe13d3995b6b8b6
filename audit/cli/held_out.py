"""The flags of the commands that measure on text which they did not learn from."""

from typing import Annotated

from audit.cli.arguments import option

Corpora = Annotated[
    list[str] | None,
    option("CORPUS", "Measure on this, and set none of the training text aside.", "--held-out"),
]
Split = Annotated[
    str | None, option("NAME", "The split of the held-out corpus.", "--held-out-split")
]
