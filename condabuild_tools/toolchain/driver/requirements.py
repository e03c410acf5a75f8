"""Reads requirements from conda-build's MetaData."""

from typing import Any

from conda_build.utils import ensure_list

from .messages import Requirements


def requirements_of(metadata: Any) -> Requirements:
    keys = {name: f"requirements/{name}" for name in ("build", "host", "run")} | {"test": "test/requires"}
    # Only where there are any, so that the plans of other recipes stay as they were.
    if metadata.get_value("test/downstreams"):
        keys["downstreams"] = "test/downstreams"
    return {
        section: [str(spec).strip() for spec in ensure_list(metadata.get_value(key, [])) if spec]
        for section, key in keys.items()
    }
