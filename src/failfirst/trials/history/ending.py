"""When a trial of a history test has shown all that it can."""

from collections.abc import Sequence

from failfirst.checks.replies import ReplyChecker
from failfirst.conversation.messages import ToolResult
from failfirst.conversation.replies import Reply
from failfirst.suite.testfile import TestFile


class StopRule:
    """Decides when a trial ends.

    Belongs to one trial. `results` is the list to which that trial's answers are added.
    """

    def __init__(self, file: TestFile, checker: ReplyChecker, results: Sequence[ToolResult]) -> None:
        self._file, self._checker, self._results = file, checker, results
        self._has_owed_first = checker.assess([]).owes_first
        self.ran_out_of_calls = False

    def should_stop(self, replies: Sequence[Reply]) -> bool:
        if self._file.max_calls == 1 or self._has_shown_enough(replies):
            return True
        self.ran_out_of_calls = len(replies) >= self._file.max_calls
        return self.ran_out_of_calls

    def _has_shown_enough(self, replies: Sequence[Reply]) -> bool:
        state = self._checker.assess(replies, self._results)
        self._has_owed_first |= state.owes_first
        if state.broken:
            return True
        if state.owes_first or self._only_looks(replies[-1]):
            return False
        assertions = self._file.assertions
        # Nothing tells beforehand whether a judge or a Python check has all that it expects.
        is_judged_at_the_end = bool(assertions.graded or assertions.python)
        expects = self._checker.expects_something or self._has_owed_first
        if not self._file.sets_max_calls:
            return expects or is_judged_at_the_end
        return expects and not state.missing and not is_judged_at_the_end

    def never_acted(self, replies: Sequence[Reply]) -> bool:
        """Returns whether the trial used up its calls on looks. A single reply is graded as it is."""
        return len(replies) == self._file.max_calls > 1 and all(map(self._only_looks, replies))

    def _only_looks(self, reply: Reply) -> bool:
        return bool(reply.calls) and all(map(self._checker.is_look, reply.calls))
