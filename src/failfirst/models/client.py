"""Sends calls: a bounded number at once, with bounded retries. Only a model's own answer is a Reply."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from failfirst.conversation.replies import Reply
from failfirst.errors import RunStopped
from failfirst.models import pace
from failfirst.models.audit import check_count
from failfirst.models.call import Call
from failfirst.models.faults import Transient, diagnose, given_up
from failfirst.models.providers import read_key
from failfirst.models.request import Endpoint

if TYPE_CHECKING:
    from failfirst.models.transport import Transport

# Tries of one call, by fault. A busy server's are many, since Pace knows when to give up on it.
TRIES = {"busy": 50, "broken": 5, "hung": 2, "unreachable": 5}
_TRIES_IF_NEVER_REACHED = 2

logging.getLogger("stamina").addHandler(logging.NullHandler())  # else every retry prints a line


class _Line:
    """What the client has learnt about one model on one server."""

    def __init__(self, endpoint: Endpoint, concurrency: int) -> None:
        self.key = read_key(endpoint)
        self.pace = pace.Pace(concurrency)
        self.reached = False
        self.stopped: str | None = None

    def may_retry(self, fault: Transient, tries: int) -> bool:
        if fault.kind == "busy" and self.pace.hopeless:
            return False
        never_reached = fault.kind == "unreachable" and not self.reached
        return tries < (_TRIES_IF_NEVER_REACHED if never_reached else TRIES[fault.kind])


class Client:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._places = asyncio.Semaphore(concurrency)
        self._lines: dict[tuple[str, str, str | None], _Line] = {}
        self._transport: Transport | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def send(self, call: Call) -> Reply:
        """Raises TrialError if this trial is spoiled, and RunStopped if every other would be too."""
        endpoint = call.endpoint
        name = (str(endpoint), endpoint.base_url, endpoint.api_key_env)
        if name not in self._lines:
            self._lines[name] = _Line(endpoint, self._concurrency)
        line = self._lines[name]
        try:
            reply = await self._persist(call, line)
        except RunStopped as stop:
            line.stopped = str(stop)
            raise
        check_count(call, reply)
        return reply

    async def _persist(self, call: Call, line: _Line) -> Reply:
        try:
            return await self._try(call, line)  # outside stamina, which costs a third as much as the call
        except Transient as fault:
            return await self._retry(call, line, [fault])

    async def _retry(self, call: Call, line: _Line, first: list[Transient]) -> Reply:
        import stamina

        tries: Counter[str] = Counter()

        async def again() -> Reply:
            if first:
                raise first.pop()
            return await self._try(call, line)

        def back_off(fault: BaseException) -> bool | float:
            if not isinstance(fault, Transient):
                return False
            tries[fault.kind] += 1
            if not line.may_retry(fault, tries[fault.kind]):
                return False
            return 0.0 if fault.kind == "busy" else fault.wait or True  # a busy server's pause is in Pace

        wait = pace.FIRST_WAIT
        retrying = stamina.AsyncRetryingCaller(
            attempts=None, timeout=None, wait_initial=wait, wait_jitter=wait, wait_max=16 * wait
        )
        try:
            return await retrying(back_off, again)
        except Transient as fault:
            raise given_up(call.endpoint, fault) from None

    async def _try(self, call: Call, line: _Line) -> Reply:
        if not self._transport:
            from failfirst.models.transport import Transport

            self._transport = Transport()
        async with self._places, line.pace as started:
            if line.stopped:
                raise RunStopped(line.stopped)
            answer = await self._transport.post(call.endpoint, call.body, line.key)
            line.reached = True
            if answer.status == 200 and not answer.error:
                with suppress(ValueError):
                    reply = call.read(answer.document)
                    line.pace.answered()
                    return reply
            fault = diagnose(call.endpoint, answer, line.key)
            if isinstance(fault, Transient) and fault.kind == "busy":
                line.pace.refused(started, fault.wait)
            raise fault
