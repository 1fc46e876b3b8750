"""The handover: what a person needs in order to pick up a run, gathered from the log with no model call."""

import msgspec
from msgspec import Struct

from ...agent.control.history import Loss, changed_files, losses
from ...agent.spawning import crash_report
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.runs import Run
from ...store.records import FileChange, Json
from .next_commands import NextCommand, next_commands
from .story import Story, read_story


class Handover(Struct):
    story: Story
    changed: tuple[FileChange, ...] | None  # None if the snapshots are lost
    risks: tuple[str, ...]
    crash: str  # the last line that a dead runner printed
    next: list[NextCommand]
    taken_away: list[Loss] = []
    left_out: str | None = None  # why `land` last left it out, if it has not landed since

    def as_json(self, run: Run) -> Json:
        fields = msgspec.to_builtins(self)
        return {"run": run.as_json(), **fields.pop("story"), **fields}


def gather(log: Log, run: Run) -> Handover:
    story = read_story(log, run.summary)
    ending = run.summary.ending
    try:
        changed = changed_files(log, run.summary)
        taken_away = losses(log, run.summary)
    except (UserError, OSError):
        changed = None
        taken_away = []
    crash = crash_report(log.home, run.id) if run.status == "crashed" else ""
    left_out = run.summary.left_out.why if run.summary.left_out and not run.landed else None
    is_behind = _is_behind(run)
    commands = next_commands(run, story, has_changes=bool(changed), is_left_out=bool(left_out), is_behind=is_behind)
    return Handover(story, changed, ending.risks if ending else (), crash, commands, taken_away, left_out)


def _is_behind(run: Run) -> bool:
    """Whether the checkout is at another commit than the one that an unfinished run's copy was made from."""
    point = run.summary.starting_point
    if point is None or run.is_under_way or run.status == "success":
        return False
    try:
        return Git(point.checkout).head() != point.head
    except UserError:  # the checkout is gone
        return False
