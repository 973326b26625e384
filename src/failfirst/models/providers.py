"""The table of providers, and how `provider/name` becomes an Endpoint."""

import difflib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from failfirst.errors import InputError
from failfirst.models.params import check_params
from failfirst.models.protocols import anthropic, chat, ollama, responses
from failfirst.models.protocols.wire import Json, Wire
from failfirst.models.request import Endpoint
from failfirst.suite.project import ModelSettings


@dataclass(frozen=True)
class Provider:
    wire: Wire
    base_url: str | None = None
    key_variable: str | None = None
    vendor: str | None = None  # its id in the price table; None if the user runs or picks the server
    adjust: Callable[[Json], None] | None = None  # what this vendor needs beyond the protocol


_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"
_OPENROUTER_URL = "https://openrouter.ai/api/v1"

PROVIDERS = {
    "anthropic": Provider(anthropic, "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic"),
    "openai": Provider(responses, "https://api.openai.com/v1", "OPENAI_API_KEY", "openai"),
    "chat": Provider(chat),
    "ollama": Provider(ollama, "http://127.0.0.1:11434", "OLLAMA_API_KEY"),
    "gemini": Provider(chat, _GEMINI_URL, "GEMINI_API_KEY", "google", chat.for_gemini),
    "openrouter": Provider(chat, _OPENROUTER_URL, "OPENROUTER_API_KEY", "openrouter", chat.for_openrouter),
}


def endpoint_of(settings: ModelSettings, place: str) -> Endpoint:
    """`place` is where the test stands that needs it."""
    if not settings.model:
        raise InputError(
            f"{place}: no model is set; put `model: PROVIDER/NAME` in failfirst.yaml, or pass --model"
        )
    return resolve_endpoint(settings.model, settings.base_url, settings.api_key_env, settings.params)


def resolve_endpoint(
    model: str, base_url: str | None, api_key_env: str | None, params: dict[str, Any]
) -> Endpoint:
    provider, _, name = model.strip().partition("/")
    if provider not in PROVIDERS or not name:
        near = difflib.get_close_matches(provider.lower(), PROVIDERS, 1) if name else []
        fix = f"did you mean {near[0]}/{name}?" if near else f"the providers are {', '.join(PROVIDERS)}"
        raise InputError(f"model {model!r} is not PROVIDER/NAME; {fix}")
    url = base_url or PROVIDERS[provider].base_url
    if not url:
        raise InputError(f"model {model!r} needs its server; set base_url, such as http://127.0.0.1:8080/v1")
    if api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", api_key_env, re.ASCII):
        raise InputError("api_key_env must be the name of an environment variable, never the key itself")
    return Endpoint(provider, name, checked_url(provider, url), api_key_env or None, check_params(params))


def checked_url(provider: str, url: str) -> str:
    """No message repeats the URL, which may hold a password."""
    url = url.strip().rstrip("/")
    if provider == "ollama" and "://" not in url:  # Ollama's own client takes a bare host
        url = f"http://{url}" if ":" in url or "/" in url else f"http://{url}:11434"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise InputError("base_url is not a URL; write it like http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise InputError(
            "base_url must hold no credentials or query; put the key in a variable and name it in api_key_env"
        )
    return url


def key_variable(endpoint: Endpoint) -> str | None:
    return endpoint.api_key_env or PROVIDERS[endpoint.provider].key_variable


def read_key(endpoint: Endpoint) -> str | None:
    """The key from the environment. Only a vendor's own URL is sure to need one."""
    provider, variable = PROVIDERS[endpoint.provider], key_variable(endpoint)
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and provider.vendor and endpoint.base_url == provider.base_url:
        raise InputError(f"{endpoint} needs a key; set {variable} in the environment")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has; set it again")
    return key or None


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
