"""A program and files from earlier releases still work.

Commit ffc16b5 wrote `data/released/`, and 41c4fef wrote `data/released-2/`: all that is in them but
the corpora, the TOML files and the program.
"""

import csv
import json
import subprocess
import sys

import pytest
import typer

import audit
from audit import cli
from audit.report import csvs
from tests.support import DATA, tokaudit

RELEASED, SECOND = DATA / "released", DATA / "released-2"


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_its_program_prints_the_same():
    done = subprocess.run([sys.executable, "program.py"], cwd=RELEASED, capture_output=True)
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    assert printed == json.loads((RELEASED / "program.json").read_bytes())


def test_its_commands_keep_their_flags():
    commands = typer.main.get_command(cli.program.build()).commands
    for name, flags in json.loads((RELEASED / "interface.json").read_bytes())["flags"].items():
        assert set(flags.split()) <= {flag for p in commands[name].params for flag in p.opts}


@pytest.mark.parametrize("config", ["config.toml", "baseline/run.json"])
def test_its_config_and_its_run_give_the_same_tables(tmp_path, config):
    done = tokaudit("audit", "--config", config, "--jobs", 1, "-o", tmp_path, cwd=RELEASED)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    for name in ("fertility.csv", "digits.csv", "glitch.csv"):
        now, then = (rows_of(folder / name) for folder in (tmp_path, RELEASED / "baseline"))
        assert [row[: len(then[0])] for row in now] == then  # new columns come last


def test_its_budget_holds_against_its_baseline():
    done = tokaudit("check", "--jobs", 1, cwd=RELEASED)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "7 checks held."), done.stderr


def test_a_run_of_the_second_release_repeats_with_its_own_split(tmp_path):
    done = tokaudit("audit", "--config", "baseline", "--jobs", 1, "-o", tmp_path, cwd=SECOND)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    for path in (SECOND / "baseline").glob("*.csv"):
        assert rows_of(tmp_path / path.name) == rows_of(path), path.name
    assert "The harbour opens" not in (tmp_path / "run.json").read_text("utf-8")


def test_a_config_that_names_no_split_takes_todays_and_can_name_the_old_one(monkeypatch):
    monkeypatch.chdir(SECOND)
    then = (SECOND / "baseline/ties.csv").read_bytes()
    today = audit.run(config="config.toml", jobs=1)
    assert today.run["settings"]["ties"]["split"] == "o200k"
    assert csvs.encode(today.tables["ties"]) != then
    pinned = audit.run(config="config.toml", jobs=1, ties={"split": "gpt2"})
    assert csvs.encode(pinned.tables["ties"]) == then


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
