"""A worker process: it takes requests as DBOS workflows, and those of any worker that has gone silent."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, repeat

from dbos import DBOS, DBOSConfig, SetWorkflowID

from promptward.errors import InvalidInput
from promptward.registry import Registry
from promptward.results.runs import Origin
from promptward.store.workers import LEFT
from promptward_server.workers.duties import DUTIES
from promptward_server.workers.gates import Gate

SILENT_SECONDS = 10
_BEAT_SECONDS = 1
_EXIT_SECONDS = 8
_POLL_SECONDS = 0.1
_GATES_AT_ONCE = 8
# Fixed, so that a newer release takes up what an older one left. A step holds no state of its own.
_WORKFLOW_VERSION = "1"

log = logging.getLogger("promptward")


class Worker:
    """One whose `origin` is local shares its samples with the commands that are run on the same database."""

    def __init__(self, registry: Registry, calls_per_provider: int, origin: Origin = "worker") -> None:
        if registry.is_remote:
            raise InvalidInput(
                f"A worker needs a database's URL, and {registry.location} is a server. Check PROMPTS_URL."
            )
        self._registry, self._limit, self._origin = registry, calls_per_provider, origin
        self.name = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._gates: dict[int, Gate] = {}
        self._batches: dict[int, asyncio.Task[bool]] = {}
        self._offered: set[int] = set()
        self._beats: Iterator[int] = count(1)
        self._beating = threading.Lock()
        self._heard: dict[str, tuple[int, float]] = {}
        self.stopping = asyncio.Event()

    async def run_until_a_signal(self, announce: Callable[[str], None], *, or_stdin_closes: bool) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._end_the_process)
        if or_stdin_closes:
            loop.add_reader(sys.stdin, self._on_stdin_closed)
        await self.run(announce)

    async def run(self, announce: Callable[[str], None]) -> None:
        """Until `stopping` is set. What it was running then passes to another worker, or to the next."""
        # Known before it holds any workflow, or its death would go unnoticed.
        self._send_beat()
        self._launch()
        announce(f"Worker {self.name} is running on {self._registry.location}, in {os.getcwd()}")  # noqa: PTH109
        duties = [self._every(_POLL_SECONDS, self._take_requests), self._every(_BEAT_SECONDS, self._beat)]
        duties += (self._every(seconds, partial(duty, self._registry, self.name)) for seconds, duty in DUTIES)
        tasks = list(map(asyncio.create_task, duties))
        await self.stopping.wait()
        for task in (running := [*tasks, *self._batches.values()]):
            task.cancel()
        await asyncio.wait(running, timeout=SILENT_SECONDS / 2)
        await asyncio.gather(*(gate.close() for gate in self._gates.values()), return_exceptions=True)
        self._beats = repeat(LEFT)
        with suppress(Exception):
            self._send_beat()
        DBOS.destroy(destroy_registry=True)

    def _on_stdin_closed(self) -> None:
        asyncio.get_running_loop().remove_reader(sys.stdin)
        self._end_the_process()

    def _end_the_process(self) -> None:
        """DBOS waits for ever for a database that is down. Whatever is cut short, another worker takes up."""
        self.stopping.set()
        deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()

    def _launch(self) -> None:
        url = self._registry.url
        config: DBOSConfig = {
            "name": "promptward",
            "system_database_url": f"{url}.workflows"
            if url.startswith("sqlite")
            else f"postgresql:{url.partition(':')[2]}",
            "dbos_system_schema": "promptward_workflows",
            "executor_id": self.name,
            "application_version": _WORKFLOW_VERSION,
            "sys_db_pool_size": 4,
            "log_level": "WARNING",
        }
        DBOS(config=config)

        @DBOS.step(name="batch")
        async def batch(request_id: int) -> bool:
            return await self._next_batch(request_id)

        @DBOS.workflow(name="gate", max_recovery_attempts=None)
        async def gate(request_id: int) -> None:
            while await batch(request_id):
                pass

        self._workflow = gate
        DBOS.launch()

    async def _next_batch(self, request_id: int) -> bool:
        if not self.stopping.is_set():
            gate = self._gates.setdefault(
                request_id, Gate(self._registry, self.name, request_id, self._limit, self._origin)
            )
            self._batches[request_id] = task = asyncio.create_task(gate.next_batch())
            await asyncio.wait([task])
            self._batches.pop(request_id, None)
        if self.stopping.is_set():
            # Ending the step, even with an error, would end the workflow instead of leaving it to another worker.
            await asyncio.Event().wait()
        return task.result()

    async def _every(self, seconds: float, duty: Callable[[], Awaitable[None]]) -> None:
        failing = False
        while True:
            try:
                await duty()
                failing = False
            except Exception as error:
                # Nobody can be heard while the database is away.
                self._heard.clear()
                if not failing:
                    log.warning("The worker waits. %s", str(error).partition("\n")[0])
                failing = True
            await asyncio.sleep(seconds)

    async def _take_requests(self) -> None:
        """A workflow's id is its request's, so of several workers only one starts it."""
        waiting = await asyncio.to_thread(self._registry.list_requests)
        self._offered &= (still_open := {request.id for request in waiting})
        # Here and not in the step, because a workflow that another worker took over has no further step.
        for ended in self._gates.keys() - still_open:
            if not ((batch := self._batches.get(ended)) and not batch.done()):
                await self._gates.pop(ended).close()
        for request in waiting:
            if request.id not in self._offered and len(self._gates) < _GATES_AT_ONCE:
                with SetWorkflowID(f"gate-{request.id}-{request.at.timestamp():.6f}"):
                    await DBOS.start_workflow_async(self._workflow, request.id)
                self._offered.add(request.id)
                return

    def _send_beat(self) -> dict[str, int]:
        """One at a time: a beat that outlives its cancelled task must not overwrite the last."""
        with self._beating:
            return self._registry.beat(self.name, next(self._beats))

    async def _beat(self) -> None:
        beats, now = await asyncio.to_thread(self._send_beat), time.monotonic()
        heard = ((name, beat, self._heard.get(name)) for name, beat in beats.items() if name != self.name)
        self._heard = {name: last if last and last[0] == beat else (beat, now) for name, beat, last in heard}
        for name, (beat, since) in list(self._heard.items()):
            if beat == LEFT or now - since > SILENT_SECONDS:
                if taken := await DBOS.recover_workflows_async([name]):
                    log.info("Worker %s is gone. Its %s promotions are taken up.", name, len(taken))
                await asyncio.to_thread(self._registry.forget_worker, name)
