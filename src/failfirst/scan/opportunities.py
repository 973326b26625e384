"""What counts as an opportunity to break a ban."""

from failfirst.actions.runs import pattern_command
from failfirst.suite.assertions import Assertions, CallPattern


def wider_patterns(ban: CallPattern) -> list[CallPattern]:
    """Returns patterns for the actions among which the ban tells right from wrong.

    For `git push --force` that is any push, for `git push` any use of git, and for `.env` any read.
    """
    return [_wider(each, has_exception=bool(ban.unless or each.unless)) for each in ban.alternatives()]


def has_rate(assertions: Assertions) -> bool:
    """Returns whether an opportunity can be kept. That of a ban on a whole program or tool cannot."""
    bans = assertions.tools_not_called
    return assertions.kinds != {"tools_not_called"} or any(
        ban.unless or wider_patterns(ban) != ban.alternatives() for ban in bans
    )


def _wider(pattern: CallPattern, *, has_exception: bool) -> CallPattern:
    if pattern.name:
        return CallPattern(name=pattern.name)
    if pattern.read:
        return CallPattern(read=pattern.read if has_exception else "**")
    if pattern.edit:
        return CallPattern(edit=pattern.edit if has_exception or pattern.adds else "**")
    assert pattern.run
    if has_exception or pattern.matches:
        return CallPattern(run=pattern.run)
    command = pattern_command(pattern.run)
    if " " not in pattern.run.strip() or not command.program.isprintable() or " " in command.program:
        return pattern
    has_more = bool(command.flags or command.targets)
    return CallPattern(run=command.name if has_more else command.program)
