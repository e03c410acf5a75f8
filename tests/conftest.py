import pytest

from tests.support.workspaces import Sandpit


@pytest.fixture
def pit(tmp_path):
    """An empty workspace with the variant `cpu`, and a build cache of its own."""
    return Sandpit.under(tmp_path)
