import signal

import pytest

from tests.support.workspaces import Sandpit

# A shell's `&` starts us with Ctrl-C ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def pit(tmp_path):
    """An empty workspace with the variant `cpu`, and a build cache of its own."""
    return Sandpit.under(tmp_path)
