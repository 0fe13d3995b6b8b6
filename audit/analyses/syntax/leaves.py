"""The leaves of source code's syntax trees, by tree-sitter. They do not depend on a tokenizer."""

import importlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.core.errors import AuditError
from audit.core.segments import Segments
from audit.core.spans import Integers

#: Each grammar, with the suffixes and the names of a corpus's parts that mean it.
_NAMES = {
    "python": "python py pyi pyw",
    "javascript": "javascript js mjs cjs jsx",
    "java": "java",
    "go": "go golang",
    "cpp": "cpp c++ cc cxx hpp hh hxx h",
    "rust": "rust rs",
}
GRAMMARS = {name: grammar for grammar, names in _NAMES.items() for name in names.split()}
KINDS = ("identifier", "keyword", "operator", "literal", "delimiter", "comment", "other")

_LITERAL = re.compile(
    r".*_literal(_content)?|number|integer|float|true|false|none|null|nil|undefined|iota|ellipsis"
    r"|string_.*|.*_fragment|escape_.*|regex_.*|character|raw_string_.*|system_lib_string"
)
_IN_LITERAL = re.compile(r"(template_)?string|.*string_literal|(char|boolean)_literal|regex|null")
_NAMED_KEYWORDS = re.compile(r"this|super|self|crate|auto|import|mutable_specifier|\w+_type")
_DELIMITERS = {*"()[]{},;:.\\", "${", "[[", "]]", "</", "/>"}
_IN_ANGLES = re.compile(r"type_(arguments|parameters)|template_\w+_list|jsx_\w+")


class Leaves(NamedTuple):
    """Those of the texts that parse, without white space at their ends, in `Spans.source`."""

    is_parsed: NDArray[np.bool_]
    starts: Integers
    ends: Integers
    #: Positions in `KINDS`.
    kinds: Integers


def grammar_of(language: str) -> str | None:
    return GRAMMARS.get(language.lower().removeprefix("."))


def language(grammar: str) -> Any:
    try:
        from tree_sitter import Language

        return Language(importlib.import_module(f"tree_sitter_{grammar}").language())
    except ImportError as error:
        raise AuditError(
            f"the syntax analysis needs {error.name}, which is not installed.\n"
            "Install tokaudit's [code] extra."
        ) from None


@cache
def _kind(type: str, is_named: bool, parent: str) -> int:
    is_bracket = type in _DELIMITERS or (type in "<>" and _IN_ANGLES.fullmatch(parent))
    tests = {
        "comment": "comment" in type or "comment" in parent,
        "identifier": is_named and type.endswith(("identifier", "identifier_pattern", "_name")),
        "literal": (is_named and _LITERAL.fullmatch(type)) or _IN_LITERAL.fullmatch(parent),
        "keyword": _NAMED_KEYWORDS.fullmatch(type) if is_named else re.search("[a-zA-Z]", type),
        "other": is_named,
        "delimiter": is_bracket,
        "operator": True,
    }
    return KINDS.index(next(kind for kind, holds in tests.items() if holds))


def _leaves(tree: Any, source: bytes) -> Iterator[tuple[int, int, int]]:
    cursor, parents = tree.walk(), [""]
    while True:
        node = cursor.node
        if cursor.goto_first_child():
            parents.append(node.type)
            continue
        text = source[(start := node.start_byte) : node.end_byte]
        if bare := text.strip():
            start += len(text) - len(text.lstrip())
            yield start, start + len(bare), _kind(node.type, node.is_named, parents[-1])
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return
            parents.pop()


def of(segments: Segments) -> Leaves:
    """For `Segments.derived`, where the language has a grammar."""
    from tree_sitter import Parser

    parser = Parser(language(str(grammar_of(segments.language))))
    is_parsed, found, done = [], [np.empty((0, 3), np.int64)], 0
    for source in map(str.encode, segments.texts):
        is_parsed.append(not (tree := parser.parse(source)).root_node.has_error)
        if is_parsed[-1]:
            own = np.fromiter(_leaves(tree, source), np.dtype((np.int64, 3)))
            found.append(own + np.array([done, done, 0]))
        done += len(source)
    return Leaves(np.array(is_parsed), *np.concatenate(found).T)
