"""A program and files from the first release, commit ffc16b5, still work.

That release wrote all that is in `data/released/` but the corpus, the TOML files and the program.
"""

import csv
import json
import subprocess
import sys

import pytest
import typer

from audit import cli
from tests.support import DATA, tokaudit

RELEASED = DATA / "released"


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
