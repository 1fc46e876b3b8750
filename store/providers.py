"""The model providers. To add one, give it a row in PROVIDERS and a module in `agent/models`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple


class Provider(NamedTuple):
    module: str  # in agent/models; its `connect()` gives a Model
    models: str  # a regular expression for the start of its models' names
    key_variables: tuple[str, ...]  # the first that is set is used
    url_variable: str
    default_url: str
    private_prefixes: tuple[str, ...] = ()  # of variables that no run passes on, whichever providers it calls

    @property
    def key_variable(self) -> str | None:
        return next((name for name in self.key_variables if read_key(name)), None)

    @property
    def base_url(self) -> str:
        return os.environ.get(self.url_variable, "").strip() or self.default_url


ANTHROPIC = Provider(
    module="claude",
    models="",  # any model that no earlier row takes, since local servers speak this API too
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    url_variable="ANTHROPIC_BASE_URL",
    default_url="https://api.anthropic.com",
    private_prefixes=("ANTHROPIC_",),
)
PROVIDERS = (ANTHROPIC,)


def provider_of(model: str) -> Provider:
    return next(provider for provider in PROVIDERS if re.match(provider.models, model))


def read_key(variable: str) -> str:
    """The key as it is sent, without the byte order mark and the line ending that a Windows file leaves on it."""
    return os.environ.get(variable, "").strip(" \t\r\n\ufeff")


def all_keys() -> list[str]:
    """Every provider's key that is set, for the log to redact."""
    return [key for provider in PROVIDERS for name in provider.key_variables if (key := read_key(name))]


def is_private(variable: str, models: Iterable[str]) -> bool:
    """Whether a run that calls these models keeps the variable from commands and the notifier."""
    is_key = any(variable in provider_of(model).key_variables for model in models)
    return is_key or any(variable.upper().startswith(provider.private_prefixes) for provider in PROVIDERS)
