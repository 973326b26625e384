"""How trials are drawn. These are the flags that every command which calls a model shares."""

from dataclasses import dataclass
from typing import Literal

from failfirst.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    concurrency: int | None = None  # model calls, or environment trials, at once
    fresh: bool = False
    offline: bool = False
    export: bool = False
    max_cost: float | None = None  # dollars
    sandbox: Literal["bwrap", "none"] = "bwrap"
    keep: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.fresh and self.offline:
            raise InputError("--fresh draws new samples and --offline forbids that; give one of them")
        if self.concurrency is not None and self.concurrency < 1:
            raise InputError("--concurrency must be 1 or more")
        if self.max_cost is not None and not self.max_cost >= 0:
            raise InputError("--max-cost must be 0 or more dollars")

    @property
    def most_calls(self) -> int:
        return self.concurrency or 16

    @property
    def most_environments(self) -> int:
        """Fewer, since they share this machine's cores, and an agent that runs out of time has failed."""
        return self.concurrency or 8
