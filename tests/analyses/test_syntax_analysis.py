"""Syntax against the published figures on HumanEval-X, and by hand on small files."""

import json
import sys

import pytest

import audit
from audit.analyses import syntax
from audit.catalog import store
from audit.core.segments import Segments
from tests.support import MBERT, available, shared

SOURCES = {
    "a.py": 'def f(x):\n    return x + 1 if x else "no"  # why\n',
    "a.js": 'function f(x) {\n  return x + 1 || "no"; // why\n}\n',
    "a.java": 'class f {\n  String x = x + 1 + "no"; // why\n}\n',
    "a.go": 'func f() {\n\treturn x + 1, "no" // why\n}\n',
    "a.cpp": 'void f() {\n  return x + 1 + "no"; // why\n}\n',
    "a.rs": 'fn f() {\n    return x + 1 + "no"; // why\n}\n',
}


def run(tokenizers, corpus, names=("syntax",), **settings):
    return audit.run(tokenizers, corpus, names, **{"jobs": 1} | settings)


@pytest.fixture(scope="module")
def bytewise():
    return audit.train("ab", merges=0)


@pytest.fixture(scope="module")
def published():
    specs = available("r50k_base", "cl100k_base")
    return run(specs, shared("data/humaneval-x"), ["fertility", "syntax"])


def test_the_published_tokens_and_leaves(published):
    case = json.loads(shared("cases/humaneval-x.json").read_bytes())["languages"]
    costs = published.tables["fertility"].set_index(["language", "tokenizer"])
    nodes = published.tables["syntax"].set_index(["language", "tokenizer", "kind"])
    for language, own in case.items():
        for spec, tokens in own["tokens"].items():
            assert costs.tokens[language, spec] == tokens
            assert costs.premium[language, spec] == tokens / case["python"]["tokens"][spec]
        for spec, leaves in own.get("leaves", {}).items():
            assert nodes.loc[language, spec, "all"][list(leaves)].to_dict() == leaves
    files = published.tables["syntax_files"].query("tokenizer == 'r50k_base'")
    assert dict(zip(files.language, files.not_parsed, strict=True)) == dict.fromkeys(case, 0) | {
        "cpp": 2
    }


def test_the_kinds_add_up_to_all(published):
    table, counts = published.tables["syntax"], ["nodes", "aligned", "whole"]
    parts, every = (table[(table.kind == "all") == is_all] for is_all in (False, True))
    assert (
        parts.groupby(["tokenizer", "language"])[counts]
        .sum()
        .equals(every.groupby(["tokenizer", "language"])[counts].sum())
    )
    assert parts.query("kind == 'other'").nodes.sum() < 0.001 * every.nodes.sum()


def test_shards_change_nothing(published):
    tables = run(["r50k_base"], shared("data/humaneval-x"), shard_bytes=50_000).tables
    for name, table in tables.items():
        assert table.equals(published.tables[name].query("tokenizer == 'r50k_base'"))


def test_the_catalog_name_reads_imported_files(bytewise, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKAUDIT_CACHE", str(tmp_path))
    assert len(store.import_from(shared("data/humaneval-x"))) == 6
    result = run([bytewise], "humaneval-x", ["fertility"], languages=["Rust"])
    assert result.tables["fertility"].language.tolist() == ["python", "rust"]
    assert result.run["corpus"]["title"] == "HumanEval-X"


@pytest.mark.parametrize("name", SOURCES)
def test_each_grammar_tells_the_kinds_apart(tmp_path, name):
    source = SOURCES[name]
    found = syntax.leaves_of(Segments(name[1:], None, [source], None))
    kinds = {source[a:b]: syntax.KINDS[kind] for a, b, kind in zip(*found[1:], strict=True)}
    assert [kinds[text] for text in ("f", "x", "+", "1", "no", '"', source.split()[0])] == [
        *("identifier", "identifier", "operator", "literal", "literal", "literal", "keyword")
    ]
    assert {"delimiter", "comment"} <= set(kinds.values())


def test_a_file_by_hand(tmp_path):
    (tmp_path / "a.py").write_text("if x:\n    print(strawberry_x)\n")
    result = run(available("cl100k_base"), tmp_path / "a.py")
    # if| x|:\n|   | print|(str|aw|berry|_x|)\n
    rows = result.tables["syntax"].set_index("kind")[["nodes", "aligned", "whole"]]
    assert rows.to_dict("split")["data"] == [[7, 5, 6], [3, 2, 2], [1, 1, 1], [3, 2, 3]]
    assert list(rows.index) == ["all", "identifier", "keyword", "delimiter"]
    (files,) = result.tables["syntax_files"].itertuples()
    assert (files.language, files.indentation_tokens, files.tokens) == (".py", 1, 10)


def test_files_that_do_not_parse_or_have_no_grammar_are_counted(bytewise, tmp_path):
    for name, text in {**SOURCES, "b.py": "def (:", "c.rb": "puts 1", "d.rb": "é"}.items():
        (tmp_path / name).write_text(text, "utf-8")
    result = run([bytewise, *available(MBERT)], tmp_path)
    files = result.tables["syntax_files"].set_index(["tokenizer", "language"])
    assert files.loc["trained", ".py"][["files", "parsed", "not_parsed"]].tolist() == [2, 1, 1]
    assert (files.no_grammar["trained", ".rb"], files.indentation_tokens["trained", ".rs"]) == (
        2,
        4,
    )
    assert result.tables["syntax"].query("tokenizer == 'trained'").aligned_rate.eq(1).all()
    assert files.altered[MBERT, ".rs"] == 1
    spent, altered = result.sections["syntax"].findings[1:]
    assert (MBERT in spent, MBERT in altered) == (False, True)


def test_prose_has_no_syntax(bytewise):
    with pytest.warns(UserWarning, match="No syntax was measured"):
        assert run([bytewise], {"eng": ["a line"]}).tables["syntax"].empty


def test_lines_and_a_missing_extra_are_refused(bytewise, monkeypatch):
    with pytest.raises(audit.AuditError, match="parses whole files"):
        run([bytewise], {"python": ["x"]}, unit="line")
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    with pytest.raises(audit.AuditError, match=r"\[code\] extra"):
        run([bytewise], {"python": ["x"]})
