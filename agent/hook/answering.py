"""Answers an agent's `SessionStart` and `Stop`.

Most stops have no change to judge, and the agent waits for them. So what runs a goal is imported only when needed.
"""

from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from ...store.errors import UserError
from ...store.git import Git, find_checkout
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import Run, look_up_run
from ...store.records import REFUTED, Json
from ...store.text import clip, paragraphs, without_controls
from ..checks.status import unmet
from ..files.branches.finished import NoChange
from ..goals.reading import GoalReader
from ..spawning import crash_report
from ..workers.prompts.goal_text import result_text
from .sessions import Session, remove_old_sessions, session_lock

MOST_BLOCKS = 3  # in a row
OUTPUT_LIMIT = 3_000
LONGEST_TEXT = 9_000  # the agents cut theirs at 10,000 characters
_UNDESCRIBED = "The changes of this agent's session do what they set out to do, and break nothing"
_MEND = "Mend the cause, and do not weaken a test. If the failure is intended, say so to the user."


class Event(Struct):
    """What the hook reads of the agent's JSON."""

    hook_event_name: str
    session_id: str = ""
    cwd: str = "."
    stop_hook_active: bool = False  # the agent is going on after a block


@dataclass(frozen=True)
class Hook:
    home: Home
    make_reader: Callable[[], GoalReader]  # called in the session's folder, and only if the goal is needed
    options: object  # as they were given. With other ones, the same files are judged again.
    base: str | None = None
    objective: str | None = None
    review: bool = False

    def answer(self, event: Event) -> Json:
        """The JSON to print, which is empty if there is nothing to say."""
        if not event.session_id:
            return {}
        folder = self.home.session_folder(event.session_id)
        is_known = Session.load(folder) is not None
        if event.hook_event_name == "SessionStart" and not is_known:  # it comes again after a resume or a compaction
            self._begin(folder, Path(event.cwd).resolve())
        elif event.hook_event_name == "Stop" and is_known:
            with session_lock(folder):
                return self._stop(folder, event)
        return {}

    def _begin(self, folder: Path, cwd: Path) -> None:
        from ..control.verifying import NoCheck, read_goal

        try:
            git = Git(find_checkout(cwd))
        except UserError:
            return
        commit = git.head()
        if commit is None:
            return
        # A fault in the settings is told at the first `Stop`, and may be mended by then.
        with chdir(cwd), suppress(UserError):
            try:
                read_goal(self.make_reader())
            except NoCheck:
                return
        self.home.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        session = Session.begin(folder, cwd, git, commit)
        session.judged = session.digest(self.options)
        session.save()
        remove_old_sessions(self.home)

    def _stop(self, folder: Path, event: Event) -> Json:
        session = Session.load(folder)
        assert session
        digest = session.digest(self.options)
        if digest == session.judged and not session.is_refuted:
            return tell_user(session.message)
        if digest != session.judged:
            self._judge(session, event.session_id)
            session.judged = digest
            if not session.is_refuted or (session.failures > MOST_BLOCKS and not event.stop_hook_active):
                session.failures = 0
        session.failures += session.is_refuted
        session.save()
        if not session.is_refuted:
            return tell_user(session.message)
        if session.failures <= MOST_BLOCKS:
            reason = f"goalkeep checked this session's changes, and they do not hold.\n\n{session.message}\n\n{_MEND}"
            return {"decision": "block", "reason": _fit(reason)}
        outcome = f"the changes still fail after {MOST_BLOCKS} tries. `goalkeep show {session.run}` has more."
        return tell_user(f"{outcome}\n{clip(session.message, 600)}")

    def _judge(self, session: Session, name: str) -> None:
        """Verifies the session's changes in a new run, which takes the place of its last one and its objections."""
        from ..control.forgetting import forget
        from ..control.stopping import stop
        from ..control.verifying import verify
        from ..control.waiting import wait_for_run

        log = Log(self.home)
        earlier = session.run if session.run and look_up_run(log, session.run) else ""
        probes = Journal(log, earlier).state.reviews.for_a_redo if earlier and session.is_refuted else ()
        try:
            with chdir(session.folder):  # the hook's own folder follows the agent's `cd`
                base = self.base or session.base
                objective = self.objective or _UNDESCRIBED
                reader = self.make_reader()
                session.run = verify(
                    log, reader, None, base, objective=objective, review=self.review, session=name, probes=probes
                )
        except NoChange:
            session.run = ""
        session.judged = ""
        session.message = ""
        session.is_refuted = False
        session.save()  # the agent may end this process while it waits
        if earlier:
            stop(log, earlier)
            forget(log, earlier)
        if session.run:
            run = wait_for_run(log, session.run)
            session.message = _outcome(log, run)
            session.is_refuted = run.summary.ending is not None and run.summary.ending.reason == REFUTED


def tell_user(message: str) -> Json:
    return {"systemMessage": _fit(f"goalkeep: {message}")} if message else {}


def _outcome(log: Log, run: Run) -> str:
    """What the agent must mend, or else what the user should know. It raises if the files were not judged."""
    ending = run.summary.ending
    if ending is None:
        raise UserError(f"Run {run.id} crashed. {crash_report(log.home, run.id)}")
    if ending.reason == REFUTED:
        state = Journal(log, run.id).state
        results = [result_text(state, state.checks.findings[key].event, OUTPUT_LIMIT) for key in unmet(state)]
        return paragraphs([ending.message, *results])
    if ending.status == "success":
        results = [f"{name}: {status.summary}" for name, status in run.summary.evidence.items()]
        return f"{ending.stamp} · {' · '.join(results)}. `goalkeep show {run.id}` has more."
    if ending.request:
        return f"{ending.message}. `goalkeep show {run.id}` has the diff."
    return f"This session's changes were not judged. {ending.message}"


def _fit(text: str) -> str:
    return clip(without_controls(text), LONGEST_TEXT)
