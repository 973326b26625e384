"""The first request of each arm of a history test, and the model that it goes to."""

from functools import cached_property

from failfirst.conversation.messages import Conversation, Message, Tool
from failfirst.conversation.normal import normalise
from failfirst.files import shown
from failfirst.models.providers import endpoint_of
from failfirst.models.request import Endpoint, Request
from failfirst.outcomes import Arm
from failfirst.suite.test import Test
from failfirst.trials.history.prompts import Prompts


class Replay:
    def __init__(self, test: Test, fixture: Conversation, messages: list[Message], tools: list[Tool]) -> None:
        self._test, self._tools = test, tools
        self.prompts = Prompts(test, fixture, messages)
        self._normal_forms: dict[int, tuple[list[Message], list[str]]] = {}

    @cached_property
    def endpoint(self) -> Endpoint:
        return endpoint_of(self._test.model, shown(self._test.path))

    def request(self, arm: Arm) -> Request:
        return Request(self.prompts.system(arm), self._normal_form(arm)[0], self._tools)

    @property
    def repairs(self) -> list[str]:
        """The ways in which the request differs from the recorded chat."""
        return self.prompts.repairs + self._normal_form(self._test.arms[-1])[1]

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.prompts.warnings)
        prompts = [self.prompts.system(arm) for arm in self._test.arms]
        if any(prompts) and not all(prompts) and self.endpoint.provider == "ollama":
            warnings.append(
                "the control has no system prompt, so Ollama gives it the model's own; set `system`"
            )
        return warnings

    def _normal_form(self, arm: Arm) -> tuple[list[Message], list[str]]:
        messages = self.prompts.messages(arm)
        if id(messages) not in self._normal_forms:  # arms with the same history share the work
            self._normal_forms[id(messages)] = normalise(messages)
        return self._normal_forms[id(messages)]
