import pytest

from tests.support.workspaces import PINS

RECIPE = """
source: {path: src}
build:
  script: |
    for file in plain.cpp uses_python.cpp; do $CXX $CXXFLAGS -g -I$PREFIX/include/python$PY_VER -c $file; done
    $CXX $LDFLAGS -shared *.o -o $PREFIX/lib/libthing.so
requirements:
  build: ["{{ compiler('cxx') }}"]
  host: [python]
"""


@pytest.mark.parametrize("cache", ["ccache", pytest.param("sccache", marks=pytest.mark.slow)])
def test_it_hits_across_versions_and_where_it_can_across_pythons(pit, cache):
    pit.write("variants/cpu.yaml", PINS + "  python: [3.11, 3.12]\n")
    pit.recipe("thing", RECIPE)
    pit.write("recipes/thing/src/plain.cpp", "#include <cstddef>\nstd::size_t one() { return 1; }")
    pit.write(
        "recipes/thing/src/uses_python.cpp",
        "#include <patchlevel.h>\nint minor() { return PY_MINOR_VERSION; }",
    )

    def build(python, version):
        return pit.build("--no-test", "--compiler-cache", cache, "--python", python, "--version", version)

    assert build("3.11", "1.0.dev1").job["compiler_cache"] == {"hits": 0, "misses": 2}
    assert "2 of 2 compilations hit (100%)" in build("3.11", "1.0.dev2").err
    if cache == "ccache":
        assert build("3.12", "1.0.dev2").job["compiler_cache"] == {"hits": 1, "misses": 1}
