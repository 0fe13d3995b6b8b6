"""`tokaudit playground`."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from audit.cli.arguments import option


def command(
    output: Annotated[Path, option("FILE", "Where the page goes.", "-o", "--output")] = Path(
        "tokaudit-playground.html"
    ),
    no_open: Annotated[bool, typer.Option("--no-open", help="Only write the page.")] = False,
) -> None:
    """Write and open a page that trains BPE in the browser."""
    from audit import playground
    from audit.cli import terminal
    from audit.core import files

    files.check_writable(output)
    path = files.user_path(output).absolute()
    files.write_bytes(path, playground.page().encode())
    terminal.say(str(path))
    if no_open:
        return
    if _has_browser():
        _open(path)
    else:
        terminal.complain("warning", "there is no screen here.\nOpen the file in any browser.")


def _has_browser() -> bool:
    signs = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, signs))


def _open(path: Path) -> None:
    # `webbrowser` waits for some browsers to quit, so it runs apart from us and our terminal.
    subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", path.as_uri()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
