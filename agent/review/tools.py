"""The reviewer's tools: the worker's for looking around, and `probe` and `verdict`."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from ...store import events as ev
from ...store.probes import Probe, ProbeKind, ProbeRun
from ...store.records import REVIEW
from ...store.state.run import RunState
from ...store.text import clip, shorten, without_controls
from ..files.workspace import Workspace
from ..models.metering.reservations import FREE
from ..sandbox.sandbox import Sandbox
from ..workers.tools.base import Arguments, BuiltIn, Tool, ToolContext, ToolResult
from ..workers.tools.read import READ
from ..workers.tools.search import SEARCH
from ..workers.tools.shell import check_word, run_command
from .probes import checked_files, run_probe
from .rules import standing_after

LOOKING = ("read", "search", "shell")  # the tools that need the throw-away tree
LONGEST_TEXT = 4_000  # of an explanation or a commit message
LARGEST_FILES = 40_000  # characters, together
_MEANINGS: dict[ProbeKind | None, str] = {
    "proof": "is a proof: it fails on the starting files and passes on the result",
    "regression": "is a regression: it passes on the starting files and fails on the result",
    "gap": "is a gap: it fails on both. Make sure that it fails for the reason that you claim",
    "kept": "is kept: it passes on both",
    None: "counts for nothing: two tries on the same files differed",
}


class Shell(Arguments, frozen=True):
    """Run a shell command in your throw-away copy of the result, and get its output and exit code.

    `timeout` is in seconds. Each call is a new shell. The files that it writes reach no probe and are not kept.
    """

    command: str
    timeout: Annotated[float, Meta(gt=0, le=600)] = 120

    def __post_init__(self) -> None:
        check_word(self.command, "`command`")


class ProbeArguments(Arguments, frozen=True):
    """Run a shell command on clean copies of the starting files and of the result, for 120 s at most on each.

    You get the probe's id, and both exit codes and outputs. It passes if it exits 0.
    """

    claim: Annotated[str, Meta(min_length=1, description="One plain sentence that is true when the command passes")]
    command: Annotated[str, Meta(min_length=1, max_length=LARGEST_FILES)]
    files: Annotated[
        dict[str, str], Meta(description="Files to lay over both sides: each relative path, and its text")
    ] = {}

    def __post_init__(self) -> None:
        check_word(self.command, "`command`")
        if sum(map(len, self.files.values())) > LARGEST_FILES:
            raise ValueError(f"`files` has more than {LARGEST_FILES:,} characters")


class Verdict(Arguments, frozen=True):
    """End the review. A failing probe that you name sends the work back, even if `met` is true."""

    explanation: str
    met: bool
    confidence: Annotated[float, Meta(ge=0, le=1)]
    probes: Annotated[tuple[str, ...], Meta(description="The ids that you stand by, such as p1")] = ()
    withdrawn: Annotated[tuple[str, ...], Meta(description="The ids of standing probes that are wrong")] = ()
    commit: Annotated[str, Meta(description="The commit message")] = ""


class Toolbox:
    """The tools for one call. `events` has what they found, which is logged together with the result."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        self._workspace = workspace
        self._sandbox = sandbox
        self.events: list[ev.Event] = []
        self.tools: dict[str, Tool] = {"read": READ, "search": SEARCH}
        if "shell" in workspace.state.goal.allow.tools:
            self.tools["shell"] = BuiltIn("shell", Shell, self._shell)
            self.tools["probe"] = BuiltIn("probe", ProbeArguments, self._probe)
        self.tools["verdict"] = BuiltIn("verdict", Verdict, self._verdict)

    def _shell(self, context: ToolContext, args: Shell) -> ToolResult:
        return run_command(context, args.command, args.timeout)

    def _probe(self, context: ToolContext, args: ProbeArguments) -> ToolResult:
        files = checked_files(self._workspace, self._sandbox, args.files)
        claim = shorten(without_controls(args.claim), 300)
        probe = Probe(context.state.reviews.next_probe_id, claim, args.command, files)
        probed = run_probe(self._workspace, self._sandbox, probe)
        self.events.append(probed)
        sides = [_side("the starting files", probed.start), _side("the result", probed.result)]
        return ToolResult(True, "\n\n".join([f"{probe.id} {_MEANINGS[probed.kind]}.", *sides]))

    def _verdict(self, context: ToolContext, args: Verdict) -> ToolResult:
        self.events.append(judged(context.state, args))
        return ToolResult(True, "The review is over.")


def judged(state: RunState, verdict: Verdict) -> ev.Judged:
    """The verdict as it is logged. An objection, or too little confidence, makes a yes a no."""
    floor = state.goal.confidence_floor
    is_sure = verdict.confidence >= floor
    explanation = clip(verdict.explanation.strip(), LONGEST_TEXT)
    if verdict.met and not is_sure:
        explanation = f"The reviewer was not sure enough ({verdict.confidence:g}, under {floor:g}): {explanation}"
    commit = without_controls(verdict.commit).strip()[:LONGEST_TEXT]
    review = standing_after(state.reviews, _ids(verdict.probes), _ids(verdict.withdrawn))
    review = replace(review, explanation=explanation, commit=commit)
    met = verdict.met and is_sure and not review.objections
    return ev.Judged(REVIEW, met, verdict.confidence, explanation, state.tree, state.version, FREE, review=review)


def _side(name: str, run: ProbeRun) -> str:
    return f"On {name} [{run.ending}]:\n{run.output or '(no output)'}"


def _ids(names: tuple[str, ...]) -> set[str]:
    return {name.strip().lower() for name in names}
