"""Recipes of a real size, each as recipes/NAME/meta.yaml and, for the peer, as v1/NAME/recipe.yaml."""

import random

from tests.support.workspaces import Sandpit


def _in_both_formats(pit: Sandpit, name, sections, script, test):
    text = f'package:\n  name: {name}\n  version: "1.0"\n{sections}build:\n  script: {script}\n'
    pit.write(f"recipes/{name}/meta.yaml", f"{text}test:\n  commands:\n    - {test}\n")
    pit.write(f"v1/{name}/recipe.yaml", f"{text}tests:\n  - script:\n      - {test}\n")


def write_source(pit, count, lines):
    numbers = random.Random(0)
    for number in range(count):
        folder = pit.root / "source" / f"d{number % 200}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "".join(f"int f{number}_{line}(int a{numbers.randrange(10**6)});\n" for line in range(lines))
        (folder / f"h{number}.h").write_text(text)


def headers(pit, count, *, host=""):
    write_source(pit, count, lines=100)
    sections = "source:\n  path: ../../source\n" + (host and f"requirements:\n  host: [{host}]\n")
    script = "mkdir -p $PREFIX/include/many && cp -R d* $PREFIX/include/many"
    _in_both_formats(pit, "headers", sections, script, "test -f $PREFIX/include/many/d0/h0.h")


def large_source(pit, count):
    write_source(pit, count, lines=1)
    script = "mkdir -p $PREFIX/include && cp d0/h0.h $PREFIX/include"
    _in_both_formats(pit, "one", "source:\n  path: ../../source\n", script, "test -f $PREFIX/include/h0.h")


def libraries(pit):
    """About 200 MB of MKL."""
    files = "$BUILD_PREFIX/lib/libmkl_core.so.2 $BUILD_PREFIX/lib/libmkl_avx*.so.2"
    script = f"mkdir -p $PREFIX/lib/big && cp {files} $PREFIX/lib/big"
    needs = "requirements:\n  build:\n    - mkl 2024.2.*\n"
    _in_both_formats(pit, "libraries", needs, script, "test -f $PREFIX/lib/big/libmkl_core.so.2")


def noise(pit, megabytes):
    """One file that does not compress."""
    script = f"mkdir -p $PREFIX/share && head -c {megabytes}000000 /dev/urandom > $PREFIX/share/noise"
    _in_both_formats(pit, "noise", "", script, "test -s $PREFIX/share/noise")


def outputs(pit, count):
    """Each is pinned to the first."""
    meta = recipe = 'name: outputs\n  version: "1.0"\noutputs:\n'
    for number in range(count):
        file = f"$PREFIX/share/part{number}"
        body = f"    build:\n      script: mkdir -p $PREFIX/share && echo {number} > {file}\n"
        if number:
            body += "    requirements:\n      run:\n        - {{ pin_subpackage('part0', exact=True) }}\n"
        meta += f"  - name: part{number}\n{body}    test:\n      commands:\n        - test -f {file}\n"
        recipe += f"  - package:\n      name: part{number}\n{body.replace('{{', '${{')}"
        recipe += f"    tests:\n      - script:\n          - test -f {file}\n"
    pit.write("recipes/outputs/meta.yaml", f"package:\n  {meta}")
    pit.write("v1/outputs/recipe.yaml", f"recipe:\n  {recipe}")
