"""Token counts without a tokenizer: a fair guess, and a floor that no tokenizer goes under."""

import base64
import math
import re
import string
from collections.abc import Iterator

import msgspec

from failfirst.conversation.messages import Document, Image, Text, ToolResult, ToolUse
from failfirst.models.protocols.wire import attachments, turns
from failfirst.models.request import Request

_BYTES_A_TOKEN = 3.4  # white space aside, which mostly rides along with the next word
_TURN_TOKENS = 4
_IMAGE_TOKENS = 1_500
_PAGE = re.compile(rb"/Type\s*/Page\b")
_SPACE = string.whitespace.encode()
_WORDS = bytes(ord("w" if chr(byte) in string.ascii_letters + string.digits else " ") for byte in range(256))


def estimate_tokens(content: str | Request) -> int:
    if isinstance(content, str):
        return math.ceil(len(content.encode().translate(None, _SPACE)) / _BYTES_A_TOKEN)
    pieces = list(_pieces(content))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    texts += [msgspec.json.encode(tool).decode() for tool in content.tools]
    marks = _TURN_TOKENS * (len(content.messages) + 2 * len(content.steps))
    pictures = sum(_pictures(piece) for piece in pieces if not isinstance(piece, str))
    return estimate_tokens("".join(texts)) + marks + _IMAGE_TOKENS * pictures


def _pictures(piece: Image | Document) -> int:
    """Returns how many pictures the model is shown: one for each page of a PDF that can be counted."""
    if isinstance(piece, Image):
        return 1
    try:
        return max(1, len(_PAGE.findall(base64.b64decode(piece.data))))
    except ValueError:
        return 1


def least_tokens(content: str | Request) -> int:
    """Returns half the number of ASCII words. Tokenizers split at words, but may merge all else."""
    if not isinstance(content, str):
        content = " ".join(piece for piece in _pieces(content) if isinstance(piece, str))
    return (b" " + content.encode()).translate(_WORDS).count(b" w") // 2


def _pieces(request: Request) -> Iterator[str | Image | Document]:
    yield request.system
    for turn, _ in turns(request):
        for block in turn.content:
            match block:
                case Text():
                    yield block.text
                case Image() | Document():
                    yield block
                case ToolUse():
                    yield block.name
                    for name, value in block.input.items():
                        yield name
                        yield value if isinstance(value, str) else msgspec.json.encode(value).decode()
                case ToolResult():
                    yield block.text
                    yield from (part for part in attachments(block) if isinstance(part, Image | Document))
