"""Long texts. Laying out the box is what takes time, so it must never hold much."""

import pytest

from tests.report.playground.controls import (
    STORED,
    choose,
    link_to,
    paste,
    paste_over_all,
    settle,
    whole_text,
)

LINES = "".join(f"line {number}\n" for number in range(500))
# Notes the most that the box holds, whether the page or the browser puts it there.
WATCH = """() => {
  const box = document.getElementById("text");
  const { get, set } = Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value");
  window.most = { characters: 0, lines: 0 };
  const note = () => {
    most.characters = Math.max(most.characters, box.value.length);
    most.lines = Math.max(most.lines, box.value.split("\\n").length - 1);
  };
  Object.defineProperty(box, "value", { get, set(text) { set.call(box, text); note(); } });
  addEventListener("input", note, true);
}"""


def assert_held_little(page):
    most = page.evaluate("most")
    assert 0 < most["characters"] <= 5100
    assert most["lines"] <= 300


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "size"),
    [
        ("a\n", 1_000_000),
        ("灯台守は毎晩灯をともす。", 1_000_000),
        ("many words\n", 5_000_000),
    ],
    ids=["short lines", "one line of CJK", "over the limit"],
)
def test_a_large_paste_never_reaches_the_box_whole(page, unit, size):
    text = unit * (size // len(unit.encode()))
    choose(page, merges=0, base="bytes")
    page.evaluate(WATCH)
    paste_over_all(page, text)
    page.wait_for_selector(f"#text-size:has-text('{len(text.encode()):,} bytes')")
    if size > 1_000_000:
        assert "over 1,000,000 bytes" in page.inner_text("#problem")
    else:
        settle(page)
        assert page.inner_text("#text-tokens") == f"{len(text.encode()):,}"
    assert_held_little(page)
    assert whole_text(page) == text


def test_a_long_paste_replaces_the_selection_and_typing_goes_on_after_it(page):
    choose(page, text="<old>")
    page.evaluate(WATCH)
    page.evaluate("document.getElementById('text').setSelectionRange(1, 4)")
    paste(page, "ab\r\n" * 5000)
    page.keyboard.type("!")
    assert whole_text(page) == "<" + "ab\n" * 5000 + "!>"
    page.keyboard.insert_text("c" * 20_000)  # as a phone's keyboard pastes
    assert whole_text(page) == "<" + "ab\n" * 5000 + "!" + "c" * 20_000 + ">"
    assert_held_little(page)


def test_the_parts_hold_whole_characters_and_each_can_be_edited(open_page):
    text = "a" + "𝔘" * 3000
    with open_page(link_to(STORED | {"text": text})) as seen:
        page = seen.page
        first = page.input_value("#text")
        page.click("#text-pager >> text=Later")
        assert page.inner_text("#text-pager span") == "Part 2 of 2"
        assert first + page.input_value("#text") == text
        page.press("#text", "!")
        assert whole_text(page) == first + "!" + text.removeprefix(first)


def test_undo_does_not_carry_an_edit_into_another_part(page):
    paste_over_all(page, LINES)
    page.keyboard.press("Backspace")
    page.click("#text-pager >> text=Earlier")
    page.press("#text", "ControlOrMeta+Z")
    assert whole_text(page) == LINES[:-1]
    page.keyboard.press("!")
    edited = whole_text(page)
    for keys, text in [("Z", LINES[:-1]), ("Z", LINES[:-1]), ("Shift+Z", edited)]:
        page.keyboard.press(f"ControlOrMeta+{keys}")
        assert whole_text(page) == text


def test_select_all_takes_every_part(page):
    paste_over_all(page, LINES)
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text("new")
    assert whole_text(page) == "new"
    assert page.is_hidden("#text-pager")
    page.keyboard.press("ControlOrMeta+Z")
    assert whole_text(page) == LINES
    for key, left in [("C", LINES), ("X", "")]:
        page.evaluate("navigator.clipboard.writeText('')")
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.press(f"ControlOrMeta+{key}")
        assert (page.evaluate("navigator.clipboard.readText()"), whole_text(page)) == (LINES, left)
