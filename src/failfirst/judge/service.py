"""Asks the judge a question. What it is sent is redacted, and its answers are stored, counted and priced."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from failfirst.conversation.messages import Message, Text
from failfirst.conversation.replies import Reply
from failfirst.errors import TrialError
from failfirst.models.call import Call
from failfirst.models.request import Endpoint, Request
from failfirst.sampling.sampler import Draw, Sampler

T = TypeVar("T")


@dataclass(frozen=True)
class Question(Generic[T]):
    instructions: str
    evidence: dict[str, Any]  # text from chats and replies, which the judge must take as data
    task: str
    read: Callable[[Reply], T]  # raises ValueError if the answer is unusable

    def request(self) -> Request:
        from failfirst.conversation.redaction import redact_value  # its patterns are slow to compile

        evidence = json.dumps(redact_value(self.evidence), ensure_ascii=False)
        # On one line and with no `<`, the evidence can neither close its tag nor pose as a line of ours.
        evidence = re.sub("[<\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", evidence)
        text = f"<evidence>\n{evidence}\n</evidence>\n\n{self.task}"
        return Request(self.instructions, [Message("judge", "user", [Text(text)])])

    def can_use(self, answer: Reply) -> bool:
        try:
            self.read(answer)
        except ValueError:
            return False
        return True


@dataclass(frozen=True)
class Judge:
    endpoint: Endpoint
    sampler: Sampler

    async def ask(self, question: Question[T], draw: Draw) -> T:
        """Returns what the judge answers. Raises TrialError if it gives no answer that can be used."""
        call = Call(self.endpoint, question.request())
        try:
            answer, _ = await self.sampler.reply(call, draw, question.can_use)
        except TrialError as error:
            if error.kind in ("missing", "budget"):
                raise
            raise TrialError("judge", f"the judge did not answer: {error}") from None
        try:
            return question.read(answer)
        except ValueError as error:
            raise TrialError("judge", str(error)) from None
