"""Checks the user's `params`. Names that failfirst does not touch go to the server unchecked."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from failfirst.errors import InputError
from failfirst.models.protocols.wire import OUTPUT_LIMITS

_REFUSED = {
    "failfirst sets it from the test": (
        *("model", "messages", "input", "prompt", "system", "instructions", "tools", "functions"),
        *("previous_response_id", "conversation"),
    ),
    "a trial is one whole reply": ("stream", "stream_options", "background", "n"),
    "the model must see the whole history": (
        "truncate",
        "truncation",
        "shift",
        "transforms",
        "context_management",
    ),
    "keys never stand in a file (see api_key_env)": ("api_key",),
}

_Dollars = Annotated[float, Meta(ge=0)]


class Price(Struct, forbid_unknown_fields=True):
    """Dollars a million tokens. Cached tokens cost as much as other input unless they have a price."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


class _Thinking(Struct):
    budget_tokens: int = 0


class _Shapes(Struct):
    """The params that failfirst reads or merges."""

    price: Price | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    max_tokens: Annotated[int, Meta(gt=0)] | None = None
    stop: str | list[str] | None = None
    thinking: _Thinking | None = None
    reasoning: dict[str, Any] | None = None
    output_config: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    plugins: list[Any] | None = None


def check_params(params: dict[str, Any]) -> dict[str, Any]:
    """Returns the params as plain JSON, less those that are null."""
    try:
        plain = msgspec.json.decode(msgspec.json.encode(params))
        plain = {name: value for name, value in plain.items() if value is not None}
        msgspec.convert(plain, _Shapes)
    except (TypeError, ValueError) as error:
        raise InputError(f"params: {str(error).replace('`$.', '`')}") from None
    for reason, names in _REFUSED.items():
        if name := next((name for name in names if name in plain), None):
            raise InputError(f"params: remove `{name}`; {reason}")
    if len(limits := [name for name in OUTPUT_LIMITS if name in plain]) > 1:
        raise InputError(f"params: {' and '.join(limits)} set the same limit; keep one")
    return plain | {"stop": [plain["stop"]]} if isinstance(plain.get("stop"), str) else plain
