"""boa's `conda mambabuild`, with the older conda-build that it needs."""

from condabuild_tools.building.engines.engine import Engine
from condabuild_tools.building.engines.stock import StockEngine
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.toolchain.environments import BOA


def create(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    return StockEngine(prepared, build_dir, BOA, "conda-mambabuild")
