"""The dispatcher, with a real scheduler and workers in this process, when messages go astray."""

import json

import pytest
from distributed import Client, LocalCluster, get_worker

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.execution import dispatch, worker_tasks
from condabuild_tools.execution.dispatch import Dispatcher, Needs, Ticket
from tests.support.waiting import wait_for

PATIENCE = 120
NEEDS = Needs(platforms.native())


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def send(dispatcher, spec="{}"):
    ticket = Ticket("job", NEEDS, spec, lambda worker, line: None)
    dispatcher.submit(ticket)
    return ticket


def answer(spec, alongside):
    worker = get_worker()
    worker.log_event(worker_tasks.TOPIC, {"key": worker.get_current_task(), "reply": "built"})


def give_up(spec, alongside):
    """End as a job does whose worker is told to retire."""


@pytest.fixture
def failing_surveys(monkeypatch):
    """A list with an entry for each of the coming surveys that is to fail."""
    failures, describe = [], worker_tasks.describe_worker

    def flaky(*arguments):
        try:
            failures.pop()
        except IndexError:
            return describe(*arguments)
        raise OSError("too many open files")

    monkeypatch.setattr(worker_tasks, "describe_worker", flaky)
    return failures


def test_a_job_outlasts_one_failed_survey_of_every_worker(client, failing_surveys):
    failing_surveys += [1, 2]
    with Dispatcher(client, silent, answer) as dispatcher:
        assert send(dispatcher).answer.result(PATIENCE) == "built"


def test_workers_that_never_answered_are_asked_again_for_the_next_job(client, failing_surveys):
    failing_surveys += range(1000)
    with Dispatcher(client, silent, answer) as dispatcher:
        with pytest.raises(RecipesError, match=r"fits no worker.*too many open files"):
            send(dispatcher).answer.result(PATIENCE)
        failing_surveys.clear()
        assert send(dispatcher).answer.result(PATIENCE) == "built"


def test_a_worker_that_did_not_answer_gets_jobs_later(client, failing_surveys, monkeypatch):
    monkeypatch.setattr(dispatch, "SURVEY_ATTEMPTS", 1)
    monkeypatch.setattr(dispatch, "ASK_AGAIN_SECONDS", 0)
    failing_surveys.append(1)
    used = set()

    def both_are_used():
        for ticket in [send(dispatcher) for _ in range(4)]:
            ticket.answer.result(PATIENCE)
            used.add(ticket.worker)
        return len(used) == 2

    with Dispatcher(client, silent, answer) as dispatcher:
        wait_for(both_are_used, seconds=PATIENCE)


def test_an_outcome_whose_event_is_lost_still_arrives(client):
    with Dispatcher(client, silent) as dispatcher:
        client.unsubscribe_topic(worker_tasks.TOPIC)
        # It is no job, so the real task ends soon, with a crash.
        with pytest.raises(RecipesError, match="its process ended with status"):
            send(dispatcher, json.dumps({})).answer.result(PATIENCE)


def test_a_job_that_ends_with_no_outcome_is_tried_again_and_then_fails(client, monkeypatch):
    monkeypatch.setattr(dispatch, "EVENT_SECONDS", 0)
    with Dispatcher(client, silent, give_up) as dispatcher, pytest.raises(RecipesError, match="attempt 3"):
        send(dispatcher).answer.result(PATIENCE)
