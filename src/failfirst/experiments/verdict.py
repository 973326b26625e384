"""The verdict rule: what two tallies show, and how many trials to draw next if they show nothing yet.

Trials come in rounds whose sizes depend only on earlier rounds, so concurrency changes no verdict.
`control` is None in a test with one arm.
"""

from failfirst.experiments.evidence import Rates, advantage
from failfirst.store.results import Tally, Verdict

HOPELESS = 5  # errors, if they also outnumber the valid trials
_LONGEST_ROUND = 10  # of those that only sharpen the difference


def decide(tested: Tally, control: Tally | None, rates: Rates) -> Verdict | None:
    if rates.fails(tested):
        return "failed"
    if control is None:
        return "passed" if rates.holds(errors_failed(tested)) else None
    if rates.holds(tested) and rates.holds(control):
        return "vacuous"
    tested, control = errors_failed(tested), errors_passed(control)
    differ = advantage(tested, control, rates.high) >= rates.enough_to_differ
    return "proven" if rates.holds(tested) and rates.fails(control) and differ else None


def is_hopeless(arm: Tally) -> bool:
    return arm.errors >= HOPELESS and arm.errors > arm.valid


def next_round(tested: Tally, control: Tally | None, rates: Rates, room: tuple[int, int]) -> tuple[int, int]:
    """Trials to draw in each arm, within the `room` that each has left. None in either ends the test."""
    if decide(tested, control, rates) or is_hopeless(tested):
        return 0, 0
    more = min(_to_settle(tested, errors_failed(tested), rates), room[0])
    if control is None:
        return more, 0
    if rates.holds(control) and rates.holds(tested):
        return 0, 0
    if is_hopeless(control):  # `failed` needs no control
        return 0 if rates.holds(tested) else more, 0
    if not more and not rates.holds(tested):
        return 0, 0
    more_control = min(_to_settle(control, errors_passed(control), rates), room[1])
    if more or more_control or not rates.fails(control):
        return more, more_control
    return _to_differ(errors_failed(tested), errors_passed(control), rates, room)


def _to_settle(arm: Tally, at_worst: Tally, rates: Rates) -> int:
    """The first trial goes alone: it fills the prompt cache, and it shows which way the arm leans."""
    if not arm.valid:
        return max(1, min(arm.errors, HOPELESS - arm.errors))
    if needed := rates.trials_needed(arm):
        return needed
    return rates.passes_needed(at_worst) if rates.holds(arm) else rates.failures_needed(at_worst)


def _to_differ(tested: Tally, control: Tally, rates: Rates, room: tuple[int, int]) -> tuple[int, int]:
    """Adds trials one by one where they promise more evidence, until that would be enough."""

    def promise(more: tuple[int, int]) -> float:
        return advantage(_continued(tested, more[0]), _continued(control, more[1]), rates.high)

    more = (0, 0)
    while sum(more) < _LONGEST_ROUND and (more == (0, 0) or promise(more) < rates.enough_to_differ):
        steps = [(more[0] + 1, more[1]), (more[0], more[1] + 1)]
        if not (steps := [step for step in steps if step[0] <= room[0] and step[1] <= room[1]]):
            break
        more = max(steps, key=promise)
    return more


def _continued(arm: Tally, more: int) -> Tally:
    passes = round(more * arm.passed / arm.valid)
    return arm + Tally(passes, more - passes)


def errors_failed(arm: Tally) -> Tally:
    return Tally(arm.passed, arm.failed + arm.errors)


def errors_passed(arm: Tally) -> Tally:
    return Tally(arm.passed + arm.errors, arm.failed)
