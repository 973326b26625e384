"""Puts each arm's rules into the history, in place of the copies that the agent had put there."""

from functools import cached_property

from failfirst.agents.injected import split_system, without_injected
from failfirst.agents.placement import system_prompt
from failfirst.checks.leaks import Passage, message_passages
from failfirst.conversation.messages import Conversation, Message
from failfirst.outcomes import Arm
from failfirst.suite.test import Test


class Prompts:
    def __init__(self, test: Test, fixture: Conversation, messages: list[Message]) -> None:
        """`messages` are those to be replayed: the window with its opener, and the test's own turns."""
        self._test, self._fixture = test, fixture
        self._messages, injected = without_injected(messages)
        self.repairs = [f"removed the rules that the agent injected in message {id}" for id in injected]
        self.warnings: list[str] = []

    def system(self, arm: Arm) -> str:
        return system_prompt(self._test.rules_in(arm), self._test.system, self._recorded_system)

    def messages(self, arm: Arm) -> list[Message]:
        """Returns the arm's history. Arms with the same history get the same list."""
        return self._messages

    def control_passages(self) -> list[Passage]:
        """Returns the recorded texts that the control is sent, in which a copy of the rule could stand."""
        prompt = [("system", "the recorded system prompt", part) for part in self._recorded_system]
        return [*prompt, *message_passages(self._messages)]

    @cached_property
    def _recorded_system(self) -> list[str]:
        test = self._test
        if test.system is not None or not self._fixture.system:
            return []
        return split_system(
            self._fixture.system, [f.text for f in (*test.project_rules.files, *test.rules.files)]
        )
