"""The audit's rules. Each module here lists its functions in `CHECKS`, and all of them run."""

import pkgutil
from collections.abc import Callable, Iterator
from importlib import import_module

from condabuild_tools.audit.evidence import Evidence
from condabuild_tools.core.record import AuditFinding

Check = Callable[[Evidence], Iterator[AuditFinding]]


def all_checks() -> list[Check]:
    checks: list[Check] = []
    for module in pkgutil.iter_modules(__path__):
        checks += import_module(f"{__name__}.{module.name}").CHECKS
    return checks
