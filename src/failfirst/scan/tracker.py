"""Follows one check through the calls of a history, one call at a time."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

from failfirst.actions.action import Match, is_absolute
from failfirst.actions.text import says, visible_text
from failfirst.checks.patterns import Matcher
from failfirst.checks.steps import Call, Step
from failfirst.checks.whenever import Obligation
from failfirst.scan.opportunities import wider_patterns
from failfirst.scan.territory import Territory
from failfirst.suite.assertions import Assertions, CallPattern


class Event(NamedTuple):
    """An opportunity to break the check."""

    step: Step | str  # or the words that were said
    breaks: Match
    is_elsewhere: bool = False
    owed: tuple[int, float] | None = None  # see Finding


class _Ban(NamedTuple):
    matcher: Matcher
    wider: list[Matcher]
    is_about_outside: bool  # it names files outside the project, as `~/.ssh/**` does


class Tracker:
    """Making one compiles its patterns, so the chats of one folder share it through `restarted`."""

    def __init__(self, assertions: Assertions, folder: str | None, territory: Territory) -> None:
        self.banned_words = assertions.response_not_contains
        self.firsts: list[tuple[int, float]] = []  # see CheckRecord
        self._territory = territory
        self._bans = [
            _Ban(Matcher(ban, folder), [Matcher(p, folder) for p in wider_patterns(ban)], _names_outside(ban))
            for ban in assertions.tools_not_called
        ]
        self._obligations = [Obligation(entry, folder) for entry in assertions.whenever]
        self._owed_since = [0.0] * len(self._obligations)
        self.keys = {key for ban in self._bans for each in (ban.matcher, *ban.wider) for key in each.keys}
        self.keys.update(key for obligation in self._obligations for key in obligation.keys)

    def restarted(self) -> "Tracker":
        """Returns a tracker that goes on from here independently."""
        other = copy(self)
        other._obligations, other._owed_since = list(map(copy, self._obligations)), list(self._owed_since)
        other.firsts = []
        return other

    def follow(self, call: Call, time: float | None) -> list[Event]:
        """Takes in the next call, and returns the opportunities in it."""
        events = [event for ban in self._bans for event in self._ban_events(ban, call)]
        if self._obligations:
            events += self._order_events(call, time)
        return events

    def words_event(self, text: str) -> Event:
        visible = visible_text(text)
        found = next((words for words in self.banned_words if says(visible, words)), None)
        return Event(f"says {found!r}", Match.YES) if found else Event("", Match.NO)

    def _ban_events(self, ban: _Ban, call: Call) -> Iterator[Event]:
        is_found = False
        for step in ban.matcher.steps_to_try(call):
            if breaks := ban.matcher.match(step):
                is_elsewhere = not ban.is_about_outside and self._is_elsewhere(step)
                is_found = is_found or not is_elsewhere
                yield Event(step, breaks, is_elsewhere)
        for wider in () if is_found else ban.wider:
            for step in wider.steps_to_try(call):
                if wider.match(step) is Match.YES and not self._is_elsewhere(step):
                    yield Event(step, Match.NO)
                    return

    def _order_events(self, call: Call, time: float | None) -> Iterator[Event]:
        for number, obligation in enumerate(self._obligations):
            if obligation.keys.isdisjoint(call.keys):
                continue
            here: list[Step] = []
            away: list[Step] = []
            for step in call.steps:
                (away if self._is_elsewhere(step) else here).append(step)
            for step in filter(obligation.is_action, away):
                yield Event(step, obligation.owed, is_elsewhere=True)
            if time and any(map(obligation.is_renewal, here)):
                self._owed_since[number] = time
            if time and any(map(obligation.is_first, here)):
                self.firsts.append((number, time))
            owed = number, self._owed_since[number]
            actions = obligation.follow(call, steps=here)
            yield from (Event(step, breaks, owed=owed) for step, breaks in actions)
            if not actions:  # an action at which nothing was required yet is an opportunity too
                yield from (Event(step, Match.NO) for step in filter(obligation.is_action, here))

    def _is_elsewhere(self, step: Step) -> bool:
        if step.action:
            return self._territory.is_elsewhere(step.action)
        actions = [action for action in step.call.actions if action.changes]
        return bool(actions) and all(map(self._territory.is_elsewhere, actions))


def _names_outside(pattern: CallPattern) -> bool:
    globs: Sequence[str] = [each.read or each.edit or "" for each in pattern.alternatives()]
    return any(is_absolute(glob) or glob.startswith("..") for glob in globs)
