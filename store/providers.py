"""The model providers. To add one, give it a row in PROVIDERS and a module in `agent/models`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from .goal.contract import Goal, Models


class Provider(NamedTuple):
    module: str  # in agent/models; its `connect()` gives a Model
    models: str  # a regular expression for the start of its own models' names
    agent: str  # its own outside agent, which calls no other provider
    agents_model: str  # the worker's model for an agent that has only this provider
    key_variables: tuple[str, ...]  # the first that is set is used
    url_variable: str
    default_url: str
    private_prefixes: tuple[str, ...] = ()  # of variables that no run passes on, whichever providers it calls

    @property
    def key_variable(self) -> str | None:
        return next((name for name in self.key_variables if read_key(name)), None)

    @property
    def key_header(self) -> dict[str, str]:
        key = read_key(self.key_variable or "")
        return {"x-api-key": key} if self.key_variable == "ANTHROPIC_API_KEY" else {"authorization": f"Bearer {key}"}

    @property
    def base_url(self) -> str:
        return os.environ.get(self.url_variable, "").strip() or self.default_url


ANTHROPIC = Provider(
    module="claude",
    models="claude-",
    agent="claude",
    agents_model=Models().worker,
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    url_variable="ANTHROPIC_BASE_URL",
    default_url="https://api.anthropic.com",
    private_prefixes=("ANTHROPIC_",),
)
OPENAI = Provider(
    module="gpt",
    models=r"gpt-\d|o\d",
    agent="codex",
    agents_model="gpt-6.3-astra",
    key_variables=("OPENAI_API_KEY",),
    url_variable="OPENAI_BASE_URL",
    default_url="https://api.openai.com/v1",
)
PROVIDERS = (ANTHROPIC, OPENAI)


def providers_of_worker(goal: Goal) -> list[Provider]:
    """Those that the worker may call. A program from config.toml may speak any API."""
    if not goal.has_outside_agent:
        return [ANTHROPIC]
    return [provider for provider in PROVIDERS if provider.agent == goal.agent] or list(PROVIDERS)


def provider_of(model: str, goal: Goal) -> Provider:
    """The provider that goalkeep's own requests for a model go to.

    With the built-in worker that is Anthropic's API, whatever the name, since local servers and proxies speak it too.
    """
    if not goal.has_outside_agent:
        return ANTHROPIC
    by_name = [provider for provider in PROVIDERS if re.match(provider.models, model)]
    return (by_name or with_keys(PROVIDERS) or PROVIDERS)[0]


def with_keys(providers: Iterable[Provider]) -> list[Provider]:
    return [provider for provider in providers if provider.key_variable]


def with_default_models(goal: Goal, stated: Collection[str]) -> Models:
    """The goal's models, with those that it has not `stated` suited to its agent and to the keys that are set."""
    providers, models = providers_of_worker(goal), goal.models
    provider = (with_keys(providers) or providers)[0]
    if "worker" not in stated:
        models = replace(models, worker=provider.agents_model)
    if "evaluator" not in stated and provider is not ANTHROPIC and not ANTHROPIC.key_variable:
        models = replace(models, evaluator=models.worker)
    return models


def read_key(variable: str) -> str:
    """The key as it is sent, without the byte order mark and the line ending that a Windows file leaves on it."""
    return os.environ.get(variable, "").strip(" \t\r\n\ufeff")


def all_keys() -> list[str]:
    """Every provider's key that is set, for the log to redact."""
    return [key for provider in PROVIDERS for name in provider.key_variables if (key := read_key(name))]


def is_private(variable: str, goal: Goal) -> bool:
    """Whether a run of this goal keeps the variable from commands and the notifier."""
    called = [*providers_of_worker(goal), provider_of(goal.models.evaluator, goal)]
    is_key = any(variable in provider.key_variables for provider in called)
    return is_key or any(variable.upper().startswith(provider.private_prefixes) for provider in PROVIDERS)
