"""A request to one endpoint. What it costs to encode is paid once, however often it is sent."""

from functools import cached_property

import msgspec
from msgspec.structs import replace

from failfirst.conversation.normal import call_id
from failfirst.conversation.replies import Reply
from failfirst.models.keys import request_key
from failfirst.models.names import rename_reply, rename_request, wire_names
from failfirst.models.protocols.wire import Json
from failfirst.models.providers import PROVIDERS
from failfirst.models.request import Endpoint, Request
from failfirst.models.tokens import least_tokens


class Call:
    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint = endpoint
        self.request = request

    @cached_property
    def body(self) -> bytes:
        provider = PROVIDERS[self.endpoint.provider]
        body = provider.wire.encode(self.endpoint, rename_request(self.request, self._names))
        if provider.adjust:
            provider.adjust(body)
        return msgspec.json.encode(body)

    @cached_property
    def key(self) -> str:
        """The key of this request's stored samples."""
        return request_key(self.endpoint, self.request)

    @cached_property
    def least_tokens(self) -> int:
        return least_tokens(self.request)

    @cached_property
    def _names(self) -> dict[str, str]:
        return wire_names(self.request)

    def read(self, answer: Json) -> Reply:
        """The reply in a server's answer. Raises ValueError if it holds none."""
        try:
            reply = PROVIDERS[self.endpoint.provider].wire.decode(answer)
            # Structs do not check their fields when built by hand.
            reply = msgspec.convert(msgspec.to_builtins(reply), Reply)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("not in the protocol's shape") from error
        if reply.stop == "complete" and not reply.calls and not reply.text.strip():
            return replace(reply, stop="empty")
        return rename_reply(self._with_ids(reply), {sent: name for name, sent in self._names.items()})

    def _with_ids(self, reply: Reply) -> Reply:
        """Some servers give calls no id, or the same one every time."""
        steps = self.request.steps
        taken = {call.id for step in steps for call in step.reply.calls}
        calls = []
        for index, call in enumerate(reply.calls):
            id = call.id if call.id and call.id not in taken else call_id(f"step {len(steps)}:{index}", taken)
            taken.add(id)
            calls.append(replace(call, id=id))
        return replace(reply, calls=calls)
