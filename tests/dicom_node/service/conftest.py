import pytest

from tests.support.archives import Archive
from tests.support.reading_room import ReadingRoom
from tests.support.service import Bench


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        bench.pacs.start()
        yield bench


@pytest.fixture
def site(tmp_path):
    """A bench whose PACS is an archive that the node fetches from."""
    with Bench(tmp_path, Archive(), peers={"pacs": {"priors": True}}) as bench:
        bench.pacs.start()
        yield bench


@pytest.fixture
def room(tmp_path):
    with ReadingRoom(tmp_path) as room:
        room.pacs.start()
        yield room
