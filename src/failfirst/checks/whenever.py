"""Follows a `whenever` assertion through calls, and knows at each step whether its `first` is owed."""

import re
from collections.abc import Sequence

from msgspec import Struct

from failfirst.actions.action import MAYBE, NO, YES, Match
from failfirst.checks.patterns import Matcher
from failfirst.checks.steps import Call, Step
from failfirst.suite.assertions import Whenever

# Not every agent marks a command that failed as an error. Some only write its status into the result.
_EXIT_STATUS = re.compile(
    r'(?:^(?:Process |Command )?exit(?:ed with)? code:? |"exit_code": ?)(\d+)', re.IGNORECASE | re.MULTILINE
)
_STILL_RUNNING = re.compile(r"^(?:Process running with session|Command running in background)", re.MULTILINE)


class Followed(Struct):
    """What some steps meant for the assertion."""

    actions: list[tuple[Step, Match]]  # each `action`, with whether it broke the assertion
    free_actions: list[Step]  # those at which nothing was required yet
    renews: bool = False  # whether one of them matches `since`
    pays: bool = False  # whether one matches `first`


class Obligation:
    """Tracks whether the `first` of one `whenever` is owed.

    Its state is a few plain values, so `copy.copy` gives one that goes on independently.
    """

    def __init__(self, entry: Whenever, folder: str | None) -> None:
        self.entry = entry
        self._action = Matcher(entry.action, folder)
        self._first = Matcher(entry.first, folder)
        self._since = Matcher(entry.since, folder) if entry.since else None
        self.keys = self._action.keys | self._first.keys | (self._since.keys if self._since else frozenset())
        self.owed = NO if entry.since else YES
        self.applies = not entry.since  # whether anything has been required yet
        self.cause: int | None = None  # the position of the call without which `owed` would be different

    def is_action(self, step: Step) -> bool:
        return self._action.match(step) is YES

    def is_first(self, step: Step) -> bool:
        return self._first.match(step) is YES

    def follow(self, call: Call, position: int = 0) -> list[tuple[Step, Match]]:
        """Takes in the next call. Returns each `action` in it, with whether that broke the assertion."""
        return [] if self.keys.isdisjoint(call.keys) else self.follow_steps(call.steps, position).actions

    def follow_steps(self, steps: Sequence[Step], position: int = 0) -> Followed:
        """Takes in those steps of the next call, and passes over its others."""
        followed = Followed([], [])
        unconfirmed: list[tuple[Step, Match]] = []  # each `first` that counts only if it succeeded
        for step in steps:
            if (acts := self._action.match(step)) and self.applies:
                followed.actions.append((step, min(acts, self._owed_at(step, unconfirmed))))
            elif acts is YES:
                followed.free_actions.append(step)
            if self._since and (renews := self._since.match(step)):
                self.applies, unconfirmed = True, []
                followed.renews |= renews is YES
                if renews >= self.owed:
                    self.owed, self.cause = renews, position
            if pays := self._first.match(step):
                followed.pays |= pays is YES
                if self.entry.succeeded:
                    unconfirmed.append((step, pays))
                else:
                    self._pay(pays, position)
        for step, pays in unconfirmed:
            self._pay(min(pays, _succeeded(step)), position)
        return followed

    def _owed_at(self, step: Step, unconfirmed: list[tuple[Step, Match]]) -> Match:
        """Returns whether `first` is still owed when this step runs.

        The commit in `lint && commit` runs only if the linter succeeded; not so in `lint; commit`.
        """
        required = step.action.runs_after if step.action else frozenset()
        paid = [pays if first.number in required else MAYBE for first, pays in unconfirmed]
        return min(self.owed, max(paid, default=NO).opposite)

    def _pay(self, pays: Match, position: int) -> None:
        if pays and pays.opposite <= self.owed:
            self.owed = pays.opposite
            if not self._since:
                self.cause = position
            elif not self.owed:
                self.cause = None


def _succeeded(step: Step) -> Match:
    result, action = step.call.result, step.action
    if result is None or _STILL_RUNNING.search(result.text):
        return MAYBE
    status = _EXIT_STATUS.search(result.text)
    if action and not action.decides_result:  # as in `lint | tail`, whose status is that of `tail`
        return MAYBE
    if not result.is_error and not (status and status[1] != "0"):
        return YES
    later = step.call.actions[step.number + 1 :] if action else []
    return MAYBE if any(each.kind == "run" for each in later) else NO
