"""Each event as one line: a label and a sentence."""

from collections.abc import Sequence
from typing import assert_never

from ...store import events as ev
from ...store.parsing.amounts import dollars
from ...store.probes import Review
from ...store.records import REVIEW, FileChange
from ...store.text import count, shorten, some
from .reviews import review_gist
from .text import inert_line, tokens

WIDTH = 240
_ANNOUNCEMENTS = ev.Reserved | ev.CheckBegan | ev.Restoring | ev.Syncing
_PLUMBING = ev.Launched | ev.ConversationOpened | ev.Told | ev.BackedOff | ev.AgentReleased | ev.Surveyed | ev.Synced
_SAID_ELSEWHERE = ev.StepEnded | ev.TestsBaselined | ev.Escalated | ev.CapReached


def event_line(event: ev.Event, *, with_cost: bool = True) -> tuple[str, str]:
    """An event's label and its sentence, both safe to print."""
    label, text = _line(event)
    if with_cost and isinstance(event, ev.Replied | ev.SideCallAnswered | ev.ReviewerReplied):
        text = _noted(event_cost(event), text)
    return inert_line(shorten(label, 24)), inert_line(shorten(text, WIDTH))


def event_cost(event: ev.Event) -> str:
    """An event's tokens and dollars. Empty if it cost nothing."""
    if isinstance(event, ev.ReviewerReplied):
        event = event.reply
    if not isinstance(event, ev.Paid) or not event.cost.tokens:
        return ""
    return f"{tokens(event.cost.tokens)} tok {dollars(event.cost.usd)}{' estimated' if event.cost.estimated else ''}"


def is_bookkeeping(event: ev.Event) -> bool:
    """Events that say little to someone who is following the work."""
    match event:
        case ev.VerdictGiven():
            return event.verdict in ("continue", "escalate")  # the ending that follows says the same
        case ev.Restored():
            return event.purpose in ("trial", "put_back")
        case ev.SideCallAnswered():
            return event.purpose == REVIEW  # the reviewer's reply shows the cost
        case ev.ReviewerTold():
            return not event.hurries
        case ev.ReviewerCalled(call=call):
            return call.tool == "verdict"
        case ev.ReviewerAnswered():
            return event.ok and event.tool in ("probe", "verdict")  # what follows says it better
        case ev.AgentFrozen():
            return not event.files
        case _:
            return isinstance(event, _ANNOUNCEMENTS | _PLUMBING | _SAID_ELSEWHERE)


def files_line(files: Sequence[FileChange], limit: int = 3) -> str:
    return some([f"{file.path} +{file.added} −{file.removed}" for file in files], limit)


def _noted(text: str, note: str) -> str:
    return " · ".join(filter(None, [text, note]))


def _said(reply: ev.Replied) -> str:
    if not reply.usable:
        return f"not used ({reply.flaw or 'empty'})"
    return reply.narration or f"calls {some([call.tool for call in reply.calls]) or 'nothing'}"


def _result(result: ev.ToolReturned | ev.ReviewerAnswered) -> str:
    if isinstance(result, ev.ToolReturned) and result.ok and result.files:
        return files_line(result.files)
    lines = result.text.strip().split("\n")
    if result.tool == "shell":  # a command sums up at its end
        return " ".join(lines[-2:])
    return count(len(lines), "line") if result.ok and result.tool == "read" else result.text


