"""Checks that this shell can reach a run's models: the key, the address, the proxy and the certificates."""

import os
import re
from pathlib import Path

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.providers import ANTHROPIC, Provider, read_key
from .choice import providers_of_judges, providers_of_worker, with_keys

_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def require_access(goal: Goal) -> None:
    """Raises what would keep every request from being sent. It sends nothing, and with a key imports no SDK."""
    _check_proxies()
    _check_certificates()
    for_worker = with_keys(providers_of_worker(goal))
    for provider in dict.fromkeys([*for_worker, *providers_of_judges(goal)]):
        _check_address(provider)
        _check_key(provider)


def find_credentials(provider: Provider = ANTHROPIC) -> str | None:
    """Where the provider's client will get its credentials."""
    if provider.key_variable or provider is not ANTHROPIC:
        return provider.key_variable
    from .claude import has_profile

    return "the SDK's active profile" if has_profile() else None


def _check_key(provider: Provider) -> None:
    if not find_credentials(provider):
        variable = provider.key_variables[0]
        raise UserError(f"There is no API key. Set {variable}, or try `goalkeep demo`, which needs none.")
    if provider.key_variable and not re.fullmatch(r"[ -~]+", read_key(provider.key_variable)):
        raise UserError(
            f"{provider.key_variable} holds a line break or a character that is not ASCII, so it cannot be sent. "
            "Copy the key again."
        )


def _check_address(provider: Provider) -> None:
    if not re.fullmatch(r"https?://[^\s/]\S*", provider.base_url, re.IGNORECASE):
        raise UserError(f"{provider.url_variable} is not an address. Write it like {provider.default_url}.")


def _check_proxies() -> None:
    no_proxy = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    if "*" in no_proxy.replace(" ", "").split(","):
        return
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        variable = name if name in os.environ else name.upper()
        scheme, has_scheme, _ = os.environ.get(variable, "").partition("://")
        if has_scheme and scheme.lower() not in _PROXY_SCHEMES:
            raise UserError(
                f"{variable} names a proxy of the kind {scheme}://, which cannot be used. "
                "Write it with socks5://, socks5h://, http:// or https://, or unset it."
            )


def _check_certificates() -> None:
    file = os.environ.get("SSL_CERT_FILE")
    if file and not Path(file).is_file():
        raise UserError(f"SSL_CERT_FILE names {file}, which is not a file. Correct it, or unset it.")
