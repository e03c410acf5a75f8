"""Recipes over the small channel's `liba`, and ways to look at a migration."""

import re

COMPILER = "  c_compiler: cc\n  c_compiler_version: 5\n"


def pin(pit, **pins):
    lines = "".join(f"  {key}: {value}\n" for key, value in pins.items())
    pit.write("variants/cpu.yaml", f"pins:\n{lines}")


def recipe(pit, name, *, host=(), run=(), v1=False, exports=False, script="echo built", noarch=False):
    """Its package holds one file, with the version of `liba` that it was built against."""
    write = f"mkdir -p $PREFIX/share; (cat $PREFIX/share/liba.txt || true) > $PREFIX/share/{name}.txt"
    build = ["number: 0  # raised by migrations", "script:", f"  - {write}", f"  - {script}"]
    build += ["noarch: generic"] * noarch
    needs = []
    for section, specs in (("host", host), ("run", run)):
        needs += [f"{section}:", *(f"  - {spec}" for spec in specs)] if specs else []
    if exports:
        pinned = f"{'$' * v1}{{{{ pin_subpackage('{name}', exact={v1}) }}}}"
        (needs if v1 else build).extend(["run_exports:", f"  - {pinned}"])
    text = "build:\n" + "".join(f"  {line}\n" for line in build)
    text += "requirements:\n" * bool(needs) + "".join(f"  {line}\n" for line in needs)
    return (pit.recipe_yaml if v1 else pit.recipe)(name, text)


def numbers(pit):
    files = sorted(pit.root.glob("recipes/*/*.yaml"))
    return {file.parent.name: int(re.search(r"number: (\d+)", file.read_text())[1]) for file in files}


def migrate(pit, *words, **options):
    return pit.run("migrate", "--json", *words, **options)


def states(outcome):
    """Each job's state, by its id without the variant `cpu` and the platform."""
    jobs = outcome.json["migration"]["jobs"]
    return {job["id"].replace("/cpu/linux-64", ""): job["state"] for job in jobs}


def snapshot(pit):
    return {path: path.is_file() and path.read_bytes() for path in pit.root.rglob("*")}


def published(pit):
    return sorted(path.stem for path in pit.root.glob("channel/*/*.conda"))
