"""boa's `conda mambabuild`, with the older conda-build that it needs."""

from condabuild_tools.building.engines.engine import Engine
from condabuild_tools.building.engines.stock import StockEngine
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.solving.workbench import Workbench
from condabuild_tools.toolchain.environments import BOA


def create(prepared: PreparedJob, bench: Workbench) -> Engine:
    return StockEngine(prepared, bench, BOA, "conda-mambabuild")
