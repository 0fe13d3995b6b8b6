"""The browser trainer: `bpe.js`, and the static page around it."""

from audit.playground.html import page

__all__ = ["page"]
