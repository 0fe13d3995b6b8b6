"""The README's commands run, and the docs cover what the product writes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import audit
from audit import cli
from tests.support import DATA, GPT2, ROOT, available

README = (ROOT / "README.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("block", [*blocks("sh"), *blocks("python")], ids=lambda text: text[:30])
def test_the_readmes_commands_run(block, tmp_path, monkeypatch):
    available("o200k_base", GPT2)
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("BROWSER", "true")
    if block.startswith("make"):
        # CI runs these for real; from inside the tests they would never end.
        command = ["bash", "-ec", block.replace("make ", f"make -n -C '{ROOT}' ")]
    else:
        command = [sys.executable, "-c", block] if "import" in block else ["bash", "-ec", block]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_table_and_column_is_documented():
    available("r50k_base")
    quoted = re.findall(r"`([^`\n]+)`", "".join(page.read_text("utf-8") for page in PAGES))
    documented = {word for text in quoted for word in re.findall(r"\w+", text)}
    tables = audit.run(config=DATA / "config-v1.toml", jobs=1).tables
    written = {
        *cli.program.COMMANDS,
        *tables,
        *(column for table in tables.values() for column in table),
    }
    assert written - documented == set()
