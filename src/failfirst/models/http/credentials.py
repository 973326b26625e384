"""Reads a model's key from the environment, in the process that sends the call."""

import os

from failfirst.errors import InputError
from failfirst.models.providers import http_provider
from failfirst.models.request import Endpoint


def key_variable(endpoint: Endpoint) -> str | None:
    return endpoint.api_key_env or http_provider(endpoint).key_variable


def read_key(endpoint: Endpoint) -> str | None:
    """The key from the environment. Only a vendor's own URL is sure to need one."""
    provider, variable = http_provider(endpoint), key_variable(endpoint)
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and provider.vendor and endpoint.base_url == provider.base_url:
        raise InputError(f"{endpoint} needs a key; set {variable} in the environment")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has; set it again")
    return key or None
