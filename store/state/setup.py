"""The part of a run's state that follows its `setup` command."""

from dataclasses import dataclass

from .. import events as ev


@dataclass
class SetupState:
    began: int = 0  # the seq at which it last began
    latest: ev.SetupRan | None = None  # None while it runs, or if it was cut off

    def apply(self, event: ev.Event, seq: int) -> None:
        match event:
            case ev.SetupBegan():
                self.began = seq
                self.latest = None
            case ev.SetupRan():
                self.latest = event
