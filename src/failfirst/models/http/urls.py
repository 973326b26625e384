"""Checks a server's address."""

import re
from urllib.parse import urlsplit

from failfirst.errors import InputError


def checked_url(protocol: str, url: str) -> str:
    """Returns the URL in its normal form. No error repeats it, since it may hold a password."""
    url = url.strip().rstrip("/")
    if protocol == "ollama" and "://" not in url:  # Ollama's own client takes a bare host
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


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
