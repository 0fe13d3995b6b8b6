"""Vocabularies: what each is made of, how far they overlap, and how the corpus uses them."""

from audit.analyses.base import Analysis, Results, Study, table_of
from audit.core.segments import Batch
from audit.core.tally import Sums, total
from audit.core.tokenizer import Tokenizer
from audit.vocabulary import makeup, overlap
from audit.vocabulary.table import Columns, Table
from audit.vocabulary.usage import SHARES, usage

_SIZES = ("merge_tokens", "corpus_tokens")


class Vocabularies(Analysis[Sums, Columns]):
    """Vocabularies compared on the bytes of their ordinary tokens."""

    def collect(self, batch: Batch) -> Sums:
        return batch.id_counts

    def probe(self, tokenizer: Tokenizer) -> Columns:
        return Table(tokenizer).columns("tokens", "roles", "classes", "merges")

    def finish(self, study: Study[Sums, Columns]) -> Results:
        tables = {name: Table(study.tokenizers[name], own) for name, own in study.probes.items()}
        rows = [
            {"tokenizer": name} | usage(table, total(study.tallies[name].values()))
            for name, table in tables.items()
        ]
        merge_usage = table_of(rows, ["tokenizer", *SHARES, *_SIZES, "reason"], whole=_SIZES)
        frames = {"overlap": overlap.pairs(tables), "merge_usage": merge_usage}
        return Results(makeup.frames(tables) | frames)
