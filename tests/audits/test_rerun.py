"""A second audit reuses the counts, and nothing that has changed since."""

import json
import shutil

import audit
from tests.support import DATA

MODEL = DATA / "model-v1.json"
TEXT = {"eng": ["one two", "three"], "pol": ["jeden dwa", "trzy"]}


def test_a_changed_price_recounts_nothing():
    first, second = (
        audit.run(MODEL, TEXT, ["fertility"], jobs=1, fertility={"price": price})
        for price in (1, 2)
    )
    assert second.run["shards"] == {"computed": 0, "reused": 1}
    assert second.findings != first.findings


def test_an_edited_file_of_groups_is_read_again(tmp_path):
    def groups(name):
        (tmp_path / "groups.csv").write_text(f"language,group\neng,{name}\npol,{name}\n")
        options = {"fertility": {"groups": str(tmp_path / "groups.csv")}, "jobs": 1}
        return set(
            audit.run(MODEL, TEXT, ["fertility"], **options).tables["fertility_groups"].group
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
