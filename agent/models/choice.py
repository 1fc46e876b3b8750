"""Which providers a goal's models are asked at, and which models it gets if it names none."""

import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...store.goal.contract import BUILT_IN_AGENT, Goal, Models
from ...store.providers import ANTHROPIC, PROVIDERS, Provider


def providers_of_worker(goal: Goal) -> list[Provider]:
    """Those that the worker may call. A program from config.toml may speak any API."""
    if not goal.has_worker:
        return []
    if goal.agent == BUILT_IN_AGENT:
        return [ANTHROPIC]
    return [provider for provider in PROVIDERS if provider.agent == goal.agent] or list(PROVIDERS)


def provider_of(model: str, goal: Goal) -> Provider:
    """The provider that goalkeep's own requests for a model go to.

    With the built-in worker that is Anthropic's API, whatever the name, since local servers and proxies speak it too.
    """
    if goal.agent == BUILT_IN_AGENT:
        return ANTHROPIC
    by_name = [provider for provider in PROVIDERS if re.match(provider.models, model)]
    return (by_name or with_keys(PROVIDERS) or PROVIDERS)[0]


def with_keys(providers: Iterable[Provider]) -> list[Provider]:
    return [provider for provider in providers if provider.key_variable]


def with_default_models(goal: Goal, stated: Collection[str]) -> Goal:
    """Suits the models that the goal has not `stated` to its agent and to the keys that are set."""
    provider = _usable_providers(goal)[0]
    models = goal.models
    if "worker" not in stated:
        models = replace(models, worker=provider.agents_model)
    if "evaluator" not in stated:
        can_use_default = provider is ANTHROPIC or ANTHROPIC.key_variable
        models = replace(models, evaluator=Models().evaluator if can_use_default else models.worker)
    if "reviewer" not in stated:
        models = replace(models, reviewer=models.evaluator if "evaluator" in stated else models.worker)
    return replace(goal, models=models)


def with_agent(goal: Goal, agent: str) -> Goal:
    """Hands a goal to another worker. Its models stay wherever they can still be called."""
    if agent == goal.agent:
        return goal
    new = replace(goal, agent=agent)
    kept: list[str] = []
    if provider_of(goal.models.worker, goal) in _usable_providers(new):
        kept.append("worker")
    else:
        new = replace(new, models=replace(new.models, step_up=None))
    evaluator = goal.models.evaluator
    if evaluator != Models().evaluator and provider_of(evaluator, goal) == provider_of(evaluator, new):
        kept.append("evaluator")
    new = with_default_models(new, kept)
    reviewer = goal.models.reviewing
    if reviewer == goal.models.worker or provider_of(reviewer, goal) != provider_of(reviewer, new):
        reviewer = new.models.worker
    return replace(new, models=replace(new.models, reviewer=reviewer))


def providers_of_judges(goal: Goal) -> list[Provider]:
    """The evaluator's and the reviewer's."""
    return [provider_of(model, goal) for model in (goal.models.evaluator, goal.models.reviewing)]


def _usable_providers(goal: Goal) -> list[Provider]:
    providers = providers_of_worker(goal) or list(PROVIDERS)
    return with_keys(providers) or providers


def is_private(variable: str, goal: Goal) -> bool:
    """Whether a run of this goal keeps the variable from commands and the notifier."""
    called = [*providers_of_worker(goal), *providers_of_judges(goal)]
    is_key = any(variable in provider.key_variables for provider in called)
    return is_key or any(variable.upper().startswith(provider.private_prefixes) for provider in PROVIDERS)
