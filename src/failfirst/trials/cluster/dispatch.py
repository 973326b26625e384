"""The caller's side: picks a worker for each trial, sends what it lacks, and tries another if it is lost.

The caller picks, since left to itself Dask drops a worker's idle copy of a fixture and sends it again.
"""

import asyncio
import hashlib
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import distributed
import msgspec
from msgspec.structs import replace

from failfirst.conversation.replies import Reply
from failfirst.errors import FailfirstError, InputError, RunStopped, TrialError
from failfirst.models.call import Call
from failfirst.models.request import Request
from failfirst.outcomes import Outcome
from failfirst.sampling.options import Options
from failfirst.trials.cluster import session as session
from failfirst.trials.cluster.workers import Worker, WorkerList
from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob

TRIES = 3  # a trial that itself kills workers must not take the whole cluster


class _Order(NamedTuple):
    function: Callable[..., session.Answer]
    digest: str
    shared: object  # the large part, which many orders share
    arguments: tuple[object, ...]

    @property
    def is_trial(self) -> bool:
        return self.function is session.attempt


@asynccontextmanager
async def on_cluster(options: Options) -> AsyncIterator["Dispatcher"]:
    dispatcher = Dispatcher(options)
    try:
        yield dispatcher
    finally:
        await dispatcher.close()


class Dispatcher:
    """It connects at the first trial, so a run that finds all its samples stored needs no cluster."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._workers = WorkerList(options)
        self._keeper: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._places = asyncio.Semaphore(options.calls_at_once)
        self._names: WeakKeyDictionary[Call, tuple[str, str]] = WeakKeyDictionary()

    async def close(self) -> None:
        self._fail(RunStopped("the run has ended"))
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])

    async def send(self, call: Call) -> Reply:
        # Both arms, every later step and all tests on the same window share this part.
        history = Request("", call.request.messages, call.request.tools)
        if call not in self._names:
            self._names[call] = hashlib.sha256(msgspec.json.encode(history)).hexdigest(), uuid.uuid4().hex
        digest, name = self._names[call]
        rest = replace(call.request, messages=[], tools=[])
        reply, _ = await self._carry_out(_Order(session.send, digest, history, (name, call.endpoint, rest)))
        assert isinstance(reply, Reply)
        return reply

    async def attempt(self, fixture: EnvironmentFixture, job: EnvironmentJob) -> Outcome:
        outcome, worker = await self._carry_out(_Order(session.attempt, fixture.digest, fixture, (job,)))
        assert isinstance(outcome, Outcome)
        if outcome.error_kind == "environment":  # it may be this one machine's fault
            return replace(outcome, error=f"{worker}: {outcome.error}")
        return replace(outcome, kept=f"{outcome.kept} ({worker})") if outcome.kept else outcome

    async def _carry_out(self, order: _Order) -> tuple[Reply | Outcome, Worker]:
        self._keeper = self._keeper or asyncio.create_task(self._workers.keep(self._fail))
        async with self._places:
            for _ in range(TRIES):
                worker = await self._pick(order)
                answer = await self._try(order, worker)
                if isinstance(answer, TrialError):
                    raise answer
                if isinstance(answer, FailfirstError):
                    raise type(answer)(f"{worker}: {answer}")
                if answer is not None:
                    return answer, worker
                self._workers.drop(worker)
        raise self._failure or TrialError("transport", f"this trial lost its worker {TRIES} times")

    async def _pick(self, order: _Order) -> Worker:
        def load(worker: Worker) -> tuple[float, bool]:
            return (worker.trials + worker.calls) / worker.places, order.digest not in worker.shared

        while not self._failure:
            workers = self._workers.workers.values()
            if order.is_trial and self._options.sandbox == "none":
                _check_alone(Counter(worker.host for worker in workers))
            if free := [w for w in workers if not order.is_trial or w.trials < w.places]:
                return min(free, key=load)
            self._workers.changed.clear()
            await self._workers.changed.wait()
        raise self._failure

    async def _try(self, order: _Order, worker: Worker) -> session.Answer:
        """None if the worker was lost. An answer that it gives after that is never read."""
        task = asyncio.create_task(self._submit(order, worker))
        worker.trials += order.is_trial
        worker.calls += not order.is_trial
        try:
            ends: list[asyncio.Future[Any]] = [task, worker.lost]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            return task.result() if task.done() and not task.cancelled() else None
        finally:
            task.cancel()
            worker.trials -= order.is_trial
            worker.calls -= not order.is_trial
            self._workers.changed.set()

    async def _submit(self, order: _Order, worker: Worker) -> session.Answer:
        if order.digest not in worker.shared:
            worker.shared[order.digest] = asyncio.create_task(self._workers.put(order.shared, worker.address))
        try:
            shared = await asyncio.shield(worker.shared[order.digest])
            future = self._workers.client.submit(
                order.function,
                worker.lease.key,
                shared,
                *order.arguments,
                workers=[worker.address],
                priority=0 if order.is_trial else 1,  # a call frees its place at once
                pure=False,
            )
        except Exception:  # the worker or the scheduler went away, and the workers will find out which
            return None
        try:
            answer: session.Answer = await future
        except (CancelledError, distributed.KilledWorker, OSError):
            return None
        except Exception as error:
            return RunStopped(f"{type(error).__name__}: {error}; see its log")
        finally:
            future.release()
        return answer

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        for worker in list(self._workers.workers.values()):
            self._workers.drop(worker)
        self._workers.changed.set()


def _check_alone(hosts: Counter[str]) -> None:
    for host, count in hosts.items():
        if count > 1:
            raise InputError(
                f"--sandbox none: the {count} workers on {host} would share its ports and spoil each other's "
                "trials; start one worker a host, or use the sandbox"
            )
