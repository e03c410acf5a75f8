"""Writes a random recipe, in either format, that builds against the small channel."""

import hashlib
import io
import random
import tarfile
from dataclasses import dataclass

from tests.support.small_channel import PYTHONS

PATCH = "--- a/greeting.txt\n+++ b/greeting.txt\n@@ -1 +1 @@\n-hello\n+patched\n"
#: Each leaves something in the folder $OUT that packaging has to deal with.
PAYLOADS = [
    "echo true > $OUT/run.sh && chmod 755 $OUT/run.sh",
    "echo secret > $OUT/private && chmod 600 $OUT/private",
    "echo $PREFIX > $OUT/prefix.txt",
    r"printf '\0%s\0' $PREFIX > $OUT/prefix.bin",
    "ln -s name.txt $OUT/relative",
    "ln -s $OUT/name.txt $OUT/absolute",
    "touch $OUT/.hidden $OUT/empty",
    'mkdir $OUT/sub && echo x > "$OUT/sub/with space"',
    "echo $PKG_NAME $PKG_VERSION $PKG_BUILDNUM > $OUT/identity.txt",
    "echo ${CC:-none} ${MODE:-none} ${FROM_VARIANT:-none} > $OUT/variables.txt",
    "ls $PREFIX/conda-meta | sed -n /json/p > $OUT/host.txt",
    "cat $BUILD_PREFIX/share/tool.txt > $OUT/tool.txt || true",
    "find . -name '*.txt' | sort | xargs cat /dev/null > $OUT/source.txt",
]


@dataclass(frozen=True)
class Only:
    """A list item under a condition."""

    condition: str
    value: str


def portable(script):
    """Without the lines that leave what a noarch package may not hold."""
    return [line for line in script if "ln -s" not in line and "prefix.bin" not in line]


def write_recipe(pit, seed):
    """Write recipes/thing and the variant. Odd seeds give a recipe.yaml."""
    _Generator(pit, seed).write()


