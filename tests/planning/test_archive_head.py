import asyncio
import random

import pytest
import rattler

from condabuild_tools.toolchain.archive_head import HEAD_BYTES, info_files
from tests.channels.loopback import Answer, serving
from tests.channels.packages import write_archive

EXPORTS = {"info/run_exports.json": b'{"weak": ["big >=1"]}'}
INDEX = {"info/index.json": b"{}"}
PAYLOAD = {"lib/libbig.so": random.Random(0).randbytes(HEAD_BYTES * 3 // 2)}


def read(answer):
    with serving(lambda request: answer) as address:
        return asyncio.run(info_files(rattler.Client(), f"{address}/big-1-0.tar.bz2", EXPORTS))


@pytest.mark.parametrize(
    ("first", "then", "found"),
    [
        pytest.param(INDEX | EXPORTS, PAYLOAD, EXPORTS, id="has the file"),
        pytest.param(INDEX, PAYLOAD, {}, id="surely lacks it"),
        pytest.param(PAYLOAD, INDEX | EXPORTS, None, id="metadata last"),
        pytest.param(INDEX | {"info/huge": PAYLOAD["lib/libbig.so"]}, EXPORTS, None, id="metadata too long"),
    ],
)
def test_the_head_answers_only_when_it_holds_all_the_metadata(tmp_path, first, then, found):
    package = write_archive(tmp_path / "big-1-0.tar.bz2", first, then)
    assert read(Answer(200, package.read_bytes())) == found


def test_a_failed_download_is_not_taken_for_an_absent_file():
    assert read(Answer(404)) is None
