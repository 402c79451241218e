"""What each release left on a site's disk. The script in its folder says how that was written."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session", params=["1c9987e"])
def release(request):
    return Path(__file__).parent / request.param


@pytest.fixture(scope="session")
def stored(release, tmp_path_factory):
    """The unpacked archive. A test copies what it may change."""
    folder = tmp_path_factory.mktemp(release.name)
    with tarfile.open(release / "sites.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
