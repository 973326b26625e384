"""--max-cost. Money is set aside before a call is sent, so calls in flight cannot overshoot the limit."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from failfirst.errors import InputError
from failfirst.models.prices import cost
from failfirst.models.request import Endpoint, Request
from failfirst.models.tokens import estimate_tokens
from failfirst.models.wire import OUTPUT_LIMITS
from failfirst.store.outcomes import TrialError, Usage

USUAL_OUTPUT = 300  # tokens of a reply that has not been seen yet
_MARGIN = 1.25


@dataclass
class Bill:
    dollars: float  # the guess, until the real amount is known


class Budget:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = self._set_aside = 0.0
        self._open = 0
        self._dearest: dict[str, float] = {}
        self._trying: set[str] = set()
        self._settled = asyncio.Condition()

    @asynccontextmanager
    async def allow(self, key: str, guess: float) -> AsyncIterator[Bill]:
        """`guess` serves until a sample with this key has shown what it costs, so that one goes alone."""
        async with self._settled:
            await self._settled.wait_for(
                lambda: key not in self._trying and (self._fits(key, guess) or not self._open)
            )
            if not self._fits(key, guess):
                raise TrialError("budget", f"one more call would pass --max-cost {self._limit:g}")
            bill = Bill(held := self._dearest.get(key, guess))
            self._trying |= {key} - self._dearest.keys()
            self._set_aside += held
            self._open += 1
        try:
            yield bill
            self._spent += bill.dollars
            self._dearest[key] = max(bill.dollars, self._dearest.get(key, 0))
        finally:
            self._trying.discard(key)
            self._open -= 1
            self._set_aside = self._set_aside - held if self._open else 0
            async with self._settled:
                self._settled.notify_all()

    def _fits(self, key: str, guess: float) -> bool:
        return self._spent + self._set_aside + self._dearest.get(key, guess) <= self._limit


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
