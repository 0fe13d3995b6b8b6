"""What a reload of the playground keeps."""

import pytest

from tests.report.playground.controls import (
    SETTINGS,
    STORED,
    STORED_LINK,
    choose,
    follow,
    paste_over_all,
    settle,
    whole_text,
)


def reloaded(page):
    page.reload()
    settle(page)
    return page.evaluate(SETTINGS)


def test_a_links_state_is_kept_before_and_after_an_edit(open_page):
    with open_page(STORED_LINK) as seen:
        assert reloaded(seen.page) == STORED
        choose(seen.page, step=3, word="żółty")
        assert reloaded(seen.page) == STORED | {"step": 3, "word": "żółty"}
        assert seen.page.is_hidden("#notice")


def test_ones_own_text_and_settings_are_kept(page):
    choose(page, **STORED)
    results = page.text_content("#results")
    assert reloaded(page) == STORED
    assert page.text_content("#results") == results
    page.fill("#text", "typed just before the reload")
    assert reloaded(page) == STORED | {"text": "typed just before the reload", "step": 12}


def test_text_that_a_link_replaced_can_be_brought_back_after_a_reload(page):
    choose(page, text="my own text, my own words", merges=5)
    before, address = page.evaluate(SETTINGS), page.url
    page.goto("about:blank")
    page.goto(address + STORED_LINK)
    settle(page)
    assert reloaded(page) == STORED
    page.click("#undo")
    assert reloaded(page) == before
    assert page.is_hidden("#notice")


@pytest.mark.slow
def test_a_mistyped_setting_does_not_lose_the_text(page):
    choose(page, text="my own text")
    for merges in ("", "5001"):
        page.fill("#merges", merges)
        page.reload()
        page.wait_for_selector("#problem:has-text('from 0 to 5,000')")
        assert (whole_text(page), page.input_value("#merges")) == ("my own text", merges)


@pytest.mark.slow
def test_the_longest_text_is_kept_and_one_too_long_to_keep_says_so(page):
    paste_over_all(page, text := "a\n" * 500_000)
    follow(page, STORED_LINK)
    page.wait_for_selector("#undo")
    reloaded(page)
    page.click("#undo")
    reloaded(page)
    assert whole_text(page) == text
    assert page.is_hidden("#unkept")
    paste_over_all(page, text * 6)
    page.wait_for_selector("#unkept:has-text('a reload would lose it')")


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "Object.defineProperty(window, 'sessionStorage', { get() { throw new Error('off'); } })",
        "Storage.prototype.getItem = () => '{'",
        """Storage.prototype.getItem = () => '{"settings": {"text": 1}}'""",
    ],
    ids=["off", "damaged", "other settings"],
)
def test_without_usable_storage_the_page_starts_afresh(open_page, script):
    with open_page(own_tab=True) as seen:
        fresh = seen.page.evaluate(SETTINGS)
        seen.page.add_init_script(script)
        assert reloaded(seen.page) == fresh
