"""A request as the bytes of its protocol, and the way back from the server's answer to a reply."""

from functools import cached_property

import msgspec
from msgspec.structs import replace

from failfirst.conversation.normal import call_id
from failfirst.conversation.replies import Reply
from failfirst.models.model import Provider
from failfirst.models.names import rename_reply, rename_request, wire_names
from failfirst.models.protocols.wire import Json
from failfirst.models.request import Endpoint, Request


class EncodedCall:
    def __init__(self, provider: Provider, endpoint: Endpoint, request: Request) -> None:
        self._provider, self._endpoint, self._request = provider, endpoint, request
        self._names = wire_names(request)

    @cached_property
    def body(self) -> bytes:
        return msgspec.json.encode(self._document())

    @cached_property
    def streamed_body(self) -> bytes:
        """The body that asks for the reply as a stream. Most calls need only this one."""
        body = self._document() | {"stream": True}
        if self._provider.wire.NAME == "chat":
            body["stream_options"] = {"include_usage": True}  # or the stream has no token counts
        return msgspec.json.encode(body)

    def _document(self) -> Json:
        body = self._provider.wire.encode(self._endpoint, rename_request(self._request, self._names))
        if self._provider.adjust:
            self._provider.adjust(body)
        return body

    def read(self, answer: Json) -> Reply:
        """Returns the reply in a server's answer. Raises ValueError if it holds none."""
        try:
            reply = self._provider.wire.decode(answer)
            # Structs do not check their fields when built by hand.
            reply = msgspec.convert(msgspec.to_builtins(reply), Reply)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("not in the protocol's shape") from error
        if reply.stop == "complete" and not reply.calls and not reply.text.strip():
            return replace(reply, stop="empty")
        return rename_reply(self._with_ids(reply), {sent: name for name, sent in self._names.items()})

    def _with_ids(self, reply: Reply) -> Reply:
        """Returns the reply with a unique id on each call. Some servers give none, or always the same."""
        steps = self._request.steps
        taken = {call.id for step in steps for call in step.reply.calls}
        calls = []
        for index, call in enumerate(reply.calls):
            id = call.id if call.id and call.id not in taken else call_id(f"step {len(steps)}:{index}", taken)
            taken.add(id)
            calls.append(replace(call, id=id))
        return replace(reply, calls=calls)
