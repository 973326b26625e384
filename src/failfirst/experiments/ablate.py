"""Which of the rules that a test removes together carries it? Each is removed alone, then in groups."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2
from typing import TypeVar

from failfirst.experiments.prove import Rigour, TestRun
from failfirst.rules.file import Rule
from failfirst.store.results import TestResult
from failfirst.tasks import together
from failfirst.trials.plan import load_plans

LARGEST_GROUP = 4

T = TypeVar("T")


@dataclass(frozen=True)
class Ablation:
    name: str
    alone: list[TestResult]  # one for each rule
    group: TestResult | None  # of rules that cover for each other
    rest: TestResult | None  # of the others that can each go, if they cannot all go
    unsettled: list[TestResult]  # removals of several rules that got no answer
    comparisons: int

    @property
    def findings(self) -> list[TestResult]:
        return [*self.alone, *filter(None, [self.rest])]

    @property
    def carriers(self) -> list[TestResult]:
        return [result for result in self.alone if result.verdict == "proven"]

    @property
    def undecided(self) -> list[TestResult]:
        return [result for result in self.alone if _breaks(result) is None]


async def ablate(whole: TestRun, rules: Sequence[Rule], watched: list[TestRun]) -> Ablation:
    """The arm with all rules is that of `whole`, so its samples are reused. New proofs join `watched`."""
    test, sampler = whole.plan.test, whole.sampler
    comparisons = len(rules) + most_questions(len(rules)) + 1
    places = asyncio.Semaphore(sampler.context.options.calls_at_once)
    results: dict[frozenset[Rule], TestResult] = {}

    async def without(removed: Sequence[Rule]) -> TestResult:
        if (key := frozenset(removed)) not in results:
            async with places:
                narrowed = replace(test, removed=sorted(removed, key=rules.index), removes_all=False)
                [plan] = load_plans([narrowed])
                watched.append(
                    test_run := TestRun(plan, sampler, Rigour(seeks_effect=False, comparisons=comparisons))
                )
                await test_run.run()
                results[key] = test_run.result()
                watched.remove(test_run)
        return results[key]

    async def breaks(removed: Sequence[Rule]) -> bool | None:
        return _breaks(await without(removed))

    alone = await together(without([rule]) for rule in rules)
    spare = [rule for rule, result in zip(rules, alone, strict=True) if _breaks(result) is False]
    group = await smallest_group(spare, breaks)
    # A second group, or a large one, must not leave its members looking needless.
    rest = [rule for rule in spare if rule not in group]
    rest_matters = len(rest) > 1 and await breaks(rest)
    sampler.export()
    return Ablation(
        test.name,
        alone,
        group=results[frozenset(group)] if group else None,
        rest=results[frozenset(rest)] if rest_matters else None,
        unsettled=[result for key, result in results.items() if len(key) > 1 and _breaks(result) is None],
        comparisons=comparisons,
    )


async def smallest_group(
    spare: Sequence[T], breaks: Callable[[Sequence[T]], Awaitable[bool | None]]
) -> list[T]:
    """A few of `spare`, none of which breaks the test alone, that break it together; or none.

    A question with no answer ends the search: taken for a no, it would draw a bystander into the group.
    """
    if len(spare) < 2 or not await breaks(spare):
        return []
    group: list[T] = []
    while spare and len(group) < LARGEST_GROUP:
        holds, broken = 0, len(spare)  # the shortest start of `spare` that breaks it ends in a member
        while broken - holds > 1:
            middle = (holds + broken) // 2
            if (answer := await breaks([*spare[:middle], *group])) is None:
                return []
            holds, broken = (holds, middle) if answer else (middle, broken)
        spare, group = spare[: broken - 1], [spare[broken - 1], *group]
        if len(group) > 1 and (answer := await breaks(group)) is not False:
            return group if answer else []
    return []


def most_questions(rules: int) -> int:
    """That `smallest_group` can ask."""
    return 1 + min(rules, LARGEST_GROUP) * (ceil(log2(rules)) + 1)


def _breaks(result: TestResult) -> bool | None:
    if result.verdict == "proven":
        return True
    # A rule that stands twice leaks into its own control, which is one way to cover for it.
    return False if result.verdict == "vacuous" or result.cause == "leak" else None
