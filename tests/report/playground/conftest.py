from contextlib import contextmanager

import pytest

from audit.report import playground
from tests.browser import visit
from tests.report.playground.controls import settle


@pytest.fixture(scope="module")
def open_page(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("playground") / "page.html"
    path.write_bytes(playground.page().encode())

    @contextmanager
    def opened(fragment="", **options):
        with visit(browser, path.as_uri() + fragment, **options) as seen:
            settle(seen.page)
            yield seen

    return opened


@pytest.fixture
def page(open_page):
    with open_page() as seen:
        yield seen.page
