import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).parents[2] / "shared"

# The tests' networks are tiny, and torch's threads spin on one another when anything else wants a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of public research data beside the checkout."""
    if not SHARED.is_dir():
        _unavailable("needs the research data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def unavailable():
    """Skips with a reason, and fails in CI."""
    return _unavailable


@pytest.fixture(scope="session")
def program():
    """Finds an outside program by name."""

    def find(name):
        # pynetdicom puts scripts with DCMTK's names into the environment, so the system's folders come first.
        path = os.pathsep.join(["/usr/bin", "/usr/sbin", os.environ["PATH"]])
        return shutil.which(name, path=path) or _unavailable(f"needs the program {name}")

    return find
