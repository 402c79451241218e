import pytest

from tests.support.service import Bench


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        bench.pacs.start()
        yield bench
