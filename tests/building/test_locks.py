import re
import shutil

from condabuild_tools.core.files import sha256_of
from condabuild_tools.solving.lock_file import format_lock, read_lock

LOCK = "locks/thing/cpu--linux-64.yaml"
# As release 0.1.0 wrote it.
FORMAT_1 = """\
# Written by `recipes`. Move it with `recipes lock --update`.
format: 1
job: "thing/cpu/linux-64"
solved: 2026-01-02T03:04:05Z
environments:
  - role: host
    subdir: linux-64
    specs: ["libzlib", "parent"]
    requests: ["0123456789"]
    packages:
      - conda-forge/linux-64/libzlib-1.3.1-hb9d3cd8_2.conda %s
      - (workspace)/noarch/parent-1.0-0.conda
""" % ("ab" * 32)


def zlib_in(outcome):
    host = outcome.jobs["thing/cpu/linux-64"]["environments"]["host"]
    return next(package["version"] for package in host if package["name"] == "libzlib")


def test_format_1_reads_whole(tmp_path):
    (tmp_path / "lock.yaml").write_text(FORMAT_1)
    assert format_lock("thing/cpu/linux-64", read_lock(tmp_path / "lock.yaml")) == FORMAT_1


def test_a_lock_holds_until_it_is_updated(pit):
    pit.recipe("parent")
    pit.recipe("thing", "requirements:\n  host: [libzlib, parent]\n")
    assert "Write it with `recipes lock`" in pit.build("--locked", status=1).err
    pit.run("lock", "--as-of", "2023-12-31")
    assert "://" not in (pit.root / LOCK).read_text()
    assert zlib_in(pit.build("--locked", "--version", "2.0")) == "1.2.13"
    assert zlib_in(pit.build()) == "1.2.13"
    assert re.search(r"libzlib 1\.2\.13 -> 1\.3", pit.run("lock", "--update").out)
    assert zlib_in(pit.build("--locked")).startswith("1.3")
    pit.edit("recipes/thing/meta.yaml", "parent]", "parent, libffi]")
    assert "the lock has no host environment for: libffi" in pit.build("--locked", status=1).err


def test_a_locked_build_needs_no_network_and_checks_hashes(pit):
    pit.recipe("thing", "requirements:\n  host: [libzlib]\n  run: [libzlib]\n")
    pit.run("lock")
    pit.build()
    closed_port = {"CONDA_CHANNEL_ALIAS": "http://127.0.0.1:9"}
    assert pit.build("--locked", "--force", env=closed_port).job["status"] == "built"
    lock = pit.root / LOCK
    lock.write_text(re.sub(r"(libzlib-\S+ )\w{8}", r"\g<1>00000000", lock.read_text()))
    assert "not the expected 00000000" in pit.build("--locked", status=1).job["reason"]


def test_the_same_lock_gives_the_same_bytes_from_another_checkout(pit, tmp_path):
    pit.recipe(
        "thing",
        """
        source: {path: src}
        build:
          script: |
            $CC $CFLAGS $LDFLAGS -g -shared lib.c -o $PREFIX/lib/libthing.so
            cp thing.py $SP_DIR; echo $PREFIX > $PREFIX/where.txt
        requirements:
          build: ["{{ compiler('c') }}"]
          host: [python]
          run: [python]
        """,
    )
    pit.write("recipes/thing/src/lib.c", "const char *when = __DATE__ __TIME__ __FILE__;")
    pit.write("recipes/thing/src/thing.py", "names = {'a', 'b', 'c'}")
    pit.run("lock")
    words = ("--locked", "--no-test", "--compiler-cache", "none")
    first = sha256_of(pit.build(*words).packages[0])
    shutil.rmtree(pit.cache / "builds")
    pit.root = shutil.copytree(pit.root, tmp_path / "elsewhere", copy_function=shutil.copy)
    second = pit.build(*words)
    assert (second.job["status"], sha256_of(second.packages[0])) == ("built", first)
