import pytest

from tests.support.analysed import Scan, balls, save_and_read


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A CT with three lesions of 27, 19 and 14 mm."""
    return save_and_read(Scan().instances(balls(3)), tmp_path_factory.mktemp("source") / "in")


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    return save_and_read(Scan().instances([]), tmp_path_factory.mktemp("healthy") / "in")


@pytest.fixture(scope="session")
def riddled(tmp_path_factory):
    """A CT with forty lesions."""
    return save_and_read(Scan().instances(balls(40)), tmp_path_factory.mktemp("riddled") / "in")
