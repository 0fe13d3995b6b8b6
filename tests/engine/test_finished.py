"""A finished analysis and its charts come from the cache only if nothing has changed."""

import json
import shutil

import pandas as pd
import pytest

import audit
from audit.analyses import ANALYSES
from tests.engine.runs import texts
from tests.support import DATA

pytestmark = pytest.mark.usefixtures("cache")
TEXT = {"eng": ["one two", "three"], "pol": ["jeden dwa", "trzy"]}


def reused(result):
    return result.run["shards"]["analyses_reused"]


def test_a_second_run_has_the_same_tables_words_and_warnings(specs, corpus):
    analyses = [name for name in ANALYSES if name != "morphology"]
    options = {"sample_bytes": 20_000, "ties": {"merges": 50, "curve_merges": 100}, "jobs": 1}
    first, second = (audit.run(specs, corpus, analyses, **options) for _ in range(2))
    assert (reused(first), reused(second)) == ([], analyses)
    assert list(second.tables) == list(first.tables)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(second.tables[name], table, check_exact=True, obj=name)
    assert (second.findings, second.warnings) == (first.findings, first.warnings)


@pytest.mark.parametrize(
    "change",
    [
        {"corpus": TEXT | {"pol": ["jeden dwa", "cztery"]}},
        {"corpus": {"eng": TEXT["eng"], "ces": TEXT["pol"]}},
        {"tokenizers": ["mistral-v1"]},
        {"reference": "pol"},
        {"fertility": {"price": 2}},
    ],
    ids=str,
)
def test_a_change_is_finished_anew(specs, change):
    settings = {"tokenizers": specs, "corpus": TEXT, "analyses": ["fertility"], "jobs": 1}
    first, second = audit.run(**settings), audit.run(**settings | change)
    assert reused(second) == []
    assert texts(second) != texts(first)


def test_an_edited_file_of_groups_is_read_again(specs, tmp_path):
    def groups(name):
        (tmp_path / "groups.csv").write_text(f"language,group\neng,{name}\npol,{name}\n")
        options = {"fertility": {"groups": str(tmp_path / "groups.csv")}, "jobs": 1}
        return set(
            audit.run(specs, TEXT, ["fertility"], **options).tables["fertility_groups"].group
        )

    assert "old" in groups("old") - groups("new")


def test_an_edited_model_folder_is_linted_again(tmp_path):
    (folder := tmp_path / "model").mkdir()
    shutil.copy(DATA / "broken" / "sound.json", folder / "tokenizer.json")

    def findings(end):
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": end}))
        return audit.run([folder], TEXT, ["lint"], jobs=1).tables["lint"].to_csv().replace(",", "")

    assert "99999" not in findings(0)
    assert "99999" in findings(99_999)
