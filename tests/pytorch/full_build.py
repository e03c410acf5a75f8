"""Build PyTorch 1.13.1 as a user would: from its git URL into a channel. Then install it and use it.

python -m tests.pytorch.full_build FOLDER cpu-minimal --python 3.9 --python 3.10
python -m tests.pytorch.full_build FOLDER cu118-minimal
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from tests.pytorch.sources import assembled
from tests.pytorch.upstream import upstream
from tests.pytorch.workspace import shipped_workspace
from tests.support.programs import conda_forge_prefix, program

#: A later Python may take this share of the compilations that libtorch and the first Python took.
MOST_FOR_BINDINGS = 0.15


def build(workspace, variant, pythons):
    """Returns the job of the shared build."""
    words = ["pytorch", f"--variant={variant}", "--release=1.13.1", *(f"--python={each}" for each in pythons)]
    with upstream("pytorch") as git_settings:
        start = time.monotonic()
        process = workspace.start("build", *words, "--publish=local", "--json", env=git_settings, stderr=None)
        printed, _ = process.communicate()
    if process.returncode:
        raise SystemExit(process.returncode)
    print(f"Fetched, built, audited, tested and published in {(time.monotonic() - start) / 60:.0f} min")
    return next(job for job in json.loads(printed)["jobs"] if job["recipe"] == "pytorch")


def check_compilations(job):
    for filename, counts in job["compilations"].items():
        print(f"{filename}: {sum(counts.values())} compilations, {counts['hits']} from the compiler cache")
    totals = [sum(counts.values()) for counts in job["compilations"].values()]
    for later in totals[2:]:
        print(f"A later Python took {later / sum(totals[:2]):.1%} of the compilations of the first")
        assert later <= MOST_FOR_BINDINGS * sum(totals[:2])


def check_device_code(workspace, job):
    """The audit passes over a package that has none, so ask it for an architecture that was not built."""
    [libtorch] = [file for file in job["packages"] if Path(file).name.startswith("libtorch-")]
    rules = workspace.write("rules.yaml", "cuda_architectures: [9.0]")
    audit = workspace.run("audit", "--no-install", "--rules", rules, libtorch, status=1)
    assert "no device code for 9.0, only for 8.6" in audit.out
    print("The audit finds device code for 8.6")


def install(folder, *specs):
    """Make FOLDER/environment anew with micromamba, from the channel that was just published to."""
    prefix = folder / "environment"
    shutil.rmtree(prefix, ignore_errors=True)
    channels = ["--override-channels", "-c", (folder / "channel").as_uri(), "-c", "conda-forge"]
    options = ["--no-rc", "--strict-channel-priority", "--yes", "--quiet", "--root-prefix", folder / "mamba"]
    subprocess.run([program("micromamba"), "create", "-p", prefix, *channels, *options, *specs], check=True)
    return prefix


def train(prefix, recipe, variant):
    python = [prefix / "bin/python", "-I"]
    if variant.startswith("cu"):
        stack = ["--version=1.13.1", "--blas=mkl", "--cuda=11.8", "--cudnn=8.9.7", "--magma"]
        subprocess.run([*python, recipe / "check_build.py", *stack], check=True)
    # MKL_VERBOSE makes MKL print each call, which shows that the training really goes through it.
    environment = os.environ | {"MKL_VERBOSE": "1"}
    lines = subprocess.check_output([*python, recipe / "train.py", "cpu"], env=environment, text=True)
    calls = lines.count("MKL_VERBOSE SGEMM")
    assert calls, "The training made no call to MKL."
    accuracy = next(line for line in lines.splitlines() if line.startswith("accuracy"))
    print(f"{accuracy} ({calls} calls to MKL's SGEMM)")


def run_cpp_program(libtorch, recipe, folder, toolkit):
    """With the machine's own compiler, and nothing of PyTorch but the folder `libtorch`."""
    assert not list(libtorch.glob("bin/python*"))
    tools = conda_forge_prefix("cmake 3.31.*", "ninja") / "bin"
    env = {"PATH": os.pathsep.join([str(tools), os.defpath])}
    options = ["-GNinja", f"-DCMAKE_PREFIX_PATH={libtorch}"]
    if toolkit:
        # This nvcc takes GCC 11 at most.
        host_compiler = conda_forge_prefix("gxx_linux-64 11.*") / "bin/x86_64-conda-linux-gnu-g++"
        env |= {
            "CUDACXX": f"{toolkit}/bin/nvcc",
            "CUDAHOSTCXX": str(host_compiler),
            "TORCH_CUDA_ARCH_LIST": "8.6",
        }
        options.append(f"-DCUDA_TOOLKIT_ROOT_DIR={toolkit}")
    shutil.rmtree(folder, ignore_errors=True)
    for command in (
        ["cmake", "-S", recipe / "program", "-B", folder, *options],
        ["cmake", "--build", folder],
    ):
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    subprocess.run([folder / "fit_line"], env=env, check=True)


def main(folder, variant, pythons):
    workspace, recipe = shipped_workspace(folder), folder / "recipes/pytorch"
    toolkit = assembled("cuda") if variant.startswith("cu") else None
    workspace.env |= {"CUDA_HOME": str(toolkit)} if toolkit else {}
    job = build(workspace, variant, pythons)
    check_compilations(job)
    if toolkit:
        check_device_code(workspace, job)

    for python in pythons or ["3.10"]:
        train(install(folder, "pytorch", f"python={python}"), recipe, variant)
    run_cpp_program(install(folder, "libtorch"), recipe, folder / "program", toolkit)
    for used in ("environment", "mamba"):
        shutil.rmtree(folder / used)

    archive = workspace.run("bundle", "libtorch", "-c", "local", f"--variant={variant}", "--json").json[
        "bundle"
    ]
    print(f"{Path(archive).name}: {Path(archive).stat().st_size / 1e6:.0f} MB")
    shutil.rmtree(folder / "libtorch", ignore_errors=True)
    subprocess.run(["unzip", "-q", archive], cwd=folder, check=True)
    run_cpp_program(folder / "libtorch", recipe, folder / "program", toolkit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="receives a copy of the workspace, and its channel")
    parser.add_argument("variant", choices=["cpu-minimal", "cu118-minimal"])
    parser.add_argument("--python", action="append", default=[])
    given = parser.parse_args()
    main(given.folder.resolve(), given.variant, given.python)
