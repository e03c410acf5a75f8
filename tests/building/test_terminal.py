"""What a person sees while jobs run, and on entering one."""

import os
import pty
from contextlib import suppress

import click


def on_a_terminal(pit, *words):
    ours, theirs = pty.openpty()
    with pit.start(*words, stderr=theirs, env={"CI": "", "TERM": "xterm", "COLUMNS": "100"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # That is how a terminal ends.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return click.unstyle(shown.decode())


def test_the_live_view_counts_the_jobs(small):
    small.recipe("a", "build:\n  script: exit 1\n")
    small.recipe("b", "build:\n  script: sleep 0.5\n")
    small.recipe("skipped", "build:\n  skip: true\n")

    shown = on_a_terminal(small, "build", "-j", "1")

    for part in ("0 of 2 jobs done", "[1 of 2]", "1 of 2 jobs done, 1 failed", "[2 of 2]"):
        assert part in shown


def test_a_shell_starts_without_what_activation_scripts_print(small):
    small.write("recipes/loud/activate.sh", "echo chatter; echo chatter >&2; export LOUD=yes\n")
    script = "mkdir -p $PREFIX/etc/conda/activate.d; cp $RECIPE_DIR/activate.sh $PREFIX/etc/conda/activate.d"
    small.recipe("loud", f"build:\n  script: {script}\n")
    small.recipe("user", "requirements:\n  host:\n    - loud\n")
    words = ("user", "--", "sh", "-c", "echo $LOUD; echo mine >&2")

    quiet = small.run("shell", *words)

    assert (quiet.out, quiet.err.splitlines()[-1]) == ("yes\n", "mine")
    assert "chatter" not in quiet.err
    assert "chatter" in small.run("shell", "-v", *words).err

    (installed,) = small.cache.glob("work/*/_h_env*/etc/conda/activate.d/activate.sh")
    installed.unlink()
    installed.write_text("echo no compiler here; exit 3\n")
    assert "no compiler here" in small.run("shell", *words, status=3).err
