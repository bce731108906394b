"""Repeated kill -9, at moments that no test chose by hand."""

import itertools
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.errors import Unavailable
from promptward.registry import Registry
from tests.fake_model import follows_instructions
from tests.faults.audit import audit
from tests.project import wait_until
from tests.servers import running, server_process

pytestmark = [pytest.mark.slow, pytest.mark.on_a_database]


def slowly(call):
    time.sleep(0.02)
    return follows_instructions(call)


def test_a_promotion_that_is_killed_again_and_again(project, model):
    project.approve(cases=[f"c{number}" for number in range(40)], gate={"policy": "not_worse"})
    project.release()
    chance, kills, grades, model.answer = random.Random(0), 0, set(), slowly
    while kills < 5:
        live, version = project.live(), project.push(f"after{kills}")
        while project.live() == live:
            enough = len(model.calls) + chance.randint(1, 120)
            with project.spawn("promote", "support", version) as process:
                wait_until(lambda: len(model.calls) >= enough or process.poll() is not None)  # noqa: B023
                time.sleep(chance.uniform(0, 0.1))
                committed = set(project.sql("SELECT id, run_id, attempt, passed FROM grades"))
                process.kill()
                output = process.communicate()
            assert process.returncode in (0, -signal.SIGKILL), output
            assert process.returncode or project.live() == live + 1
            assert grades <= committed <= (grades := set(project.sql("SELECT id, run_id, attempt, passed FROM grades")))
            kills += bool(process.returncode)
            audit(project.url)
    assert [event["to_version"] for event in project.json("history", "support")] == list(range(1, project.live() + 1))


class Writers:
    """They push, label and report without a pause, and remember what was acknowledged."""

    def __init__(self):
        self.versions, self.moves, self.calls, self._numbers = {}, [], [], itertools.count()

    def _push(self, registry, number):
        [pushed] = registry.push([Draft(Kind.PROMPT, "busy", {"template": f"text {number}"})])
        self.versions[pushed.version] = f"text {number}"
        self.moves.append(registry.set_label("busy", "staging", pushed.version))

    def _report(self, registry, number):
        registry.record_observations([{"id": f"call-{number}", "prompt": "busy", "version": 1}])
        self.calls.append(f"call-{number}")

    @contextmanager
    def writing(self, server):
        def repeat(write):
            with Registry(server.url, token=server.token) as registry:
                while not done.is_set():
                    with suppress(Unavailable):
                        write(registry, next(self._numbers))
                    time.sleep(0.005)

        done = threading.Event()
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(repeat, each) for each in (self._push, self._report, self._report)]
            try:
                yield
            finally:
                done.set()
        for writer in writers:
            writer.result()

    def check(self, registry):
        assert {
            each: registry.fetch("busy", version=each).prompt.render().text for each in self.versions
        } == self.versions
        history = registry.history("busy")
        assert [move for move in self.moves if move not in history] == []
        stored = registry.list_observations("busy", most=10_000)
        assert set(self.calls) <= {each.id for each in stored}


def test_a_server_and_its_worker_that_are_killed_under_writes(project, model):
    names = ["first", "second", "third"]
    for name in names:
        project.approve(name=name, cases=[f"c{number}" for number in range(40)]), project.push(name=name)
    project.run("push", project.write("busy.yaml", {"template": "text"}))
    token, writers, requests, model.answer = None, Writers(), [], slowly
    for name in names:
        with (
            running("worker", database=project.url) as worker,
            server_process(project.url, "--no-worker", token=token) as server,
            Registry(server.url, token=(token := server.token)) as remote,
            writers.writing(server),
        ):
            calls, moves, reports = len(model.calls), len(writers.moves), len(writers.calls)
            requests.append(remote.request_promotion(name, 1).id)
            wait_until(lambda: len(writers.moves) > moves + 5 and len(writers.calls) > reports + 5)  # noqa: B023
            wait_until(lambda: len(model.calls) > calls + 20)  # noqa: B023
            worker.kill(), server.process.kill()
            worker.wait(), server.process.wait()
        audit(project.url)
    with running("worker", database=project.url):
        assert [project.json("follow", request)["promoted"] for request in requests] == [True] * len(names)
    assert [len(project.json("history", name)) for name in names] == [1] * len(names)
    audit(project.url)
    with Registry() as registry:
        writers.check(registry)
