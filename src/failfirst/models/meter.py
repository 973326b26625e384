"""An agent makes many calls in one trial. Whoever pays for the trial may stop it between them."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from failfirst.conversation.replies import Reply

# Before each call it is given the trial's replies so far. It raises TrialError to refuse the call.
METER: ContextVar[Callable[[Sequence[Reply]], None]] = ContextVar("meter", default=lambda replies: None)
