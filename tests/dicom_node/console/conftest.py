import pytest

from tests.support.browser import chromium
from tests.support.console import ConsoleBench


@pytest.fixture
def console(tmp_path):
    with ConsoleBench(tmp_path) as console:
        console.pacs.start()
        yield console


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as browser:
        yield browser
