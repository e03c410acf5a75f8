EIGHT_CORES = {"CPU_COUNT": "8"}


def counting(pit, name, *, waits_for=None, build="", needs=""):
    """A recipe that notes its CPU_COUNT, then keeps running until another has noted its own."""
    notes = pit.root / "notes"
    notes.mkdir(exist_ok=True)
    wait = f"for _ in $(seq 600); do test -e {notes}/{waits_for or name} && break; sleep 0.1; done"
    pit.recipe(
        name,
        f"""
        build:
          {build}
          script: echo $CPU_COUNT > {notes}/{name}; {wait}
        requirements:
          run: [{needs}]
        """,
    )


def counts(pit):
    return {note.name: int(note.read_text()) for note in (pit.root / "notes").iterdir()}


def test_a_lone_job_gets_every_core_and_two_share_them(pit):
    counting(pit, "root")
    counting(pit, "left", waits_for="right", needs="root")
    counting(pit, "right", waits_for="left", needs="root")
    pit.build("-j", "2", env=EIGHT_CORES)
    assert counts(pit) == {"root": 8, "left": 4, "right": 4}


def test_cached_and_noarch_jobs_leave_the_cores_to_the_one_that_compiles(pit):
    counting(pit, "cached")
    pit.build(env=EIGHT_CORES)
    counting(pit, "marker", waits_for="large", build="noarch: generic")
    counting(pit, "large")
    statuses = pit.build("-j", "3", env=EIGHT_CORES).statuses
    assert sorted(statuses.values()) == ["built", "built", "cached"]
    assert counts(pit)["large"] == 8
