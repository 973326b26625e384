"""One model on one server. Calls are paced, and a fault that may pass is tried a bounded number of times."""

import logging
from collections import Counter
from contextlib import suppress

from failfirst.conversation.replies import Reply
from failfirst.errors import RunStopped
from failfirst.models import pace
from failfirst.models.call import Call
from failfirst.models.http.credentials import read_credentials
from failfirst.models.http.faults import TRIES, Answer, Transient, diagnose, given_up, refuses_streaming
from failfirst.models.http.transport import TIMEOUT, Transport
from failfirst.models.model import CallLimit
from failfirst.models.request import Endpoint

_TRIES_IF_NEVER_REACHED = 2

logging.getLogger("stamina").addHandler(logging.NullHandler())  # else every retry prints a line


class HttpModel:
    def __init__(self, endpoint: Endpoint, limit: CallLimit) -> None:
        self._credentials = read_credentials(endpoint)
        self._limit = limit
        self._pace = pace.Pace(limit.size)
        self._transport = Transport(endpoint, self._credentials)
        self._streaming = True  # until the server shows that it cannot stream properly
        self._reached = False  # the server has answered at least once
        self._stopped: str | None = None  # why no further call is sent

    async def close(self) -> None:
        await self._transport.close()

    async def answer(self, call: Call) -> Reply:
        try:
            try:
                return await self._try(call)  # outside stamina, which costs a third as much CPU as the call
            except Transient as fault:
                return await self._retry(call, fault)
        except RunStopped as stop:
            self._stopped = str(stop)
            raise

    async def _retry(self, call: Call, first_fault: Transient) -> Reply:
        import stamina

        tries: Counter[str] = Counter()

        async def attempt() -> Reply:
            if not tries:  # stamina has to see the first fault too, or it would not wait after it
                raise first_fault
            return await self._try(call)

        def back_off(fault: BaseException) -> bool | float:
            """Returns False to give up, True for stamina's own wait, or the seconds to wait."""
            if not isinstance(fault, Transient):
                return False
            tries[fault.kind] += 1
            if not self._may_retry(fault, tries[fault.kind]):
                return False
            if fault.kind == "busy":
                return 0.0  # Pace makes every call wait
            return fault.wait or True

        wait = pace.FIRST_WAIT
        retrying = stamina.AsyncRetryingCaller(
            attempts=None, timeout=None, wait_initial=wait, wait_jitter=wait, wait_max=16 * wait
        )
        try:
            return await retrying(back_off, attempt)
        except Transient as fault:
            raise given_up(call.endpoint, fault) from None

    def _may_retry(self, fault: Transient, tries: int) -> bool:
        if fault.kind == "busy" and self._pace.hopeless:
            return False
        if fault.kind == "unreachable" and not self._reached:
            return tries < _TRIES_IF_NEVER_REACHED
        return tries < TRIES[fault.kind]

    async def _try(self, call: Call) -> Reply:
        async with self._limit, self._pace as started:
            if self._stopped:
                raise RunStopped(self._stopped)
            answer, reply = await self._exchange(call)
            if reply:
                self._pace.answered()
                return reply
            fault = diagnose(call.endpoint, answer, self._credentials)
            if isinstance(fault, Transient) and fault.kind == "busy":
                self._pace.refused(started, fault.wait)
            raise fault

    async def _exchange(self, call: Call) -> tuple[Answer, Reply | None]:
        """Asks for a stream, and for a whole answer if the stream is refused, unreadable or has no counts."""
        was_answered = False
        if self._streaming:
            answer, reply = await self._post(call, call.encoded.streamed_body)
            is_counted = reply is not None and reply.usage.input_tokens > 0
            unusable = not is_counted if answer.streamed else refuses_streaming(answer)
            if not unusable:
                return answer, reply
            was_answered = answer.streamed
        answer, reply = await self._post(call, call.body)
        if was_answered:
            call.discarded += 1
        if reply:
            self._streaming = False
        return answer, reply

    async def _post(self, call: Call, body: bytes) -> tuple[Answer, Reply | None]:
        answer = await self._transport.post(body, call.endpoint.params.get("timeout", TIMEOUT))
        self._reached = True
        if answer.status == 200 and not answer.error:
            with suppress(ValueError):
                return answer, call.read(answer.document)
        return answer, None
