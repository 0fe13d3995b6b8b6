import pytest

from tests.browser import chromium


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: playwright's event loop would stand in the way of Dask's."""
    with chromium() as started:
        yield started
