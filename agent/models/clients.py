"""Finds the client for each of a run's models."""

from ...store.errors import UserError
from ...store.providers import ANTHROPIC, Provider
from ...store.state.run import RunState
from ..interrupts import Interrupts
from .base import Model
from .choice import provider_of
from .scripted import Scripted

LONGEST_IMPORT = 1800  # seconds


class Clients:
    def __init__(self, state: RunState, interrupts: Interrupts) -> None:
        self._state = state
        self._interrupts = interrupts
        self._clients: dict[Provider, Model] = {}

    def for_model(self, model: str) -> Model:
        """Builds the client on first use. Ask before a call is reserved, while a fault costs nothing."""
        if self._state.script is not None:
            return Scripted(self._state)
        provider = provider_of(model, self._state.goal)
        if provider not in self._clients:
            with self._interrupts.allowed(LONGEST_IMPORT):  # a stop need not wait for the SDK
                self._clients[provider] = _connect(provider)
        return self._clients[provider]


def _connect(provider: Provider) -> Model:
    try:
        if provider is ANTHROPIC:
            from .claude import Claude

            return Claude()
        from .responses import ResponsesClient

        return ResponsesClient(provider)
    except Exception as error:
        raise UserError(
            f"No request can be sent to the model: {str(error).rstrip('.')}. "
            f"Check {provider.url_variable} and the variables for a proxy and for certificates."
        ) from error
