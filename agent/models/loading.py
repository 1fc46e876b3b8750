"""Gets a run's model ready without holding up its first checks."""

from __future__ import annotations

import gc
import os
import threading
from concurrent.futures import Future

from ...store.errors import UserError
from ...store.state.run import RunState
from .base import Model
from .scripted import Scripted


def load_model(state: RunState) -> Future[Model]:
    """Importing the SDK takes as long as many a baseline, so the two overlap."""
    model = Future[Model]()

    def load() -> None:
        gc.disable()  # the SDK's thousands of classes are no garbage, and searching them takes a seventh of its import
        try:
            from .claude import Claude

            model.set_result(Claude())
        except Exception as error:
            model.set_exception(error)
        gc.freeze()
        gc.enable()

    if state.script is None:
        threading.Thread(target=load, daemon=True).start()
    else:
        model.set_result(Scripted(state))
    return model


def find_credentials() -> str | None:
    """Where the SDK will get its credentials."""
    if variable := next((name for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN") if os.environ.get(name)), None):
        return variable
    from .claude import has_credentials

    return "the SDK's active profile" if has_credentials() else None


def require_credentials() -> None:
    if not find_credentials():
        raise UserError("There is no API key. Set ANTHROPIC_API_KEY, or try `goalkeep demo`, which needs none.")
