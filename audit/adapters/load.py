"""Loading tokenizers by SPEC."""

from collections.abc import Sequence

from audit.adapters import spec as specs
from audit.adapters.formats import build
from audit.core.files import PathLike
from audit.core.tokenizer import Tokenizer


def load(spec: PathLike, *, engine: str = "official", pattern: str | None = None) -> Tokenizer:
    """Load a tokenizer by catalog name, OpenAI model name, hub id or path.

    `engine="own"` encodes the same vocabulary with our encoder. `pattern` states the split of a
    rank file, which holds none: a name such as `cl100k`, or a regular expression.
    """
    return load_each([spec], engine, pattern)[0]


def load_each(
    named: Sequence[PathLike], engine: str = "official", pattern: str | None = None
) -> list[Tokenizer]:
    """Load tokenizers that share one `--pattern`."""
    loaded = []
    for spec in named:
        loaded.append(build(specs.resolve(spec, pattern, alone=len(named) == 1), engine))
        loaded[-1].encode("")  # a damaged file is reported here, not at first use
    return loaded
