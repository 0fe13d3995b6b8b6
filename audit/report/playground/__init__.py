"""The browser trainer: `bpe.js`, and the static page around it."""

from audit.report.playground.html import page

__all__ = ["page"]
