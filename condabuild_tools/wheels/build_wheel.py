"""One package's wheel for one variant."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import remove
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.wheels.embedded import evidence_files
from condabuild_tools.wheels.layout import WheelContents, project_of, read_contents
from condabuild_tools.wheels.packing import Identity, amend, pack, requirements_of, wheel_version
from condabuild_tools.wheels.repairing import is_elf, repair

_ARCHITECTURES = {"64": "x86_64"}


def make_wheel(
    artifact: Artifact,
    job: Job,
    variant: str,
    family: Mapping[str, Artifact],
    installed: Sequence[Package],
    prefix: Path,
    build_dir: BuildDirectory,
) -> Path:
    """Pack and repair a package's wheel, and give it its licences and its SBOM.

    The package and its run requirements are `installed` in `prefix`. `family` are those of them built here.
    """
    unpacked = build_dir.unpacked(artifact)
    contents = read_contents(artifact, unpacked, prefix, build_dir.folder)
    is_pure = artifact.package.subdir == "noarch"
    has_binaries = not is_pure and any(map(is_elf, contents.files.values()))
    identity = Identity(
        project_of(artifact, unpacked),
        wheel_version(artifact.index["version"], None if is_pure else variant),
        artifact.index.get("build_number", 0),
        "py3-none-any" if is_pure else _platform_tags(contents, job.subdir, prefix, has_binaries),
    )
    dated = {
        name: wheel_version(each.index["version"], None)
        for name, each in family.items()
        if each.index["version"].endswith(f".dev{job.relabel.nightly_date}")
    }
    requires = contents.requires if job.wheel.requires is None else job.wheel.requires
    folder = build_dir.inside(build_dir.folder / "wheel_work")
    remove(folder)
    moment = int(build_dir.variables.get("SOURCE_DATE_EPOCH", 0))
    wheel = pack(contents, identity, requirements_of(requires, dated), moment, folder)
    if has_binaries:
        wheel = repair(wheel, prefix, [*job.wheel.exclude, *_others_libraries(contents, prefix)], build_dir)
    info, report = identity.info_folder, build_dir.services.report
    evidence = evidence_files(
        build_dir.inside(wheel), info, artifact, build_dir.folders(installed), prefix, report
    )
    return amend(wheel, info, evidence, moment, build_dir.inside(folder / "finished"))


def python_tag(prefix: Path) -> str:
    """Return a tag such as `cp312-cp312`. A free-threaded Python's build string ends in `t`."""
    for record in prefix.glob("conda-meta/python-3.*.json"):
        if found := re.fullmatch(r"python-3\.(\d+)\.(?!.*pypy).*?(t?)", record.stem):
            return f"cp3{found[1]}-cp3{found[1]}{found[2] or ('m' if int(found[1]) < 8 else '')}"
    raise RecipesError("wheels are made only for CPython 3")


def _platform_tags(contents: WheelContents, subdir: str, prefix: Path, has_binaries: bool) -> str:
    stable = next((tag.rpartition("-")[0] for tag in contents.tags if "-abi3-" in tag), None)
    architecture = subdir.partition("-")[2]
    system = "linux" if has_binaries else "manylinux_2_17"
    return f"{stable or python_tag(prefix)}-{system}_{_ARCHITECTURES.get(architecture, architecture)}"


def _others_libraries(contents: WheelContents, prefix: Path) -> set[str]:
    """Name the libraries that other Python packages bring, as torch does libtorch. A copy would clash."""
    found = {file.name for file in prefix.glob("lib/python3*/site-packages/**/lib*.so*")}
    return found - {name.rpartition("/")[2] for name in contents.files}
