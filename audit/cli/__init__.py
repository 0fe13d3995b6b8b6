"""The `tokaudit` command: one small module for each subcommand, which parses, calls and prints."""

from audit.cli.program import main

__all__ = ["main"]
