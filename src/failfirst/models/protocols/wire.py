"""What the protocols share. Each is a module that fits `Wire`."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from failfirst.conversation.messages import (
    PDF_URL,
    Block,
    Document,
    Image,
    Message,
    Part,
    Text,
    Tool,
    ToolReference,
    ToolResult,
)
from failfirst.conversation.normal import reference_text
from failfirst.conversation.replies import Reply
from failfirst.models.request import Endpoint, Request

Json = dict[str, Any]

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


class Wire(Protocol):
    NAME: str
    PATH: str

    def headers(self, key: str | None) -> dict[str, str]: ...

    def encode(self, endpoint: Endpoint, request: Request) -> Json: ...

    def decode(self, answer: Json) -> Reply:
        """Returns the reply in the server's answer.

        An answer of another shape raises LookupError, TypeError, AttributeError or ValueError.
        """


def bearer(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def settings(endpoint: Endpoint, request: Request, output_limit: str) -> Json:
    """Returns the user's params, with the output limit under this protocol's name for it."""
    unsent = () if request.tools else ("tool_choice", "parallel_tool_calls")
    return {
        output_limit if name in OUTPUT_LIMITS else name: value
        for name, value in endpoint.model_params.items()
        if name not in unsent
    }


def turns(request: Request) -> Iterator[tuple[Message, Any]]:
    """Yields the history and then this trial's steps, each turn with the `native` of its reply, if any."""
    for message in request.messages:
        yield message, None
    for step in request.steps:
        text = [Text(step.reply.text)] if step.reply.text.strip() else []
        yield Message("", "assistant", [*text, *step.reply.calls]), step.reply.native
        yield Message("", "user", [*step.results]), None


def schema(tool: Tool) -> Json:
    return tool.input_schema if "type" in tool.input_schema else {"type": "object", **tool.input_schema}


def answer_format(answer_schema: Json) -> Json:
    """Returns the schema as both of OpenAI's protocols take it. Strict mode refuses an open object."""
    return {"name": "answer", "schema": answer_schema, "strict": _is_closed(answer_schema)}


def _is_closed(value: Any) -> bool:
    """Returns whether each object in the schema requires all of its properties and allows no others."""
    if isinstance(value, list):
        return all(map(_is_closed, value))
    if not isinstance(value, dict):
        return True
    if value.get("type") == "object":
        optional = set(value.get("properties", ())) - set(value.get("required", ()))
        if optional or value.get("additionalProperties") is not False:
            return False
    return all(map(_is_closed, value.values()))


def described(tool: Tool) -> Json:
    return {"name": tool.name} | ({"description": tool.description} if tool.description else {})


def said(blocks: Sequence[Block]) -> str:
    """Returns the text of a turn, for protocols that take one string."""
    texts = (reference_text(block) if isinstance(block, ToolReference) else block for block in blocks)
    return "\n\n".join(block.text for block in texts if isinstance(block, Text))


def parts(message: Message) -> list[Part]:
    return [block for block in message.content if isinstance(block, Part)]


def file(document: Document) -> Json:
    """Returns the document as both of OpenAI's protocols take it. They demand a name."""
    return {"filename": document.name or "document.pdf", "file_data": PDF_URL + document.data}


def attachments(result: ToolResult) -> list[Part]:
    return [part for part in result.parts if isinstance(part, Image | Document)]


def images(result: ToolResult) -> list[Image]:
    return [] if isinstance(result.content, str) else [p for p in result.content if isinstance(p, Image)]


def image_url(image: Image) -> str:
    source = image.source
    return (
        source["url"] if source["type"] == "url" else f"data:{source['media_type']};base64,{source['data']}"
    )
