from tests.building.test_cache import content
from tests.building.test_sources import serving

PROBES = """
probe() {{ if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }}
probe variable 'test -n "$DUMMY_TOKEN"'
probe file 'cat {folder}/token'
probe server 'exec 3<>/dev/tcp/127.0.0.1/{port}'
probe write 'touch {folder}/workspace/written'
probe cache 'test $(stat -c %h $PREFIX/lib/libz.so.1.*) -gt 1'
echo ran
"""


def test_a_recipe_reaches_no_token_server_or_folder(pit, tmp_path):
    (tmp_path / "token").write_text("dummy")
    pit.env["DUMMY_TOKEN"] = "dummy-token-value"
    pit.recipe(
        "probe",
        """
        build:
          script_env: [DUMMY_TOKEN]
          script: bash $RECIPE_DIR/probes.sh > $PREFIX/out.txt
        requirements:
          host: [libzlib]
          run: [libzlib]
        test:
          files: [probes.sh]
          commands: [bash probes.sh | diff - $PREFIX/out.txt]
        """,
    )
    with serving(b"") as (port, _):
        pit.write("recipes/probe/probes.sh", PROBES.format(folder=tmp_path, port=port))
        assert content(pit.build("--sandbox"), tmp_path).split() == ["ran"]
        assert not (pit.root / "written").exists()
        assert content(pit.build(), tmp_path).split() == [
            "variable",
            "file",
            "server",
            "write",
            "cache",
            "ran",
        ]


def test_rendering_and_sources_are_confined_too(pit, tmp_path):
    (tmp_path / "version").write_text("7")
    read = "{{ load_file_regex(load_file='%s', regex_pattern='(.)', from_recipe_dir=True).group(1) }}" % (
        tmp_path / "version"
    )
    pit.recipe("peek", version=read)
    assert pit.plan().job["outputs"][0]["version"] == "7"
    assert "version" in pit.plan("--sandbox", status=2).err
    pit.recipe("peek", f"source:\n  path: {tmp_path}/version\n")
    assert "which the sandbox does not allow" in pit.build("--sandbox", status=1).err


def test_a_link_that_a_recipe_plants_leads_nowhere(pit, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    pit.recipe("filler", "build:\n  script: mkdir $PREFIX/door; touch $PREFIX/door/file\n")
    pit.recipe("planter", "test:\n  requires: [filler]\n  commands: ['true']\n")
    pit.write("recipes/planter/post-link.sh", f"ln -s {outside} $PREFIX/door")
    assert pit.build("--sandbox", status=1).statuses["planter/cpu/linux-64"] == "failed"
    assert list(outside.iterdir()) == []


def test_the_warning_of_shared_files_follows_no_planted_link(pit, tmp_path):
    (tmp_path / "outside/folder").mkdir(parents=True)
    (tmp_path / "outside/folder/private.txt").touch()
    pit.recipe("planter", f"build:\n  script: ln -s {tmp_path / 'outside'} $PREFIX/__clobbers__\n")
    assert "private.txt" not in pit.build("--sandbox", "-v").err


def test_the_users_temporary_folder_is_there_but_empty(pit, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    (temporary / "private").touch()
    probe = 'test -n "$TMPDIR" && test ! -e "$TMPDIR/private" && mktemp'
    # conda-build gives the variable only to tests.
    pit.recipe("old", f"test:\n  commands:\n    - {probe}")
    pit.recipe_yaml("new", f"build:\n  script: {probe}")
    built = pit.build("--sandbox", env={"TMPDIR": str(temporary)})
    assert list(built.statuses.values()) == ["built", "built"]
    assert built.tests["old", "run_test.sh"] == "passed"
    assert [file.name for file in temporary.iterdir()] == ["private"]
