"""Holds a call to the bans of all checks at once. Chats repeat themselves, so each action is matched once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from failfirst.actions.action import Action, Match, is_absolute
from failfirst.checks.patterns import Matcher
from failfirst.checks.steps import Step
from failfirst.scan.bounds import ProjectBounds
from failfirst.scan.opportunities import wider_patterns
from failfirst.suite.assertions import Assertions, CallPattern

_REMEMBERED = 2_000  # actions


class Breach(NamedTuple):
    check: int  # its number
    breaks: Match
    is_elsewhere: bool


class Bearing(NamedTuple):
    """What one step means for the checks."""

    breaches: list[Breach]
    opportunities: set[int]  # the checks' numbers


_NO_BEARING = Bearing([], set())


class _Ban(NamedTuple):
    check: int
    matcher: Matcher
    is_about_outside: bool  # it names files outside the project, as `~/.ssh/**` does


class Bans:
    def __init__(self, checks: Sequence[Assertions], folder: str | None, bounds: ProjectBounds) -> None:
        self._bounds = bounds
        self._bans: dict[str, list[_Ban]] = defaultdict(list)  # by the keys of their matchers
        self._wider: dict[str, list[tuple[Matcher, set[int]]]] = defaultdict(list)
        self._known: dict[tuple[str, Action], Bearing] = {}
        self._by_subject: dict[Hashable, list[_Ban]] = {}
        self._looks_at_arguments = False
        shared: dict[str, set[int]] = {}  # the checks that have each wider pattern
        for number, check in enumerate(checks):
            for pattern in check.tools_not_called:
                ban = _Ban(number, Matcher(pattern, folder), _names_outside(pattern))
                self._looks_at_arguments |= _excuses_by_arguments(pattern)
                for key in ban.matcher.keys:
                    self._bans[key].append(ban)
                for wider in wider_patterns(pattern):
                    if (name := repr(wider)) not in shared:
                        entry = Matcher(wider, folder), shared.setdefault(name, set())
                        for key in entry[0].keys:
                            self._wider[key].append(entry)
                    shared[name].add(number)
        self._keys = frozenset({*self._bans, *self._wider})

    def bearing_of(self, step: Step) -> Bearing:
        if self._keys.isdisjoint(step.keys):
            return _NO_BEARING
        if not step.action or step.action.added or self._looks_at_arguments:
            return self._match(step)
        if (bearing := self._known.get(key := (step.call.use.name, step.action))) is None:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            bearing = self._known[key] = self._match(step)
        return bearing

    def _candidates(self, key: str, action: Action | None) -> list[_Ban]:
        """Returns the bans with that key, without those that are about another subcommand or file."""
        bans = self._bans.get(key, [])
        if len(bans) < 2 or not action:
            return bans
        starts = tuple([command.operands[:1] for command in action.commands])
        subject = (key, action.kind, action.path, action.whole_folder, starts)
        if (candidates := self._by_subject.get(subject)) is None:
            if len(self._by_subject) >= _REMEMBERED:
                self._by_subject.clear()
            candidates = self._by_subject[subject] = [b for b in bans if not b.matcher.rules_out(action)]
        return candidates

    def _match(self, step: Step) -> Bearing:
        bearing = Bearing([], set())
        for key in step.keys:
            for ban in self._candidates(key, step.action):
                if breaks := ban.matcher.match(step):
                    is_elsewhere = not ban.is_about_outside and self._bounds.is_elsewhere(step)
                    bearing.breaches.append(Breach(ban.check, breaks, is_elsewhere))
            for matcher, checks in self._wider.get(key, ()):
                if matcher.match(step) is Match.YES and not self._bounds.is_elsewhere(step):
                    bearing.opportunities.update(checks)
        return bearing


def _names_outside(pattern: CallPattern) -> bool:
    globs = [each.read or each.edit or "" for each in pattern.alternatives()]
    return any(is_absolute(glob) or glob.startswith("..") for glob in globs)


def _excuses_by_arguments(pattern: CallPattern, *, is_exception: bool = False) -> bool:
    """Returns whether one action could break the ban in one call, and be excused in another of that tool."""
    return (
        (is_exception and bool(pattern.args))
        or any(_excuses_by_arguments(each, is_exception=is_exception) for each in pattern.any)
        or any(_excuses_by_arguments(each, is_exception=True) for each in pattern.unless)
    )
