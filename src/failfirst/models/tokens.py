"""Token counts without a tokenizer: a fair guess, and a floor that no tokenizer goes under."""

import math
import string
from collections.abc import Iterator

import msgspec

from failfirst.conversation.messages import Image, Text, ToolResult, ToolUse
from failfirst.models.protocols.wire import images, turns
from failfirst.models.request import Request

_BYTES_A_TOKEN = 3.4  # white space aside, which mostly rides along with the next word
_TURN_TOKENS = 4
_IMAGE_TOKENS = 1_500
_SPACE = string.whitespace.encode()
_WORDS = bytes(ord("w" if chr(byte) in string.ascii_letters + string.digits else " ") for byte in range(256))


def estimate_tokens(content: str | Request) -> int:
    if isinstance(content, str):
        return math.ceil(len(content.encode().translate(None, _SPACE)) / _BYTES_A_TOKEN)
    pieces = list(_pieces(content))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    texts += [msgspec.json.encode(tool).decode() for tool in content.tools]
    marks = _TURN_TOKENS * (len(content.messages) + 2 * len(content.steps))
    return estimate_tokens("".join(texts)) + marks + _IMAGE_TOKENS * sum(isinstance(p, Image) for p in pieces)


def least_tokens(content: str | Request) -> int:
    """Half the ASCII words. Tokenizers split at words; all else may merge, so it counts for nothing."""
    if not isinstance(content, str):
        content = " ".join(piece for piece in _pieces(content) if isinstance(piece, str))
    return (b" " + content.encode()).translate(_WORDS).count(b" w") // 2


def _pieces(request: Request) -> Iterator[str | Image]:
    yield request.system
    for turn, _ in turns(request):
        for block in turn.content:
            match block:
                case Text():
                    yield block.text
                case Image():
                    yield block
                case ToolUse():
                    yield block.name
                    for name, value in block.input.items():
                        yield name
                        yield value if isinstance(value, str) else msgspec.json.encode(value).decode()
                case ToolResult():
                    yield block.text
                    yield from images(block)
