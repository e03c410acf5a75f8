"""What it costs to schedule jobs that do nothing, on this machine and on a Dask farm on 127.0.0.1.

    python benchmarks/scheduling.py [--jobs 250 500 1000] [--repeats 3]

The jobs form families of ten, in which nine need the first. On Dask they take the real way through dispatch,
the scheduler and two worker processes; only the build itself, and with it all file transfer, is left out.
"""

import argparse
import contextlib
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.core import platforms
from condabuild_tools.core.events import silent
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.results import JobResult
from condabuild_tools.execution import local
from condabuild_tools.execution.cluster import Cluster
from condabuild_tools.execution.dispatch import Dispatcher, Needs, Ticket
from condabuild_tools.execution.scheduler import schedule
from condabuild_tools.execution.worker_tasks import TOPIC

FAMILY = 10
WORKERS = 2


def empty_plan(count):
    here = platforms.native()
    needs = [(f"job{n - n % FAMILY}",) if n % FAMILY else () for n in range(count)]
    return Plan(
        tuple(Job(f"job{n}", "r", Path("r"), "cpu", here, here, needs=needs[n]) for n in range(count))
    )


def timed(plan, executor):
    started = time.perf_counter()
    results = schedule(plan, executor, silent, lambda result: None)
    seconds = time.perf_counter() - started
    assert [result.status for result in results] == ["built"] * len(plan.jobs)
    return seconds


def locally(plan):
    with (
        mock.patch.object(local, "run_job", lambda job, *_: JobResult(job, "built")),
        local.LocalExecutor(BuildOptions(), None, WORKERS) as executor,
    ):
        return timed(plan, executor)


def answer_at_once(spec, alongside):
    from distributed import get_worker

    worker = get_worker()
    worker.log_event(TOPIC, {"key": worker.get_current_task(), "reply": "built"})


class EmptyJobsOnFarm:
    capacity = sys.maxsize

    def __init__(self, dispatcher):
        self._dispatcher = dispatcher

    def submit(self, job, dependencies):
        ticket, done = Ticket(job.id, Needs(job.build_subdir), "", print), Future()
        ticket.answer.add_done_callback(
            lambda answer: done.set_result(
                JobResult(job, "failed" if answer.exception() else answer.result())
            )
        )
        self._dispatcher.submit(ticket)
        return done


@contextlib.contextmanager
def farm():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"dask://127.0.0.1:{port}"
    scheduler = f"--host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = [
        f"distributed.cli.dask_scheduler {scheduler}",
        *[f"condabuild_tools worker {address} -j 1"] * WORKERS,
    ]
    with contextlib.ExitStack() as stack:
        for words in commands:
            process = subprocess.Popen([sys.executable, "-m", *words.split()], stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
        cluster = stack.enter_context(contextlib.closing(Cluster(address)))
        cluster.client.wait_for_workers(WORKERS, timeout=120)
        dispatcher = stack.enter_context(Dispatcher(cluster.client, silent, answer_at_once))
        yield lambda plan: timed(plan, EmptyJobsOnFarm(dispatcher))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, nargs="+", default=[250, 500, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    print(f"{'executor':<10}{'jobs':>6}{'seconds':>10}{'ms a job':>10}   (median of {given.repeats})")
    with farm() as on_dask:
        for name, run in (("local", locally), ("dask", on_dask)):
            run(empty_plan(FAMILY))
            for count in given.jobs:
                seconds = statistics.median(run(empty_plan(count)) for _ in range(given.repeats))
                print(f"{name:<10}{count:>6}{seconds:>10.3f}{seconds / count * 1000:>10.3f}", flush=True)


if __name__ == "__main__":
    main()