def _line(event: ev.Event) -> tuple[str, str]:
    if isinstance(event, ev.BatchEvent):  # no run's timeline has one
        return "batch", ev.KIND_OF[type(event)]
    match event:
        case ev.RunStarted():
            return "goal", event.goal.objective
        case ev.Launched():
            return "runner", f"started, sandbox {event.sandbox}"
        case ev.StopRequested():
            return "stop", event.why
        case ev.Approved():
            return "approved", _noted(f"by {event.author}: {event.request.summary}", event.note)
        case ev.Denied():
            return "denied", _noted(f"by {event.author}: {event.request.summary}", event.note)
        case ev.Resumed():
            return "resumed", _noted(f"by {event.author}", event.note)
        case ev.Messaged():
            return "message", f"from {event.author}: {event.text}"
        case ev.Replanned():
            return "replan", f"by {event.author}{', weakened' if event.weakened else ''}: {event.reason}"
        case ev.OperatorEdited():
            won = f"your version of {some(event.conflicts)} replaced the worker's" if event.conflicts else ""
            return "you", _noted(f"edited {files_line(event.files)}", won)
        case ev.AuthorUnknown():
            return "files", f"changed by you or by a command: {files_line(event.files)}"
        case ev.ConversationOpened():
            return "model", f"{event.model}, since {event.why}"
        case ev.Told():
            return "told", event.text
        case ev.Reserved():
            return "reserve", f"{dollars(event.usd)} for the {event.role}"
        case ev.Replied():
            return "worker", _said(event)
        case ev.Judged(review=Review() as review):
            return "verdict", _noted(_noted("yes" if event.met else "no", review_gist(review)), event.explanation)
        case ev.Judged():
            return "judge", f"{event.question.lstrip('@')}: {'yes' if event.met else 'no'} · {event.explanation}"
        case ev.ModelFailed():
            return "error", _noted(event.message, "" if event.retry_in is None else f"retry in {event.retry_in:g} s")
        case ev.BackedOff():
            return "retry", "the pause is over"
        case ev.RoomAwaited():
            return "cap", f"the {event.role} waits for other runs' calls, which hold the rest of {event.cap}"
        case ev.CapReached():
            return "cap", f"too little is left of {event.cap} for the {event.role}"
        case ev.AgentStarted():
            return "agent", f"started {event.program}"
        case ev.AgentReleased():
            return "agent", "goes on"
        case ev.AgentFrozen():
            return "agent", f"changed {files_line(event.files)}" if event.files else "made a request"
        case ev.AgentExited():
            ending = "was ended" if event.code is None else f"exited {event.code}"
            return "agent", _noted("claims success" if event.claims else ending, files_line(event.files))
        case ev.SideCallAnswered():
            return "side call", event.purpose
        case ev.ReviewBegan():
            return "review", f"begun by {event.opening.model}"
        case ev.ReviewerTold():
            return "told", event.text
        case ev.ReviewerReplied(reply=reply):
            return "reviewer", _said(reply)
        case ev.ReviewerCalled(call=call):
            return call.tool, call.subject
        case ev.ReviewerAnswered():
            return "→" if event.ok else "→ failed", _result(event)
        case ev.Probed(probe=probe):
            return event.kind or "flaky", f"{probe.id}: {probe.claim}"
        case ev.Copied():
            return "copy", f"of {event.point.checkout} at {event.point.head[:7]}"
        case ev.Syncing():
            return "folder", "is being brought up to date"
        case ev.Synced():
            return "folder", "is up to date"
        case ev.BranchWritten():
            return "branch", _noted(event.branch, f"without {some(event.left_out)}" if event.left_out else "")
        case ev.Surveyed():
            skipped = [*event.layout.dependencies, *event.layout.caches, *event.layout.large_ignored]
            return "snapshot", f"leaves out {some(skipped)}" if skipped else "of the whole workspace"
        case ev.ToolCalled(call=call):
            return call.tool, call.subject
        case ev.ToolReturned():
            return "→" if event.ok else "→ failed", _result(event)
        case ev.Refused():
            return "refused", event.reason
        case ev.Restoring():
            return "restore", f"begun for {event.purpose}"
        case ev.Restored(purpose="hand_in"):
            return "handed in", some(event.paths) or "nothing in this folder"
        case ev.Restored():
            return "restored", _noted(
                f"{event.purpose}: {some(event.paths) or 'nothing'}",
                f"kept {some(event.skipped)}" if event.skipped else "",
            )
        case ev.RegistriesResolved():
            return "hosts", f"packages come from {some(event.hosts, 10) or 'no host'}"
        case ev.HostRefused():
            return "blocked", f"{event.host} {event.why}"
        case ev.SetupBegan():
            return "setup", event.command
        case ev.SetupRan():
            return "setup", f"failed, {event.failure}" if event.failure else f"done in {event.seconds:.1f} s"
        case ev.CheckBegan():
            return "check", f"{event.evidence} begun"
        case ev.TestsBaselined():
            return "baseline", f"{count(len(event.tests), 'test')} from {event.command}"
        case ev.CheckRewrote():
            return "check", f"{event.evidence} changed {files_line(event.files)}"
        case ev.GuardLeftOut():
            return "check", f"the guard {event.evidence} is left out: {event.summary}"
        case ev.CheckInterrupted():
            return "check", f"{event.evidence} was interrupted"
        case ev.Checked():
            return "check", f"{event.evidence} {event.state}: {event.summary}"
        case ev.BaselineTaken():
            return "baseline", _noted(f"{count(event.protected_count, 'file')} protected", " ".join(event.notes))
        case ev.GoalMet():
            return "met", "these files meet the evidence; the worker goes on"
        case ev.StepEnded():
            return "step", "ended with its claim refuted" if event.refuted else "ended"
        case ev.Alerted():
            return "alert", f"{event.rule}: {event.message}"
        case ev.VerdictGiven():
            return event.verdict, event.why
        case ev.Escalated():
            return "escalate", f"{event.reason}: {event.message}"
        case ev.Ended():
            return "ended", f"{event.status}, {event.stamp} · {event.message}"
        case ev.Landed():
            return "landed", f"on {event.branch} as {event.commit[:7]}"
        case ev.LeftOut():
            return "left out", event.why
        case ev.Dismissed():
            return "dismissed", f"by {event.author}"
        case ev.HaltSet():
            return "halt", f"turned {'on' if event.on else 'off'} by {event.author}"
        case ev.Requeued() if event.needs:
            return "queued", f"after run {some(event.needs)}"
        case ev.Requeued():
            return "queued", "to start afresh" if event.afresh else "to go on"
        case ev.Fitted(replaced_by=str(redo)):
            return "fitted", f"replaced by run {redo}"
        case ev.Fitted():
            return "fitted", "it fits with the rest of its batch" if event.fits else event.why or "no longer tried"
        case ev.WatchStarted():
            return "watch", event.goal.objective
        case ev.WatchTicked():
            return event.phase, _noted(count(event.cycles, "cycle"), event.why)
        case ev.WatchEnded():
            return "ended", event.why
        case _:
            assert_never(event)


def progress_line(entry: ev.Entry) -> str:
    label, text = event_line(entry.event)
    return f"{entry.step:>3}  {label:<9} {text}"
