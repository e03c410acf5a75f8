"""The worker's end of a job: a process that sets up a workspace for one job and runs it there.

Being a process, it has the job's variables to itself and can be stopped at any point.
"""

import json
import os
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path

from condabuild_tools.building.build_cache import BuildStore
from condabuild_tools.building.run import run_job
from condabuild_tools.building.shared_cache import VARIABLE, SharedCache, shared_cache
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Event, JobOutput, JobStage, Notice
from condabuild_tools.core.files import digest, remove, write_atomically
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.secrets import mask
from condabuild_tools.execution import source_bundles
from condabuild_tools.execution.job_spec import JobSpec, WorkerReply, read_state, write_state
from condabuild_tools.execution.local import cores
from condabuild_tools.execution.worker_tasks import EVENT, OUTPUT
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import Workspace

_printing = threading.Lock()


def main(spec_file: str, reply_file: str, alongside: str) -> None:
    spec = JobSpec.model_validate_json(Path(spec_file).read_bytes())
    for name, value in spec.variables.items():
        if value is not None:
            os.environ[name] = value
        elif name not in script_environment.allowed():
            os.environ.pop(name, None)
    cache = Cache.default()
    root = (cache.work / f"spec-{digest(spec.job.id)[:12]}").resolve()
    with locked(root):
        try:
            remove(root)
            reply = _run(spec, root, cache, max(1, cores() // int(alongside)))
        except Exception as error:
            reply = WorkerReply(result=JobResult.of_error(spec.job, error))
        finally:
            remove(root)
    write_atomically(Path(reply_file), reply.model_dump_json())


def _run(spec: JobSpec, root: Path, cache: Cache, cpu_count: int) -> WorkerReply:
    entries = []
    for entry in spec.channels.sources:
        if entry.url in spec.folder_channels:
            update = {"url": str(root / entry.url), "name": spec.folder_channels[entry.url]}
            entry = entry.model_copy(update=update)
        entries.append(entry)
    workspace = Workspace(root, spec.channels.model_copy(update={"sources": entries, "recipes": {}}), cache)
    job = spec.job.under(root)
    state = workspace.job_state(job.id)
    write_state(state, spec.state)
    for name, text in spec.locks.items():
        write_atomically(workspace.lock_file(job.id).with_name(name), text)

    with Services(workspace, _report, sandboxed=spec.sandboxed) as services:
        shared = _writable(shared_cache(services))
        for folder, sha256 in spec.bundles.items():
            source_bundles.unpack(sha256, root / folder, shared, cache)
        dependencies = [
            replace(dependency, path=source_bundles.fetch(dependency.sha256, name, shared, cache))
            if name
            else dependency
            for dependency, name in spec.dependencies
        ]
        for dependency in dependencies:
            if dependency.path:
                shared.get_build(
                    spec.dependency_wheels.get(dependency.sha256, {}), dependency.path.parent.parent
                )
        result = run_job(job, dependencies, spec.options, services, lambda: cpu_count)

    kept = f"\nWork folder, on the worker: {result.work_folder}" if result.work_folder else ""
    result = replace(
        result,
        reason=result.reason.replace(str(job.recipe_file.parent), spec.recipe_folder),
        hint=(result.hint + kept).strip(),
        work_folder=None,
        log=None,
    )
    if not result.succeeded:
        return WorkerReply(result=result, state=read_state(state))
    store, key = BuildStore(cache), result.record.key
    # A job shares a build as best it can. Here, one that did not arrive is a failure.
    files = shared.put_build(store.folder(key), store.contents(key))
    wheels = {wheel.key: wheel.sha256 for wheel in result.record.wheels}
    return WorkerReply(result=result, files=files, wheels=wheels, state=read_state(state))


def _writable(shared: SharedCache | None) -> SharedCache:
    if not (shared and shared.can_write):
        raise RecipesError(
            f"${VARIABLE} keeps the worker from writing to the build cache", hint="Unset it there."
        )
    shared.is_asked_first = True
    return shared


def _report(event: Event) -> None:
    if isinstance(event, JobOutput):
        line = OUTPUT + event.line
    elif isinstance(event, JobStage | Notice):
        line = EVENT + mask(json.dumps(asdict(event)))
    else:
        return
    with _printing:
        sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
