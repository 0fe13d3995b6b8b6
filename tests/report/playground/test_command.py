import sys
import time

import pytest

from audit.report import playground
from tests.support import assert_refused, tokaudit

NO_SCREEN = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": ""}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a screen")


@pytest.fixture
def browser(tmp_path):
    """A program that notes its argument and, like a browser, stays until it is told to go."""
    program = tmp_path / "browser"
    program.write_text(
        '#!/bin/sh\necho "$1" > "$0.part" && mv "$0.part" "$0.url"\n'
        'while [ -e "$0" ]; do sleep 0.1; done\n'
    )
    program.chmod(0o755)
    yield program
    program.unlink()


def test_the_page_is_written_where_asked_and_not_opened(tmp_path, browser):
    path = tmp_path / "new folder" / "zażółć.html"
    done = tokaudit("playground", "-o", path, "--no-open", env={"BROWSER": browser})
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{path}\n", "")
    assert path.read_bytes() == playground.page().encode()
    assert not browser.with_suffix(".url").exists()


@linux_only
def test_with_no_screen_it_says_so_and_ends(tmp_path):
    done = tokaudit("playground", cwd=tmp_path, env=NO_SCREEN, timeout=120)
    assert done.returncode == 0
    assert "no screen" in done.stderr
    assert (tmp_path / "tokaudit-playground.html").exists()


@linux_only
def test_it_opens_the_browser_and_does_not_wait_for_it(tmp_path, browser):
    path, noted = tmp_path / "a #1.html", browser.with_suffix(".url")
    done = tokaudit("playground", "-o", path, env=NO_SCREEN | {"BROWSER": browser}, timeout=120)
    assert done.returncode == 0
    for _ in range(600):
        if noted.exists():
            break
        time.sleep(0.1)
    assert noted.read_text() == f"{path.as_uri()}\n"


def test_a_folder_is_refused(tmp_path):
    assert_refused(tokaudit("playground", "-o", tmp_path, "--no-open"), "is a folder")
