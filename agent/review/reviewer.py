"""Performs a review's actions, with the worker's own conversation, meter and way of running a tool."""

from collections.abc import Sequence

from ...store import events as ev
from ...store.errors import UserError
from ...store.records import REVIEW, Call
from ...store.state.conversation import Conversation
from ..files.check_tree import CheckTree
from ..files.disk import remove_tree
from ..files.workspace import Workspace
from ..models.metering.budget import can_pay_for_a_verdict, reviewer_quote
from ..workers.base import WorkerContext
from ..workers.conversation import as_logged, next_reply
from ..workers.tools.base import ToolContext, ToolResult
from ..workers.tools.dispatch import ask_gate, attempt, paged
from . import prompts
from .diffs import Excerpt, diffs_for_a_review
from .material import reviewer_input
from .tools import LOOKING, Toolbox


class Reviewer:
    def __init__(self) -> None:
        self._tree: CheckTree | None = None  # the throw-away one. It keeps what is written there until the verdict.

    def begin(self, context: WorkerContext, signs: Sequence[str]) -> None:
        state = context.state
        self._tree = None
        tools = Toolbox(context.workspace, context.sandbox).tools
        system = prompts.system_prompt(state.goal.confidence_floor, can_run="probe" in tools)
        definitions = tuple(tool.definition for tool in tools.values())
        opening = ev.ConversationOpened(state.goal.models.reviewing, system, definitions, "the checks are met")
        diff, text = _first_message(context.workspace, opening, signs)
        began = ev.ReviewBegan(opening, state.tree, state.version, diff.limit)
        context.journal.append_if_current(began, ev.ReviewerTold(text))

    def ask(self, context: WorkerContext) -> None:
        state = context.state
        assert state.reviews.open
        answer = next_reply(context, state.reviews.open.conversation, reviewer_quote(state), None, REVIEW)
        if answer:
            reply, cost = answer
            context.journal.append(ev.SideCallAnswered(REVIEW, cost), ev.ReviewerReplied(as_logged(reply, cost)))

    def run_call(self, context: WorkerContext, call: Call) -> None:
        toolbox = Toolbox(context.workspace, context.sandbox)
        tool_context = ToolContext(context.journal, self._throw_away_tree(context), context.sandbox.for_review)
        context.journal.append_if_current(ev.ReviewerCalled(call))
        result = ask_gate(tool_context, toolbox.tools, call, approved=False)
        if result is None and call.tool in LOOKING:
            result = _bring_up_to_date(tool_context, context.workspace.delivered.after)
        if not isinstance(result, ToolResult):
            result = attempt(tool_context, toolbox.tools[call.tool], call)
        text = paged(tool_context, result.text, f"output-{context.state.seq}")
        context.journal.append(ev.ReviewerAnswered(call.id, call.tool, result.ok, text), *toolbox.events)

    def _throw_away_tree(self, context: WorkerContext) -> CheckTree:
        """Throws away what an earlier review wrote. The new tree gets its files only when they are looked at."""
        if self._tree is None:
            sandbox = context.sandbox.for_review
            remove_tree(sandbox.folder / "shell")
            remove_tree(sandbox.tmp)
            sandbox.tmp.mkdir()
            self._tree = CheckTree(context.workspace.project, sandbox.folder / "shell")
        return self._tree


def _first_message(workspace: Workspace, opening: ev.ConversationOpened, signs: Sequence[str]) -> tuple[Excerpt, str]:
    """It has as much of the diff as the caps leave room for. If none will fit, it waits whole for a higher cap."""
    state = workspace.state
    task = prompts.AGAIN if state.reviews.verdicts else prompts.BEGIN
    tried: list[tuple[Excerpt, str]] = []
    for diff in diffs_for_a_review(workspace):
        text = f"{reviewer_input(workspace, diff, signs)}\n\n{task}"
        conversation = Conversation(opening, state.goal)
        conversation.add_text(text)
        conversation.add_text(prompts.HURRY)
        if can_pay_for_a_verdict(state, conversation.prompt_size):
            return diff, text
        tried.append((diff, text))
    return tried[0]


def _bring_up_to_date(context: ToolContext, result: str) -> ToolResult | None:
    """Makes the tree, or notes what a command changed there, since `search` must know which files are now links."""
    tree = context.tree
    if not tree.exists:
        tree.sync(result)
        return None
    try:
        tree.snapshot()
    except UserError as error:
        remove_tree(tree.top)
        return ToolResult(False, f"Not run: a command spoilt your copy, so the next call gets a fresh one. {error}")
    return None
