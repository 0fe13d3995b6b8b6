"""The README's commands run, and the docs cover what the product writes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import audit
from audit.cli import program
from tests.support import DATA, GPT2, ROOT, available

README = (ROOT / "README.md").read_text("utf-8")
INTERFACE = (ROOT / "docs/interface.md").read_text("utf-8")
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


def prose(page):
    """A page without its code blocks, where `#` starts a comment and not a heading."""
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](#runjson) [b](page.md#runjson) [c](gone.md) [d](#run.json) [e](#comment)"
    page.write_text(f"## `run.json`\n```sh\n# comment\n```\n{links}")
    assert broken_links(page) == ["gone.md", "#run.json", "#comment"]


def test_every_page_that_the_source_names_exists():
    patterns = ("Makefile", "configs/*.toml", "benchmarks/*.py", "audit/**/*.py", "reports/*.md")
    missing = [
        (str(path.relative_to(ROOT)), page)
        for pattern in patterns
        for path in ROOT.glob(pattern)
        for page in re.findall(r"\bdocs/[\w-]+\.md", path.read_text("utf-8"))
        if not (ROOT / page).exists()
    ]
    assert missing == []


def flags(text):
    return set(re.findall(r"`(--?[a-z][\w-]*)", text))


@pytest.mark.parametrize("name", program.COMMANDS)
def test_the_interface_lists_exactly_the_flags_of_each_command(name):
    command = typer.main.get_command(program.build()).commands[name]
    options = [set(p.opts) for p in command.params if p.param_type_name == "option"]
    row = re.search(rf"^\| \[`{name}`\]\(.*", INTERFACE, re.MULTILINE)[0]
    listed = flags(row)
    if "Reading" in row:
        corpora = (ROOT / "docs/corpora.md").read_text("utf-8")
        table = corpora.partition("## Reading flags")[2].partition("##")[0]
        listed |= {"-c"} | flags("".join(re.findall(r"^\|.*?\|", table, re.MULTILINE)))
    assert [spellings for spellings in options if not spellings & listed] == []
    assert listed <= set().union(*options)


def test_the_interface_lists_every_public_name():
    assert [name for name in audit.__all__ if f"`audit.{name}" not in INTERFACE] == []


def test_every_command_table_and_column_is_documented():
    available("r50k_base")
    quoted = re.findall(r"`([^`\n]+)`", "".join(page.read_text("utf-8") for page in PAGES))
    documented = {word for text in quoted for word in re.findall(r"\w+", text)}
    tables = audit.run(config=DATA / "config-v1.toml", jobs=1).tables
    written = {
        *program.COMMANDS,
        *tables,
        *(column for table in tables.values() for column in table),
    }
    assert written - documented == set()
    assert [name for name in tables if f"`{name}`" not in INTERFACE] == []
