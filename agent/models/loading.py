"""Gets a run's models ready without holding up its first checks."""

from __future__ import annotations

import gc
import threading
from concurrent.futures import Future
from importlib import import_module

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.goal.models import provider_of
from ...store.providers import ANTHROPIC, Provider
from ...store.state.run import RunState
from .base import Model, ModelError, Prompt, Reply
from .scripted import Scripted


def load_model(state: RunState) -> Future[Model]:
    """Builds the clients in a thread: importing the SDK takes as long as many a baseline, so the two overlap."""
    model = Future[Model]()

    def load() -> None:
        gc.disable()  # the SDK's thousands of classes are no garbage, and searching them takes a seventh of its import
        try:
            model.set_result(Clients(state))
        except Exception as error:
            model.set_exception(error)
        gc.freeze()
        gc.enable()

    if state.script is None:
        threading.Thread(target=load, daemon=True).start()
    else:
        model.set_result(Scripted(state))
    return model


def start_importing_sdk() -> None:
    """Gives `load_model` a head start. That reports any fault of the import, and turns the collector on again."""
    gc.disable()
    threading.Thread(target=import_module, args=(".claude", __package__), daemon=True).start()


class Clients:
    """Sends each prompt to the provider of its model. The clients are built first, while a fault costs nothing."""

    def __init__(self, state: RunState) -> None:
        provider = provider_of(state.goal.models.evaluator, state.goal)  # which is the built-in worker's too
        self._state, self._clients = state, {provider: _connect(provider, state.goal)}

    def reply(self, prompt: Prompt) -> Reply:
        provider = provider_of(prompt.model, self._state.goal)
        if provider not in self._clients:  # a replan has brought in another provider
            try:
                self._clients[provider] = _connect(provider, self._state.goal)
            except UserError as error:
                raise ModelError(str(error), "fatal") from error
        return self._clients[provider].reply(prompt)


def _connect(provider: Provider, goal: Goal) -> Model:
    try:
        if provider is not ANTHROPIC or (goal.has_outside_agent and provider.key_variable):
            from .direct import Direct

            return Direct(provider)
        from .claude import Claude

        return Claude()
    except Exception as error:
        raise UserError(
            f"No request can be sent to the model: {str(error).rstrip('.')}. "
            f"Check {provider.url_variable} and the variables for a proxy and for certificates."
        ) from error
