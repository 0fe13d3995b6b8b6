"""The syntax analysis: what it counts on a shard, and its tables."""

import re
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from audit.analyses import statistics
from audit.analyses.base import Analysis, Results, Seed, Study
from audit.analyses.syntax import leaves
from audit.analyses.syntax.leaves import KINDS, Leaves
from audit.analyses.tables import Row, table_of
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import FEWEST_BLOCKS, Batch, Segments, utf8
from audit.core.spans import BLANKS, Integers, Spans, Spelling, offsets
from audit.core.tally import Sums, Tally, ratio
from audit.corpora import Reading

_INDENT = re.compile(rb"(?m)^[ \t]+(?=\S)")
_NODES = """tokenizer language language_name kind aligned_rate aligned_low aligned_high
    whole_rate tokens_per_node nodes aligned whole reason"""
_FILES = """tokenizer language language_name grammar indentation_share indentation_tokens tokens
    files parsed not_parsed no_grammar altered reason"""


class Counts(Tally):
    files: int
    parsed: int
    #: The files whose text the tokenizer changes, as by dropping their indentation.
    altered: int
    tokens: int
    indentation_tokens: int
    #: By bootstrap block and kind, the sums of `_by_node`.
    nodes: Sums


def _indents(segments: Segments) -> Integers:
    """The start and end of each line's indentation, in `Spans.source`."""
    sources = segments.derived(utf8)
    spans = (
        (done + match.start(), done + match.end())
        for source, done in zip(sources, offsets(list(map(len, sources))).tolist(), strict=False)
        for match in _INDENT.finditer(source)
    )
    return np.array(list(spans), np.int64).reshape(-1, 2).T


def _indentation_tokens(batch: Batch) -> int:
    """The tokens of white space alone that hold some of a line's indentation."""
    (starts, ends), ranges = batch.segments.derived(_indents), batch.spans.ranges
    is_blank = np.diff(Spelling(batch.tokenizer, batch.tokens, blanks=False).cuts) == 0
    overlaps = np.searchsorted(starts, ranges.ends) > np.searchsorted(ends, ranges.starts, "right")
    return int((is_blank & overlaps & (ranges.starts < ranges.ends)).sum())


def _by_node(spans: Spans, found: Leaves) -> Integers:
    """For each leaf: 1, whether it is aligned, whether it is whole, and the tokens it overlaps."""
    ranges, is_blank = spans.ranges, np.isin(np.frombuffer(spans.source, np.uint8), list(BLANKS))
    # Two places have the same number if only white space lies between them.
    place = offsets(~is_blank)
    is_cut = np.zeros(place[-1] + 1, np.bool_)
    is_cut[place[ranges.starts]] = is_cut[place[ranges.ends]] = is_cut[place[spans.bounds]] = True
    first = np.searchsorted(ranges.ends, found.starts, "right")
    last = np.maximum(np.searchsorted(ranges.starts, found.ends), first)
    placed = offsets(ranges.is_placed)
    is_aligned = is_cut[place[found.starts]] & is_cut[place[found.ends]]
    is_whole = (last - first == 1) & (placed[last] > placed[first])
    return np.column_stack([np.ones_like(first), is_aligned, is_whole, last - first])


class Syntax(Analysis[Counts]):
    """Whether the cuts respect the syntax of code. It needs the `[code]` extra."""

    finishing_options = ("seed",)

    #: The seed of the bootstrap.
    seed: Seed = 0

    def prepared(self, reading: Reading, progress: Progress) -> Self:
        if reading.unit == "line":
            raise AuditError("the syntax analysis parses whole files.\nLeave out --unit line.")
        for grammar in set(leaves.GRAMMARS.values()):
            leaves.language(grammar)
        return self

    def collect(self, batch: Batch) -> Counts:
        segments, spans, parsed, nodes = batch.segments, batch.spans, 0, Sums.count([])
        if leaves.grammar_of(segments.language):
            found = segments.derived(leaves.of)
            blocks = segments.blocks[np.searchsorted(spans.bounds, found.starts, "right") - 1]
            parsed = int(found.is_parsed.sum())
            nodes = Sums.of(blocks * len(KINDS) + found.kinds, _by_node(spans, found))
        altered, indentation = int((~spans.is_verbatim).sum()), _indentation_tokens(batch)
        return Counts(len(batch.tokens), parsed, altered, len(batch.tokens.ids), indentation, nodes)

    def finish(self, study: Study[Counts]) -> Results:
        kinds, files = list[Row](), list[Row]()
        for name, tallies in study.tallies.items():
            for language, counts in tallies.items():
                about = study.row(name, language)
                kinds += [about | row for row in _kinds(counts.nodes, self.seed)]
                files.append(about | _files(counts, leaves.grammar_of(language)))
        if not kinds:
            study.progress.warn(why_nothing(study.tallies))
        return Results({"syntax": table_of(kinds, _NODES), "syntax_files": table_of(files, _FILES)})


def why_nothing(tallies: Mapping[str, Mapping[str, Counts]]) -> str:
    if any(leaves.grammar_of(language) for own in tallies.values() for language in own):
        return "No syntax was measured: every file with a grammar has a syntax error, or is blank."
    return (
        "No syntax was measured: the corpus has no Python, JavaScript, Java, Go, C++ or Rust. "
        "Give -c a source folder, or humaneval-x."
    )


def _kinds(nodes: Sums, seed: int) -> Iterator[Row]:
    blocks, kinds = np.divmod(nodes.keys, len(KINDS))
    chosen = {"all": kinds >= 0} | {kind: kinds == at for at, kind in enumerate(KINDS)}
    for kind, is_own in chosen.items():
        if is_own.any():
            by_block = Sums.of(blocks[is_own], nodes.values[is_own]).values
            count, aligned, whole, tokens = by_block.sum(axis=0).tolist()
            sums = statistics.resampled_sums(by_block[:, :2], seed)
            rate = statistics.estimate(sums[:, 1] / sums[:, 0], by_block[:, 0])
            few = f"no interval: it needs {FEWEST_BLOCKS} files with such nodes"
            yield rate.columns("aligned", least=0, most=1) | {
                "kind": kind,
                "aligned_rate": rate.value,
                "whole_rate": whole / count,
                "tokens_per_node": tokens / count,
                "nodes": count,
                "aligned": aligned,
                "whole": whole,
                "reason": few if np.isnan(rate.high) else "",
            }


def _files(counts: Counts, grammar: str | None) -> Row:
    return vars(counts) | {
        "grammar": grammar,
        "not_parsed": counts.files - counts.parsed if grammar else 0,
        "no_grammar": 0 if grammar else counts.files,
        "indentation_share": ratio(counts.indentation_tokens, counts.tokens),
        "reason": "" if grammar else "no grammar for this kind of file",
    }
