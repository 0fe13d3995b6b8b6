"""What in a vocabulary explains a language's cost, and whether it can be mended."""

from typing import Self

from audit import adapters
from audit.analyses.fertility.loss import decoder_of
from audit.core.errors import AuditError
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer
from audit.corpora.languages import script_name
from audit.vocabulary import comparison
from audit.vocabulary.table import Table

_UNTIDY = "Two  spaces,\n\ta ﬁne cafe\u0301 .\n"


class Traits(Tally):
    #: How many tokens each script has.
    scripts: dict[str, int]
    is_extensible: bool
    #: Whether its split is known to part letters from their marks.
    cuts_marks: bool
    #: Whether it changes spacing, case or Unicode forms, which a tidy corpus may not show.
    normalizes: bool

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        scripts = comparison.by_script(Table(tokenizer))
        pattern = tokenizer.pattern or ""
        cuts_marks = r"\p{L}" in pattern and r"\p{M}" not in pattern
        is_changed = decoder_of(tokenizer).decode(tokenizer.encode(_UNTIDY)) != _UNTIDY
        return cls(scripts, _is_bpe(tokenizer), cuts_marks, is_changed)

    def tokens_in(self, script: str) -> int | None:
        """`script` is an ISO 15924 code."""
        return self.scripts.get(script_name(script))


def _is_bpe(tokenizer: Tokenizer) -> bool:
    if tokenizer.source.format in ("tiktoken", "tekken"):
        return True
    try:
        bpe = adapters.own_engine(tokenizer).bpe
    except AuditError:
        return False
    return bpe.unseen_from is None or bpe.fallback is not None
