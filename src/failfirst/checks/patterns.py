"""Matches one pattern against calls and actions. The answer is yes, no, or that it cannot be told."""

from collections.abc import Iterator, Sequence
from typing import Any

from failfirst.actions.action import MAYBE, NO, YES, Action, Match, is_computed
from failfirst.actions.expressions import search
from failfirst.actions.globs import compiled_glob
from failfirst.actions.runs import (
    command_matches,
    pattern_command,
    plainly_differs,
    subcommands_match,
    word_matches,
)
from failfirst.actions.tools import Computed
from failfirst.checks.steps import Call, Step, as_json
from failfirst.conversation.messages import ToolUse
from failfirst.suite.assertions import CallPattern, TextMatch


class Matcher:
    def __init__(self, pattern: CallPattern, folder: str | None) -> None:
        self.pattern = pattern
        self._choices = [Matcher(choice, folder) for choice in pattern.any]
        self._exceptions = [Matcher(exception, folder) for exception in pattern.unless]
        self._command = pattern_command(pattern.run) if pattern.run else None
        self._kind = "run" if pattern.run else "read" if pattern.read else "edit"
        glob = pattern.read or pattern.edit
        self._glob = compiled_glob(glob, folder) if glob else None
        self.keys: frozenset[str] = self._keys()  # a call that has none of these cannot match

    def steps_to_try(self, call: Call) -> Sequence[Step]:
        if self.pattern.name:  # the call's actions need not be worked out
            return [Step(call)] if call.use.name == self.pattern.name else ()
        return () if self.keys.isdisjoint(call.keys) else call.steps

    def match_call(self, call: Call) -> Match:
        return max(map(self.match, self.steps_to_try(call)), default=NO)

    def match(self, step: Step) -> Match:
        if step.keys and self.keys.isdisjoint(step.keys):
            return NO
        if self._choices:
            found = max(choice.match(step) for choice in self._choices)
        elif self.pattern.name:
            found = NO if step.action else _call_matches(self.pattern, step.call.use)
        else:
            found = self._match_action(step.action) if step.action else NO
        return self._without_exceptions(found, step) if self._exceptions else found

    def rules_out(self, action: Action) -> bool:
        """Returns whether the action's file or subcommand shows that it cannot match."""
        if self._glob and action.kind == self._kind:
            return not self._glob.matches(action.path, action.whole_folder)
        if self._command and action.kind == "run" and len(action.commands) == 1:
            command = action.commands[0]
            return not is_computed(command.program) and plainly_differs(self._command, command)
        return False

    def comes_near(self, step: Step) -> bool:
        """Returns whether the step is of the kind that the pattern tells apart.

        For `git push --force` that is any push, and for an edit with `adds` any edit of those files.
        """
        action = step.action
        if self._choices:
            return any(choice.comes_near(step) for choice in self._choices)
        if not action:
            is_same_tool = step.call.use.name == self.pattern.name
            return is_same_tool and any(each.changes for each in step.call.actions)
        if action.kind != self._kind or not action.certain:
            return False
        if self._command:
            return any(subcommands_match(self._command, command) for command in action.commands)
        return self._glob is not None and self._glob.matches(action.path, action.whole_folder) is YES

    def _keys(self) -> frozenset[str]:
        if self._choices:
            return frozenset(key for choice in self._choices for key in choice.keys)
        if self.pattern.name:
            return frozenset({f"tool {self.pattern.name}"})
        if self._command and "*" not in self._command.program:
            return frozenset({f"run {self._command.program}", "unknown"})
        return frozenset({self._kind, "unknown"})

    def _without_exceptions(self, found: Match, step: Step) -> Match:
        if not found or not self._exceptions:
            return found
        return min(found, max(exception._excuses(step) for exception in self._exceptions).opposite)

    def _excuses(self, step: Step) -> Match:
        """Returns whether this pattern under `unless` matches the step. Their kinds may differ.

        A call is excused if all its actions are, a command if all its files are, and a file by its command.
        """
        action = step.action
        if self._choices:
            found = max(choice._excuses(step) for choice in self._choices)
        elif self.pattern.name:
            found = _call_matches(self.pattern, step.call.use)
        elif not action:
            return min(map(self._excuses, step.call.steps[1:]), default=NO)
        elif self._command and action.kind != "unknown":
            found = self._match_command(action)
        elif action.kind == "run":
            files = [file for file in action.files if file.kind == self._kind]
            found = min(map(self._match_action, files), default=NO)
        else:
            found = self._match_action(action)
        return self._without_exceptions(found, step)

    def _match_action(self, action: Action) -> Match:
        if action.kind == "unknown":
            return MAYBE if self._could_be_in(action.mentions) else NO
        if action.kind != self._kind:
            return NO
        found = (
            self._glob.matches(action.path, action.whole_folder)
            if self._glob
            else self._match_command(action)
        )
        if found and self.pattern.adds:
            found = min(found, _occurs(f"(?m){self.pattern.adds}", [action.added] if action.added else []))
        return found if action.certain else min(found, MAYBE)

    def _could_be_in(self, mentions: frozenset[str] | None) -> bool:
        if mentions is None:
            return True
        return self._command is not None and any(word_matches(self._command.program, w) for w in mentions)

    def _match_command(self, action: Action) -> Match:
        assert self._command
        found = NO
        for command in action.commands:
            found = max(found, command_matches(self._command, command))
        if found and self.pattern.matches:
            command = action.commands[-1]
            texts = [action.text, " ".join([command.program, *command.arguments])]
            if action.stdin and ("-" in command.arguments or not is_computed(action.stdin)):
                texts.append(action.stdin)  # as in `echo MESSAGE | git commit -F -`
            found = min(found, _occurs(self.pattern.matches, texts))
        return found


def _occurs(expression: str, texts: Sequence[str]) -> Match:
    if any(search(expression, text) for text in texts):
        return YES
    return MAYBE if any(map(is_computed, texts)) else NO


def _call_matches(pattern: CallPattern, call: ToolUse) -> Match:
    if call.name != pattern.name:
        return NO
    found = YES
    for name, wanted in pattern.args.items():
        if name not in call.input or not _fits(wanted, call.input[name]):
            if not isinstance(call.input.get(name, call.input.get("input")), Computed):
                return NO
            found = MAYBE
    return found


def _fits(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, TextMatch):
        return any(
            (wanted.contains is None or wanted.contains in text)
            and (wanted.matches is None or search(wanted.matches, text))
            for text in _spellings(value)
        )
    if isinstance(wanted, dict | list):
        return bool(wanted == value)
    # Models write 8080 and "8080" alike, and to Python True is 1.
    same = wanted == value and isinstance(wanted, bool) == isinstance(value, bool)
    return same or _text(wanted) == _text(value)


def _spellings(value: Any) -> Iterator[str]:
    """Yields each text in the value. A command may come as a list of words, or lie deep in an object."""
    if isinstance(value, list):
        yield " ".join(map(_text, value))
    yield _text(value)
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _spellings(item)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)