class _Generator:
    def __init__(self, pit, seed):
        self.pit = pit
        self.random = random.Random(seed)
        self.is_v1 = bool(seed % 2)
        self.pins = {}
        self.has_env = False
        # Plain conda-build takes long to install one.
        self.has_python = self.chance(0.3 if self.is_v1 else 0.12)

    def chance(self, share):
        return self.random.random() < share

    def some(self, items, share=0.4):
        return [item for item in items if self.chance(share)]

    def jinja(self, expression):
        return f"{'$' * self.is_v1}{{{{ {expression} }}}}"

    def key(self, in_meta, in_v1):
        return in_v1 if self.is_v1 else in_meta

    def file(self, name, text):
        self.pit.write(f"recipes/thing/{name}", text)

    def write(self):
        self.choose_pins()
        version = self.random.choice(["1.0", "2022.10", "3.1.4.post1", "0.9.1rc1"])
        identity = {"name": "thing", "version": f'"{version}"'}
        recipe = {"source": self.sources(), "build": self.build_identity()}
        names = [f"thing-{part}" for part in ("core", "extra", "more")[: self.random.choice([0, 0, 2, 2, 3])]]
        if names:
            recipe = {self.key("package", "recipe"): identity, **recipe}
            recipe |= self.outputs(names)
        else:
            package = self.package("thing", [])
            recipe = {"package": identity, **recipe, **package, "build": recipe["build"] | package["build"]}
        recipe["about"] = {"summary": "A generated recipe", "license": "MIT"}
        if self.chance(0.5):
            self.file("LICENSE", "Anyone may.\n")
            recipe["about"]["license_file"] = "LICENSE"
        if not self.is_v1 and not names and self.chance(0.2):
            self.file("recipe_append.yaml", "requirements:\n  run:\n    - checker\n")
        if not self.is_v1 and self.chance(0.15):
            self.file("recipe_clobber.yaml", "about:\n  summary: Clobbered\n")
        self.file(self.key("meta.yaml", "recipe.yaml"), self.text(recipe))

    def choose_pins(self):
        """Spread the pins over the variant and the recipe's own file."""
        choices = {
            "liba": [["1.0"], ["2"], ["1", "2.0"]],
            "c_compiler_version": [["5"], ["6"], ["5", "6"]],
            "flavour": [["fast"], ["fast", "lean"]],
            "python": [PYTHONS[1:], PYTHONS],
        }
        axes = self.random.sample(list(choices), self.random.choice([0, 1, 1, 2]))
        self.pins = {
            key: each[-1] if key in axes else self.random.choice(each[:-1]) for key, each in choices.items()
        }
        variant, own = {"c_compiler": ["cc"]}, {}
        for key, values in self.pins.items():
            (own if self.chance(0.4) else variant)[key] = [f'"{value}"' for value in values]
        settings = {"pins": variant}
        for place, holder in ((own, own), (variant, settings)):
            if len(axes) == 2 and set(axes) <= place.keys() and self.chance(0.6):
                holder["zip_keys"] = [sorted(axes)]
        self.has_env = self.chance(0.3)
        if self.has_env:
            settings["env"] = {"FROM_VARIANT": "yes indeed"}
        self.pit.write("variants/cpu.yaml", self.text(settings))
        if own:
            self.file(
                "variants.yaml" if self.is_v1 and self.chance(0.6) else "conda_build_config.yaml",
                self.text(own),
            )

    def sources(self):
        sources = []
        if self.chance(0.6):
            self.pit.write("src/greeting.txt", "hello\n")
            self.file("src/greeting.txt", "hello\n")
            sources.append({"path": self.random.choice(["src", "../../src"])})
            if self.chance(0.4):
                self.file("greeting.patch", PATCH)
                sources[0]["patches"] = ["greeting.patch"]
        if self.chance(0.3):
            archive = self.pit.root / "second.tar.gz"
            with tarfile.open(archive, "w:gz") as tar:
                member = tarfile.TarInfo("second-1.0/second.txt")
                member.size = 7
                tar.addfile(member, io.BytesIO(b"second\n"))
            checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
            sources.append(
                {
                    "url": archive.as_uri(),
                    "sha256": checksum,
                    self.key("folder", "target_directory"): "second",
                }
            )
        return sources

    def build_identity(self):
        build = {"number": self.random.choice([0, 3, 12])}
        if len(self.pins["flavour"]) > 1 and self.chance(0.3):
            build["skip"] = ['flavour == "lean"'] if self.is_v1 else 'true  # [flavour == "lean"]'
        return build

    def script(self, name):
        lines = [f"OUT=$PREFIX/share/{name}", "mkdir -p $OUT", f"echo {name} > $OUT/name.txt"]
        return lines + self.some(PAYLOADS)

    def outputs(self, names):
        """They build for themselves, or take their files from one shared build."""
        outputs, top = [], {}
        if is_shared := self.chance(0.4):
            script = [line for name in names for line in portable(self.script(name))]
            requirements = {
                "build": self.some([self.jinja('compiler("c")')], 0.6),
                "host": self.some(["libb 1.*"]),
            }
            if self.is_v1:
                outputs.append(
                    {"staging": {"name": "all"}, "requirements": requirements, "build": {"script": script}}
                )
            else:
                self.file("build.sh", "\n".join(script) + "\n")
                if len(self.pins["c_compiler_version"]) > 1:
                    # Each compiler's build would write the outputs under the same filenames.
                    requirements["build"] = []
                top["requirements"] = requirements
        for position, name in enumerate(names):
            output = self.package(name, names[:position], is_output=True, is_shared=is_shared)
            outputs.append({"package": {"name": name}, **output} if self.is_v1 else {"name": name, **output})
        return {**top, "outputs": outputs}

    def package(self, name, earlier, *, is_output=False, is_shared=False):
        kinds = ["binary", "binary", "generic"]
        kinds += ["python", "noarch python"] * 2 * (self.has_python and not is_shared)
        kind = self.random.choice(kinds)
        build, requirements = {}, self.requirements(name, earlier, kind)
        package = {"build": build, "requirements": requirements}
        script = self.script(name)
        if kind in ("generic", "noarch python"):
            build["noarch"] = kind.split()[-1]
            script = portable(script)
        if "python" in kind:
            module = name.replace("-", "_")
            script += ["mkdir -p $SP_DIR", f"echo 'def main() -> None:pass' > $SP_DIR/{module}.py"]
            points = {"entry_points": self.some([f"{name} = {module}:main"], 0.6)}
            build |= {"python": points} if self.is_v1 else points
        if self.chance(0.4):
            script.append(f"echo {self.jinja('flavour') if self.is_v1 else '$flavour'} > $OUT/flavour.txt")
        if is_shared:
            (build if self.is_v1 else package)["files"] = [
                f"share/{name}/**" if self.is_v1 else f"share/{name}"
            ]
            package |= {"inherit": "all"} if self.is_v1 else {}
        else:
            self.add_script(package, name, script, is_output)
        if not self.is_v1:
            for key in ("run_exports", "ignore_run_exports", "ignore_run_exports_from"):
                build[key] = requirements.pop(key, [])
        package[self.key("test", "tests")] = self.tests(name, kind)
        return package

    def add_script(self, package, name, script, is_output):
        build = package["build"]
        if (is_output and not self.is_v1) or self.chance(0.4):
            filename = f"make-{name}.sh" if is_output else "build.sh"
            self.file(filename, "\n".join(script).replace("${{ flavour }}", "$flavour") + "\n")
            if is_output:
                (build if self.is_v1 else package)["script"] = filename
        else:
            build["script"] = script
        if self.chance(0.3) and not self.is_v1:
            build["script_env"] = ["MODE=fast"]
        elif self.chance(0.3) and self.is_v1 and build.get("script") is script:
            build["script"] = {"content": script, "env": {"MODE": "fast"}}
        if self.has_env and is_output and not self.is_v1:
            # Nothing else brings a variable to an output's script under plain conda-build.
            build.setdefault("script_env", []).append("FROM_VARIANT")

    def requirements(self, name, earlier, kind):
        is_binary = kind in ("binary", "python")
        build = self.some(["tool", *[self.jinja('compiler("c")')] * is_binary])
        host = self.some(["liba", "libb", "data"] if is_binary else ["data"])
        run = self.some(["checker >=1", Only('flavour == "fast"', "data")], 0.25)
        bound = self.key("max_pin", "upper_bound")
        if "liba" in host and self.chance(0.4):
            run.append(self.jinja(f'pin_compatible("liba", {bound}="x.x")'))
        if "python" in kind:
            host.append("python")
            run.append("python")
        if earlier and self.chance(0.7):
            # With several builds of the other output, a range would leave a test's environment open.
            extent = "exact=True" if self.is_v1 else 'max_pin="x.x"'
            run = [spec for spec in run if "pin_compatible" not in str(spec)]
            run.append(self.jinja(f'pin_subpackage("{earlier[0]}", {extent})'))
            # Its own could conflict with those of the other output.
            host = [name for name in host if name not in ("liba", "libb")]
        requirements = {"build": build, "host": host, "run": run}
        requirements[self.key("run_constrained", "run_constraints")] = self.some(["absent >=2"], 0.2)
        requirements["run_exports"] = self.some([self.jinja(f'pin_subpackage("{name}", {bound}="x")')], 0.3)
        by_name, from_package = self.some(["ccrt"], 0.15), self.some(["libb"] * ("libb" in host), 0.3)
        if self.is_v1:
            return requirements | {"ignore_run_exports": {"by_name": by_name, "from_package": from_package}}
        return requirements | {"ignore_run_exports": by_name, "ignore_run_exports_from": from_package}

    def tests(self, name, kind):
        commands, files = [f"test -e $PREFIX/share/{name}/name.txt"], self.some(["answer.txt"])
        if files:
            self.file("answer.txt", "42\n")
            commands.append("grep 42 answer.txt")
        requires = self.some([self.random.choice(["checker", "checker 1.*"])])
        imports = [name.replace("-", "_")] if "python" in kind else []
        if self.chance(0.15):
            return None
        if not self.is_v1:
            return {"requires": requires, "files": files, "imports": imports, "commands": commands}
        tests = [{"requirements": {"run": requires}, "files": {"recipe": files}, "script": commands}]
        tests += [
            {"python": {"imports": imports, "pip_check": self.random.choice(["true", "false"])}}
        ] * bool(imports)
        with_tools = {
            "requirements": {"build": ["tool"], "run": ["checker 2.*"]},
            "script": ["grep 2 $PREFIX/share/checker.txt"],
        }
        return tests + self.some(
            [with_tools, {"package_contents": {"files": [f"share/{name}/name.txt"]}}], 0.25
        )

    def text(self, document):
        return "\n".join(self.lines(document)) + "\n"

    def lines(self, value):
        """As people write YAML: in blocks, with Jinja unquoted and without empty sections."""
        if isinstance(value, Only):
            return (
                self.lines({"if": value.condition, "then": value.value})
                if self.is_v1
                else [f"{value.value}  # [{value.condition}]"]
            )
        if isinstance(value, list):
            items = filter(None, map(self.lines, value))
            return [f"{'  ' if number else '- '}{line}" for item in items for number, line in enumerate(item)]
        if not isinstance(value, dict):
            return [] if value is None else [str(value)]
        lines = []
        for key, each in value.items():
            if (inner := self.lines(each)) and isinstance(each, dict | list):
                lines += [f"{key}:", *(f"  {line}" for line in inner)]
            elif inner:
                lines.append(f"{key}: {inner[0]}")
        return lines
