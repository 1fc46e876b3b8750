"""Makes a worker by its name. Each is imported late, since a run needs only one."""

from ...store.goal.contract import BUILT_IN_AGENT, NO_AGENT
from .base import Worker


def make_worker(name: str) -> Worker:
    if name == BUILT_IN_AGENT:
        from .builtin import BuiltInWorker

        return BuiltInWorker()
    if name == NO_AGENT:
        from .finished.worker import FinishedWorker

        return FinishedWorker()
    from .outside.worker import OutsideWorker

    return OutsideWorker()
