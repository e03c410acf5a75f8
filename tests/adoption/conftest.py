import pytest

from tests.support.small_channel import small_channel
from tests.support.workspaces import Sandpit, private_cache


@pytest.fixture
def project(tmp_path):
    """An empty folder that is no workspace."""
    (tmp_path / "checkout").mkdir()
    return Sandpit(tmp_path / "checkout", private_cache(tmp_path / "cache"))


@pytest.fixture
def offline():
    """The flags that make the small channel the only source."""
    return ["--override-channels", "-c", small_channel()]
