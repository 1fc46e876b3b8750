"""The model providers. To add one, give it a row in PROVIDERS."""

import os
import re
from decimal import Decimal
from typing import NamedTuple

from .prices import REGIONAL_SURCHARGE


class Provider(NamedTuple):
    models: str  # a regular expression for the start of its own models' names
    agent: str  # its own outside agent, which calls no other provider
    agents_model: str  # the worker's model for an agent that has only this provider
    key_variables: tuple[str, ...]  # the first that is set is used
    url_variable: str
    default_url: str
    headers_variable: str = ""  # holds a `Name: value` on each line
    account_headers: tuple[tuple[str, str], ...] = ()  # each says who is billed: its name, and its variable
    regional_urls: str = ""  # a regular expression for the base URLs that cost more
    private_prefixes: tuple[str, ...] = ()  # of variables that no run passes on, whichever providers it calls

    @property
    def key_variable(self) -> str | None:
        return next((name for name in self.key_variables if read_key(name)), None)

    @property
    def has_sign_in(self) -> bool:
        """Whether its key is really a subscription's sign-in, as `claude setup-token` makes them."""
        return read_key(self.key_variable or "").startswith("sk-ant-oat")

    @property
    def headers(self) -> dict[str, str]:
        """The key, and the user's own headers, for a request that is sent without the provider's SDK."""
        key = read_key(self.key_variable or "")
        headers = {"x-api-key": key} if self.key_variable == "ANTHROPIC_API_KEY" else {"authorization": f"Bearer {key}"}
        for name, variable in self.account_headers:
            if value := read_key(variable):
                headers[name] = value
        for line in os.environ.get(self.headers_variable, "").splitlines():
            name, colon, value = line.partition(":")
            if colon:
                headers[name.strip().lower()] = value.strip()
        return headers

    @property
    def base_url(self) -> str:
        return os.environ.get(self.url_variable, "").strip() or self.default_url

    @property
    def surcharge(self) -> Decimal:
        """The factor on the price of every request to its base URL."""
        if self.regional_urls and re.match(self.regional_urls, self.base_url, re.IGNORECASE):
            return REGIONAL_SURCHARGE
        return Decimal(1)


ANTHROPIC = Provider(
    models="claude-",
    agent="claude",
    agents_model="claude-sonnet-5-6",
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    url_variable="ANTHROPIC_BASE_URL",
    default_url="https://api.anthropic.com",
    headers_variable="ANTHROPIC_CUSTOM_HEADERS",
    private_prefixes=("ANTHROPIC_",),
)
OPENAI = Provider(
    models=r"gpt-\d|o\d",
    agent="codex",
    agents_model="gpt-6.3-astra",
    key_variables=("OPENAI_API_KEY",),
    url_variable="OPENAI_BASE_URL",
    default_url="https://api.openai.com/v1",
    account_headers=(("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")),
    regional_urls=r"https?://[\w-]+\.api\.openai\.com\.?([:/]|$)",
)
PROVIDERS = (ANTHROPIC, OPENAI)


def read_key(variable: str) -> str:
    """The key as it is sent, without the byte order mark and the line ending that a Windows file leaves on it."""
    return os.environ.get(variable, "").strip(" \t\r\n\ufeff")


def all_keys() -> list[str]:
    """Every provider's key that is set, for the log to redact."""
    keys = [read_key(name) for provider in PROVIDERS for name in provider.key_variables]
    return [key for key in keys if key]
