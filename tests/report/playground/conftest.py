from contextlib import contextmanager

import pytest

from audit.report import playground
from tests import browser as browsers
from tests.report.playground.controls import settle


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("playground") / "page.html"
    path.write_bytes(playground.page().encode())
    with browsers.chromium() as browser:

        @contextmanager
        def opened(fragment="", **options):
            with browsers.visit(browser, path.as_uri() + fragment, **options) as seen:
                settle(seen.page)
                yield seen

        yield opened


@pytest.fixture
def page(open_page):
    with open_page(permissions=["clipboard-read", "clipboard-write"]) as seen:
        yield seen.page
