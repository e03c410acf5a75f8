"""Our quicker handling of a payload gives the plain engine's packages."""

import json

import pytest

from condabuild_tools.core.archive import PATHS_JSON, read_info
from tests.support.workspaces import quick_first

#: The prefix lies across the end of the first megabyte, and `binary` has its null byte after that.
FILES = """
cd $PREFIX; mkdir -p share/deep "share/with space"
echo one > share/deep/plain; echo two > "share/with space/file"; echo $PREFIX > share/text
head -c 1048500 /dev/zero | tr '\\0' x > share/long; echo $PREFIX >> share/long
cp share/long share/binary; printf '\\0' >> share/binary
echo /opt/anaconda1anaconda2anaconda3 > share/old-placeholder
echo same > share/first; ln share/first share/second
ln -s deep share/to-folder; ln -s $PREFIX/share/text share/absolute
mkdir bin; printf '#!/usr/bin/python\\n' > bin/script.exe
echo fixed > share/read-only; chmod 444 share/read-only
"""
SHAPES = {
    "outputs that each change the shared build's files": """
        outputs:
          - name: thing
          - name: changer
            script: change.sh
            files:
              - share/deep
              - share/first
              - share/second
          - name: last
            script: change.sh
            requirements:
              host:
                - liba
            files:
              - share/deep
              - share/first
              - share/second
              - share/absolute
        """,
    "one package": "",
    "one output of another name": "outputs:\n  - name: part\n    files:\n      - share\n",
    "a host environment": "requirements:\n  host:\n    - liba\n",
    "ignored prefixes": "build:\n  ignore_prefix_files:\n    - share/long\n",
    "no binary prefixes": "build:\n  detect_binary_files_with_prefix: false\n",
    "an output whose host has the same files": """
        outputs:
          - name: base
            files:
              - share/deep
          - name: top
            script: change.sh
            requirements:
              host:
                - {{ pin_subpackage("base", exact=True) }}
            files:
              include:
                - share
              exclude:
                - share/long
        """,
}


@pytest.mark.parametrize("shape", quick_first(SHAPES))
def test_it_is_packed_as_under_conda_build(small, shape):
    small.write("variants/cpu.yaml", "description: no pins")
    small.recipe("thing", SHAPES[shape])
    small.write("recipes/thing/build.sh", FILES)
    small.write("recipes/thing/change.sh", "cd $PREFIX/share; echo $PKG_NAME | tee -a deep/plain first")
    assert "thing/cpu: the same" in small.run("compare").out


def test_a_prefix_is_found_across_chunks_and_a_late_null_byte_makes_a_binary(small):
    small.recipe("thing")
    small.write("recipes/thing/build.sh", FILES)
    (package,) = small.build().packages
    paths = json.loads(read_info(package, PATHS_JSON)[PATHS_JSON])["paths"]
    modes = {each["_path"].removeprefix("share/"): each["file_mode"] for each in paths if "file_mode" in each}
    assert modes == {"text": "text", "long": "text", "old-placeholder": "text", "binary": "binary"}


@pytest.mark.slow
def test_a_dependencys_link_to_a_folder_goes_with_the_files_under_it(small):
    small.write("variants/cpu.yaml", "description: no pins")
    small.recipe(
        "thing",
        """
        outputs:
          - name: base
            build:
              script: cd $PREFIX; mkdir real; touch real/file; ln -s real link
          - name: top
            requirements:
              host:
                - {{ pin_subpackage("base", exact=True) }}
            files:
              - link/file
        """,
    )
    assert "thing/cpu: the same" in small.run("compare").out
