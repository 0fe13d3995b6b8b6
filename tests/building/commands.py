"""Running the commands that make tokenizers, on a little text."""

import shlex

from typer.testing import CliRunner

from audit.cli import program

_APP = program.build()


def run(line):
    """In this process. An `AuditError` is raised."""
    words = shlex.split(line.removeprefix("tokaudit "))
    return CliRunner().invoke(_APP, words, catch_exceptions=False)
