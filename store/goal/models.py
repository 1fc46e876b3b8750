"""Which providers a goal's models are asked at, and which models it gets if it names none."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ..providers import ANTHROPIC, PROVIDERS, Provider
from .contract import Goal, Models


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


def is_private(variable: str, goal: Goal) -> bool:
    """Whether a run of this goal keeps the variable from commands and the notifier."""
    called = [*providers_of_worker(goal), provider_of(goal.models.evaluator, goal)]
    is_key = any(variable in provider.key_variables for provider in called)
    return is_key or any(variable.upper().startswith(provider.private_prefixes) for provider in PROVIDERS)
