"""Files from earlier releases still open, and give the same figures.

Commit ffc16b5 wrote `data/released/`, and 41c4fef wrote `data/released-2/`: all that is in them but
the corpora and the TOML files.
"""

import json

import pandas as pd
import pytest

import audit
from audit.report import csvs
from tests.support import DATA, tokaudit

RELEASED, SECOND = DATA / "released", DATA / "released-2"
REMOVED_COLUMNS = ["price", "effective_context"]


def assert_same_figures(now, then):
    now, then = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (now, then))
    then = then.drop(columns=REMOVED_COLUMNS, errors="ignore")
    pd.testing.assert_frame_equal(now[then.columns], then)


@pytest.mark.parametrize("engine", ["official", "own"])
@pytest.mark.parametrize("name", ["model.json", "ranks.tiktoken", "tokenizer.json"])
def test_the_first_releases_tokenizers_give_the_same_ids(name, engine):
    loaded = audit.load(RELEASED / name, engine=engine)
    ids = loaded.encode("Boats łowi 1250<|end|>", allowed_special="all")
    assert ids == [66, 111, 262, 115, 32, 259, 111, 119, 105, 264, 281, 296]
    assert loaded.vocab_size == 297


@pytest.mark.parametrize("config", ["config.toml", "baseline/run.json"])
def test_its_config_and_its_run_give_the_same_tables(tmp_path, config):
    done = tokaudit("audit", "--config", config, "--jobs", 1, "-o", tmp_path, cwd=RELEASED)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    for name in ("fertility.csv", "digits.csv", "glitch.csv"):
        assert_same_figures(tmp_path / name, RELEASED / "baseline" / name)


def test_its_budget_holds_against_its_baseline():
    done = tokaudit("check", "--jobs", 1, cwd=RELEASED)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "7 checks held."), done.stderr


def test_a_run_of_the_second_release_repeats_with_its_own_split(tmp_path):
    done = tokaudit("audit", "--config", "baseline", "--jobs", 1, "-o", tmp_path, cwd=SECOND)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    for path in (SECOND / "baseline").glob("*.csv"):
        assert_same_figures(tmp_path / path.name, path)
    assert "The harbour opens" not in (tmp_path / "run.json").read_text("utf-8")


def test_a_config_that_names_no_split_takes_todays_and_can_name_the_old_one(monkeypatch, tmp_path):
    monkeypatch.chdir(SECOND)
    today = audit.run(config="config.toml", jobs=1)
    assert today.run["settings"]["ties"]["split"] == "o200k"
    pinned = audit.run(config="config.toml", jobs=1, ties={"split": "gpt2"})
    assert not pinned.tables["ties"].equals(today.tables["ties"])
    (tmp_path / "ties.csv").write_bytes(csvs.encode(pinned.tables["ties"]))
    assert_same_figures(tmp_path / "ties.csv", SECOND / "baseline/ties.csv")


def test_the_second_releases_model_and_sidecar_open_whole(tmp_path):
    stored = json.loads((SECOND / "model.json").read_bytes())
    audit.load(SECOND / "model.json").save(tmp_path / "again.json")
    assert stored.pop("fingerprint")["hashes"]  # of training lines, so a copy goes without them
    assert json.loads((tmp_path / "again.json").read_bytes()) == stored
    ranks = audit.load(SECOND / "ranks.tiktoken")
    assert ranks.encode("szo\u0301stej<end>", allowed_special="all") == [
        *ranks.encode("szóstej"),
        286,
    ]


def test_the_second_releases_budget_holds_against_its_baseline():
    done = tokaudit("check", "budget.toml", "--jobs", 1, cwd=SECOND)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "10 checks held."), done.stderr
