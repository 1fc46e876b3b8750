"""The commands that a handover offers for going on."""

import shlex

from msgspec import Struct

from ...agent.control.caps import cap_raising_command
from ...agent.control.grants import granting_command
from ...store.log.runs import Run
from ...store.parsing.amounts import dollars
from ...store.records import Request
from .story import Story


class NextCommand(Struct):
    """A command that works as it is printed. A note in it is a real one, which a person may improve."""

    command: str
    purpose: str


def next_commands(
    run: Run, story: Story, *, has_changes: bool, is_left_out: bool, is_behind: bool
) -> list[NextCommand]:
    """`is_behind` means that the checkout has moved on since the run took its copy."""
    if run.is_under_way:
        return [_command(run, "wait", "Wait for its ending"), _command(run, "stop", "Stop it")]
    later = _later_files(run, story.put_back[1]) if story.put_back else []
    if run.status == "success" and has_changes:
        return [_command(run, "diff", "Review the change"), *_after_review(run, is_left_out), *later]
    if run.status == "success":
        return later
    retry: list[NextCommand] = []
    if is_behind and run.summary.goal.has_worker:  # a verified change has a base of its own
        retry.append(_command(run, "retry", "Or start again on today's files: your checkout has moved on"))
    if run.summary.pending:
        return _answers(run, run.summary.pending) + later + retry
    commands = _continuations(run, story) + retry
    best = story.best
    if best.step and best.progress > best.progress_now and run.summary.goal.has_worker:
        commands.insert(0, _command(run, f"rewind --to {best.step}", "If you like, first go back to the best attempt"))
    return commands


def _after_review(run: Run, is_left_out: bool) -> list[NextCommand]:
    if not run.summary.starting_point:
        return [_command(run, "rewind --to 0", "Or put the files back")]
    if not run.branch:
        return []
    if is_left_out:
        return [_command(run, "retry", "Do it again on today's files"), _command(run, "land", "Or check it once more")]
    return [] if run.landed else [_command(run, "land", "Check it on today's files, and commit it")]


def _later_files(run: Run, step: int) -> list[NextCommand]:
    """The ways to the files that a run went back from. A success on a branch cannot be rewound."""
    rewind = [_command(run, f"rewind --to {step}", "Or get the worker's later files back")]
    if not (run.branch and run.summary.later_branch):
        return rewind
    compare = shlex.join(["git", "-C", run.summary.project, "diff", run.branch, run.summary.later_branch])
    return [NextCommand(compare, "Or see what the worker did later"), *([] if run.status == "success" else rewind)]


def _answers(run: Run, request: Request) -> list[NextCommand]:
    grant, refuse, note = {
        "approval": ("Run it once, and go on", "Or refuse", "Go on without it"),
        "refusal": ("Allow it, and go on", "Or refuse", "Find a way that is allowed"),
        "signoff": ("Sign it off", "Or send it back", "Read the goal again and improve it"),
    }[request.kind]
    if request.in_place:
        grant = "Keep the change, and go on"
        refuse = "Or undo it"
    read = [_command(run, "diff", "Read the change")] if request.kind == "signoff" else []
    approve = _command(run, f"approve --request {request.id}", grant)
    if not run.summary.goal.has_worker:
        return [*read, approve, _command(run, f"deny --request {request.id}", "Or refuse")]
    refuse += ", in your own words; with no note it stops"
    return [*read, approve, _command(run, f'deny --request {request.id} --note "{note}"', refuse)]


def _continuations(run: Run, story: Story) -> list[NextCommand]:
    if command := cap_raising_command(run):
        return [NextCommand(command, "Raise the cap, and go on")]

    def resume(note: str, purpose: str) -> NextCommand:
        return _command(run, f'resume --note "{note}"', f"{purpose}, in your own words")

    def replan(reason: str, purpose: str) -> NextCommand:
        return _command(run, f'replan --reason "{reason}"', f"{purpose}, in $EDITOR")

    if command := granting_command(run):
        grant = NextCommand(command, "Grant what the worker asks for, and go on")
        return [grant, resume("Find a way without that", "Or decline")]
    ending = run.summary.ending
    match ending and (ending.reason or ending.status):
        case "question":
            return [resume("Use your own judgement", "Answer it")]
        case "replan":
            return [replan("As the worker proposed", "Change the goal"), resume("Keep to the goal", "Or decline")]
        case "impossible":
            return [replan("It was blocked", "Change the goal"), resume("Look for another way", "Or give a hint")]
        case "refuted":
            return [_command(run, "retry", "Hand it to a worker to mend")]
        case "stuck":
            return [resume("Try another approach", "Give a hint"), replan("It was stuck", "Or change the goal")]
        case "escalate_at":
            return [resume("Find a way round that", "Steer it"), replan("I have seen it", "Or change the goal")]
        case "refusal":
            return [resume("Find a way that is allowed", "Steer it")]
        case "daily_usd" if cycle := run.summary.cycle:
            caps = f"The watch has {dollars(cycle.daily_usd)} a day, which only a new watch with --daily-usd raises"
            return [_command(run, "resume", f"Go on tomorrow. {caps}")]
        case "daily_usd":
            return [_command(run, "resume", "Go on tomorrow, or once daily_usd in config.toml is raised")]
        case "total_usd" if story.total_usd:
            doubled = f"{story.total_usd + max(story.total_usd, 0.25):.2f}"
            return [_command(run, f"resume --total-usd {doubled}", "Raise the cap over its whole queue, and go on")]
        case "provider" | "environment" | "start":
            return [_command(run, "resume", "Go on, once that is put right")]
        case _:
            return [_command(run, "resume", "Go on from there")]


def _command(run: Run, words: str, purpose: str) -> NextCommand:
    verb, _, options = words.partition(" ")
    return NextCommand(f"goalkeep {verb} {run.id} {options}".strip(), purpose)
