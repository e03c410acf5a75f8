"""Finalises one job's recipe, and builds it if the `recipes` process asks for that."""

import json
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from conda_build import build, environ, render, utils

from . import patches
from .configuration import make_config
from .corrections import correct_conda_build
from .fast_packaging import speed_up_packaging
from .fast_rendering import speed_up_rendering
from .for_windows import cross_build_for_windows
from .link import Link
from .messages import PlannedOutput, Proceed
from .requirements import requirements_of


def run(
    link: Link,
    *,
    recipe: str,
    folder: str,
    subdir: str,
    build_subdir: str,
    clobber_file: str | None,
    reads_source: bool,
    wants_recipes: bool,
    error_overlinking: bool,
    error_overdepending: bool,
) -> None:
    """Finalise the recipe and solve its environments, wait at the call `resolved`, and then build."""
    warnings.simplefilter("ignore", UserWarning)
    logging.disable(logging.INFO)
    speed_up_rendering()
    correct_conda_build()
    cross_build_for_windows(subdir)
    patches.fetch_sources_through(link, folder, reads_source=reads_source)
    patches.solve_and_link_through(link)
    config = make_config(
        folder,
        subdir,
        build_subdir,
        output_folder=str(Path(folder, "output")),
        clobber_sections_file=clobber_file,
        error_overlinking=error_overlinking,
        error_overdepending=error_overdepending,
    )
    (rendered,) = render.render_recipe(
        recipe, config=config, permit_unsatisfiable_variants=False, bypass_env_check=True
    )
    top = rendered.metadata
    build.get_all_replacements(top.config.variant)
    outputs = render.expand_outputs([rendered])
    packaged = [output for _, output in outputs if not output.skip()]
    link.call("planned", outputs=[_describe(output) for output in packaged])
    for metadata in _environment_owners(top, packaged):
        _solve_environments(metadata)
    recipes = [render.output_yaml(output.copy()) for output in packaged] if wants_recipes else []
    proceed: Proceed = link.call("resolved", recipes=recipes)
    os.environ.update(proceed["variables"])
    patches.speed_up_building(link, proceed["variables"], proceed["launcher"])
    if sys.platform == "win32":
        from .on_windows import pass_variables_to_batch_files

        pass_variables_to_batch_files(link, proceed["variables"])
    speed_up_packaging(link, top.config, len(packaged))
    patches.reuse_outputs(outputs)
    build.build(
        top,
        stats=None,
        need_source_download=rendered.need_download,
        need_reparse_in_env=rendered.need_reparse,
        notest=True,
        provision_only=proceed["provision_only"],
    )
    if proceed["provision_only"] and not any(Path(top.config.work_dir).glob("build_env_setup.*")):
        build.write_build_scripts(top, ":", "")


def _describe(output: Any) -> PlannedOutput:
    exports = output.get_value("build/run_exports") or {}
    index = json.loads(json.dumps(output.info_index()))
    return {
        "index": {**index, "subdir": "noarch" if output.noarch or output.noarch_python else index["subdir"]},
        "run_exports": exports if isinstance(exports, dict) else {"weak": utils.ensure_list(exports)},
        "test_requires": requirements_of(output)["test"],
        "test_suffixes": [Path(name).suffix for name in _test_scripts(output)],
    }


def _test_scripts(output: Any) -> list[str]:
    if not output.is_output:
        return [file.name for file in Path(output.path).glob("run_test.*")]
    described = (each for each in output.get_section("outputs") if each.get("name") == output.name())
    return [each["test"]["script"] for each in described if (each.get("test") or {}).get("script")]


def _environment_owners(top: Any, outputs: list[Any]) -> list[Any]:
    """List what conda-build will make environments for: each output, and the recipe as a whole."""
    if any(output.name() == top.name() for output in outputs):
        return outputs
    whole = top.copy()
    for section in ("build", "host"):
        utils.insert_variant_versions(whole.meta.get("requirements", {}), whole.config.variant, section)
    render.add_upstream_pins(whole, False, None, [])
    return [whole, *outputs]


def _solve_environments(metadata: Any) -> None:
    wanted = {role: metadata.ms_depends(role) for role in ("build", "host")}
    if metadata.build_is_host or not metadata.is_cross:
        wanted = {"build": [*wanted["build"], *wanted["host"]]}
    for role, specs in wanted.items():
        environ.get_package_records(None, specs, role, subdir=getattr(metadata.config, f"{role}_subdir"))
