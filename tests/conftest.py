import json
import signal

import pytest

from tests.support.small_channel import small_channel
from tests.support.workspaces import TARGETS, Sandpit

# A shell's `&` starts us with Ctrl-C ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def pit(tmp_path):
    """An empty workspace with the variant `cpu`, and a build cache of its own."""
    return Sandpit.under(tmp_path)


@pytest.fixture
def small(pit):
    """The same, with the small channel as its only source."""
    pit.write("channels.yaml", f"sources: [{json.dumps(str(small_channel()))}]\n{TARGETS}")
    pit.write("variants/cpu.yaml", "pins:\n  c_compiler: cc\n  c_compiler_version: 5\n  python: 3.12\n")
    return pit
