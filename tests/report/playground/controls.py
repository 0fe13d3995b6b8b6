"""Working the playground's controls in a playwright page."""

import base64
import gzip
import json
from pathlib import Path

STORED_LINK = Path(__file__).with_name("link-v1.txt").read_text().strip()
STORED = {
    "text": "żółw żółć żółty 👩‍💻\nlow lower",
    "merges": 12,
    "base": "bytes",
    "split": "gpt2",
    "ties": "sentencepiece",
    "rival": "rustbpe",
    "word": "żółwie",
    "spaced": False,
    "step": 5,
}
SETTINGS = """() => Object.fromEntries(
  ["text", "merges", "base", "split", "ties", "rival", "word", "spaced", "step"].map((id) => {
    const { type, checked, value } = document.getElementById(id);
    return [id, { checkbox: checked, number: +value, range: +value }[type] ?? value];
  }))"""


def settle(page):
    page.wait_for_selector("#results[data-state=ready]", timeout=120_000)


def choose(page, **settings):
    for name, value in settings.items():
        field = page.locator(f"#{name}")
        if name == "spaced":
            field.set_checked(value)
        elif name in ("base", "split", "ties", "rival"):
            field.select_option(value)
        else:
            field.fill(str(value))
        if name != "text":
            settle(page)
    settle(page)


def paste(page, text):
    """Through the clipboard, over the selection."""
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.press("#text", "ControlOrMeta+V")


def paste_over_all(page, text):
    page.press("#text", "ControlOrMeta+A")
    paste(page, text)


def downloaded(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def whole_text(page):
    """The training text, of which the box may hold only a part."""
    return page.evaluate("editor.read()")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def link_to(content):
    packed = gzip.compress(content if isinstance(content, bytes) else json.dumps(content).encode())
    return "#v1." + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def follow(page, fragment):
    page.evaluate("(fragment) => { location.hash = fragment; }", fragment)
