"""When things last happened in a run. To ask whether one has happened since another, compare their seqs."""

from msgspec import Struct

from .. import events as ev


class Milestones(Struct):
    """Each is the seq of an event, or 0 for never."""

    launched: int = 0
    ended: int = 0
    replied: int = 0
    acted: int = 0  # the worker replied, or it or a restore may have changed files
    setup_began: int = 0
    checked: int = 0
    claimed: int = 0  # by `finish` or a reply with no call, by an outside agent's exit, or by a hand-in
    news: int = 0  # something happened that the worker should hear of
    told: int = 0
    read: int = 0  # the latest briefing that the worker has replied to
    directed: int = 0  # a person said what the worker should do
    rewound: int = 0
    went_back: int = 0  # to a state that met the evidence
    turned_met: int = 0  # the required checks came to pass

    def apply(self, event: ev.Event, seq: int) -> None:
        if isinstance(event, ev.Replied | ev.ToolReturned | ev.AgentFrozen | ev.AgentExited | ev.Restored):
            self.acted = seq
        match event:
            case ev.Launched():
                self.launched = seq
            case ev.Ended():
                self.ended = seq
            case ev.SetupBegan():
                self.setup_began = seq
            case ev.Checked() | ev.CheckRewrote():
                self.checked = seq
            case ev.Told():
                self.told = seq
            case ev.Replied():
                self.replied = seq
                if not (event.relay and event.relay.aside):
                    self.read = self.told
                if event.claims_in_words:
                    self.claimed = seq
            case ev.ToolReturned(tool="finish", ok=True) | ev.AgentExited(claims=True):
                self.claimed = seq
            case ev.Restored(purpose="rewind" | "bring_back"):
                self.rewound = seq
            case ev.Restored(purpose="wrap_up"):
                self.went_back = seq
