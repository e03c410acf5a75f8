"""The programs that turn a recipe into packages. Each has a module here, with a function `create`."""

from importlib import import_module

from condabuild_tools.building.engines.engine import Engine
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.solving.build_directory import BuildDirectory


def engine_for(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    """Create the job's engine: rattler-build for a recipe.yaml, and else the one that `--engine` names."""
    name = "rattler" if prepared.job.is_v1 else prepared.options.engine
    engine: Engine = import_module(f"{__name__}.{name}").create(prepared, build_dir)
    return engine
