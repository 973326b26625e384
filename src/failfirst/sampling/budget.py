"""--max-cost. Money is set aside before a call is sent, so calls in flight cannot overshoot the limit."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from failfirst.conversation.replies import Reply, Usage
from failfirst.errors import InputError, TrialError
from failfirst.models.prices import cost
from failfirst.models.protocols.wire import OUTPUT_LIMITS
from failfirst.models.request import Endpoint, Request
from failfirst.models.tokens import estimate_tokens

USUAL_OUTPUT = 300  # tokens of a reply that has not been seen yet
_MARGIN = 1.25


@dataclass(eq=False)
class Bill:
    dollars: float  # what is set aside, until the real amount is known


class Budget:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = 0.0
        self._open: set[Bill] = set()
        self._dearest: dict[str, float] = {}
        self._trying: set[str] = set()
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def allow(self, key: str, guess: float) -> AsyncIterator[Bill]:
        """`guess` serves until a sample with this key has shown what it costs, so that one goes alone."""
        while key in self._trying or (self._open and not self._fits(self._dearest.get(key, guess))):
            self._settled.clear()
            await self._settled.wait()
        self._require(dollars := self._dearest.get(key, guess))
        self._open.add(bill := Bill(dollars))
        if key not in self._dearest:
            self._trying.add(key)
        try:
            yield bill
            self._spent += bill.dollars
            self._dearest[key] = max(bill.dollars, self._dearest.get(key, 0))
        finally:
            self._trying.discard(key)
            self._open.remove(bill)
            self._settled.set()

    def extend(self, bill: Bill, endpoint: Endpoint, replies: Sequence[Reply]) -> None:
        """Sets aside enough for those replies of a trial and for one more."""
        costs = [cost(endpoint, reply.usage) or 0 for reply in replies]
        if (more := sum(costs) + _MARGIN * max(costs, default=0) - bill.dollars) > 0:
            self._require(more)
            bill.dollars += more

    def _fits(self, dollars: float) -> bool:
        return self._spent + sum(bill.dollars for bill in self._open) + dollars <= self._limit

    def _require(self, dollars: float) -> None:
        if not self._fits(dollars):
            raise TrialError("budget", f"one more call would pass --max-cost {self._limit:g}")


def expected_usage(endpoint: Endpoint, request: Request) -> Usage:
    limits = [endpoint.params[name] for name in OUTPUT_LIMITS if isinstance(endpoint.params.get(name), int)]
    return Usage(max(1, estimate_tokens(request)), min([USUAL_OUTPUT, *limits]))


def guess_cost(endpoint: Endpoint, request: Request) -> float:
    """On the high side: a tokenizer may count more, and a first call pays for filling the prompt cache."""
    require_prices([endpoint])
    usual = expected_usage(endpoint, request)
    tokens = round(usual.input_tokens * _MARGIN)
    usages = (Usage(tokens, usual.output_tokens, cache_write_tokens=written) for written in (0, tokens))
    return max(cost(endpoint, usage) or 0 for usage in usages)


def require_prices(endpoints: Iterable[Endpoint | None]) -> None:
    for endpoint in filter(None, endpoints):
        if cost(endpoint, Usage(1)) is None:
            raise InputError(
                f"--max-cost needs the price of {endpoint}, which is not known; "
                "set `params: {price: {input: N, output: N}}`, in dollars a million tokens"
            )
