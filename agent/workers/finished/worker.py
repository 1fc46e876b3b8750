"""A finished change as the worker."""

from ....store.errors import UserError
from ....store.goal.contract import Goal
from ....store.settings import Settings
from ...actions import WorkerAction
from ...models.choice import providers_of_judges
from ..base import Worker, WorkerContext
from .rules import FinishedRules


class FinishedWorker(FinishedRules, Worker):
    def perform(self, action: WorkerAction, context: WorkerContext) -> None:
        raise AssertionError("Its rules name no action of its own.")

    def check_launch(self, goal: Goal, settings: Settings, *, simulated: bool) -> None:
        for provider in providers_of_judges(goal):
            if goal.calls_models and provider.has_sign_in:
                raise UserError(f"{provider.key_variable} holds a subscription's sign-in. A review needs an API key.")
