import pytest

from tests.support.console import ConsoleBench


@pytest.fixture
def console(tmp_path):
    with ConsoleBench(tmp_path) as console:
        console.pacs.start()
        yield console
