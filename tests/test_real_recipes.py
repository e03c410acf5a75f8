"""Real conda-forge recipes, taken from their published packages and used unedited."""

import json

import pytest

from condabuild_tools.core import archive
from tests.pytorch.debian import Debian
from tests.support.programs import CACHE
from tests.support.published import add_published_recipe, download_metadata, published_record, sdist

pytestmark = pytest.mark.slow

PINNING = "2026.03.23.08.57.16"
KINDS = {
    "C": "zlib bzip2 xz zstd libffi openssl libcurl sqlite libpng hdf5 fftw git jq libxml2 xorg-libx11",
    "C++": "fmt yaml-cpp libabseil libprotobuf eigen cmake ninja libopenblas libboost libarrow tbb",
    "Rust": "ripgrep uv pydantic-core cryptography",
    "Python": "psutil numpy scipy pandas pillow lxml h5py markupsafe matplotlib-base",
    "noarch": "requests six toolz jinja2 click pytest setuptools",
    "interpreters": "python perl r-base",
    "CUDA": "cuda-cudart cuda-nvrtc nccl cudnn libmagma cupy pytorch torchvision",
}


@pytest.mark.parametrize("name", [name for names in KINDS.values() for name in names.split()])
def test_it_imports_and_plans_to_its_published_name_and_version(pit, name):
    record = published_record(name)
    pit.write("variants/cpu.yaml", f"conda_forge_pinning: {PINNING}")
    imported = pit.run("import", download_metadata(record), "--json").json
    # As a user would: take over the pins that `import` reports, and build for the Python that was published.
    pins = {key: values for key, values in imported["lacking_pins"].items() if values}
    pins |= {
        key: values for key, values in imported["origin_pins"].items() if key in ("python", "is_python_min")
    }
    if name == "cudnn":
        # Its CUDA version comes from a migration, not from the global pinning.
        pins["cuda_compiler_version"] = imported["origin_pins"]["cuda_compiler_version"]
    env = {"CF_CUDA_ENABLED": "True"} if name in KINDS["CUDA"] else {}
    pit.write("variants/cpu.yaml", json.dumps({"conda_forge_pinning": PINNING, "pins": pins, "env": env}))

    planned = pit.plan()

    outputs = [(each["name"], each["version"]) for job in planned.jobs.values() for each in job["outputs"]]
    assert (name, str(record.version)) in outputs


def debian_source(package):
    return Debian(CACHE.root / "test-programs" / "debian").source(package)


@pytest.mark.parametrize(
    ("spec", "source"),
    [
        pytest.param("psutil 5.9.8 py312*", lambda: sdist("psutil", "5.9.8"), id="C extension"),
        pytest.param("iniconfig 2.0.0 pyhd8ed1ab_1", lambda: sdist("iniconfig", "2.0.0"), id="noarch"),
        pytest.param(
            "platformdirs 4.3.7 pyh29332c3_0",
            lambda: sdist("platformdirs", "4.3.7"),
            id="noarch recipe.yaml",
        ),
        pytest.param("bzip2 1.0.8 hda65f42_10", lambda: debian_source("bzip2/bookworm"), id="C with patches"),
        pytest.param(
            "typing-extensions 4.11.0 hd8ed1ab_0",
            lambda: sdist("typing_extensions", "4.11.0"),
            id="several outputs",
        ),
    ],
)
def test_it_rebuilds_to_its_published_filename(pit, spec, source):
    name, record = add_published_recipe(pit.root, spec)
    # An old noarch package would otherwise be tested with a Python that came years after it.
    pit.edit("variants/published.yaml", '"pins"', '"constraints": ["python <3.13"], "pins"')

    built = pit.build(name, "--variant", "published", "--source", f"{name}={source()}")

    assert archive.stem(record.file_name) in [archive.stem(package.name) for package in built.packages]
