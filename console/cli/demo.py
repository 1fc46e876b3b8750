"""`goalkeep demo`, which plays sample goals with a scripted worker."""

import shlex
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ...agent.control.stopping import stop, stop_batch
from ...agent.control.telling import author
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import Run, get_run
from ...store.state.summary import Summary
from ...store.text import some
from ..demo import night, scripted
from ..demo.samples import copy_sample
from ..format.labels import status_label
from ..handover.first_screen import first_screen
from ..handover.gathering import gather
from .common import (
    Exit,
    batch_of,
    completion,
    example,
    fail,
    headless_option,
    json_option,
    on_a_terminal,
    open_console,
    open_log,
    say,
    show,
    show_json,
)
from .following import follow_to_the_end

WHAT_NEXT = """\
The worker and the reviewer were scripted; the tools, the checks, the probes and the log were real.
  goalkeep demo --list                     the other demos
  goalkeep run "OBJECTIVE" --check "CMD"   a real run, in your own project"""
THE_MORNING = """
Now the morning is yours:
  cd {repository}
  goalkeep show {1}             the objection, and the probe that proved it
  goalkeep land --all              three land, with the redo in the place of run {2}
  goalkeep approve {3} --land   it changed an old test, so it waits for you
  goalkeep                         all of this in the console"""


@click.command(
    epilog=example(
        "goalkeep demo night", "goalkeep demo trailing-commas --headless", "goalkeep demo bug-ticket --copy mine"
    )
)
@click.argument("name", required=False, shell_complete=completion(lambda: [night.NAME, *scripted.list_demos()]))
@click.option("--list", "only_list", is_flag=True, help="List the demos.")
@click.option(
    "--copy", type=click.Path(path_type=Path), metavar="FOLDER", help="Copy the sample there, to read or change."
)
@headless_option
@json_option
def demo(name: str | None, only_list: bool, copy: Path | None, headless: bool, as_json: bool) -> None:
    """Run sample goals with a scripted worker. It needs no key and costs nothing.

    The tools, the checks and the log are real, and work in scratch copies. With no name, four run side by side.
    `night` queues four in one repository, for you to review and land.
    `goalkeep run SAMPLE` gives the same goal to a real model.
    """
    watched = on_a_terminal() and not headless and not as_json
    if only_list:
        _list(as_json=as_json)
    elif copy:
        _copy(name, copy)
    elif watched:
        ids = _start(open_log(), name, scripted.WATCHABLE_PAUSE)
        open_console(select=ids[0])
        say(WHAT_NEXT)
    elif name is None:
        _play_side_by_side(open_log(), as_json=as_json)
    elif name == night.NAME:
        _play_night(open_log(), as_json=as_json)
    else:
        _play_one(open_log(), name, as_json=as_json)


def _list(*, as_json: bool) -> None:
    demos = scripted.list_demos().values()
    if as_json:
        show_json([{"name": each.name, "stamp": each.stamp, "about": each.about} for each in demos])
    else:
        show("\n".join(f"{each.name:<24}{each.stamp:<12}{each.about}" for each in demos))
        say(f"\n`goalkeep demo {night.NAME}` shows the queue. {night.ABOUT}.")


def _copy(name: str | None, folder: Path) -> None:
    if name is None:
        raise UserError("Name the sample to copy. `goalkeep demo --list` lists them.")
    if name == night.NAME:
        raise UserError(
            f"`{name}` is a queue of tasks and not one goal, so it cannot be copied. It is in {night.SAMPLE}."
        )
    copy_sample(scripted.find_demo(name).sample, folder)
    say(f"Copied. `goalkeep run {shlex.quote(str(folder / 'goal.toml'))}` gives it to a real model.")


def _start(log: Log, name: str | None, pause: float = 0) -> list[str]:
    if name == night.NAME:
        return night.start_night(log, pause)
    names = scripted.SHOWCASE if name is None else [name]
    return [scripted.start_demo(log, scripted.find_demo(each), pause) for each in names]


def _play_one(log: Log, name: str, *, as_json: bool) -> None:
    ids = _start(log, name)
    with _stopped_by_ctrl_c(log, ids):
        scripted.give_approvals(log, scripted.find_demo(name), ids[0])
    follow_to_the_end(log, ids[0], as_json=as_json)


def _play_side_by_side(log: Log, *, as_json: bool) -> None:
    """Prints each demo's ending. Exits 0 if all ended as scripted, though most are scripted to fail."""
    ids = _start(log, None)
    say(f"Running {len(ids)} sample goals side by side, with a scripted worker. Costs are simulated.")
    runs: list[Run] = []
    broken: list[str] = []
    with _stopped_by_ctrl_c(log, ids):
        for name, run_id in zip(scripted.SHOWCASE, ids, strict=True):
            played = scripted.find_demo(name)
            run = scripted.await_ending(log, run_id)
            runs.append(run)
            if not played.ended_as_promised(run):
                broken.append(name)
            if not as_json:
                show(f"\n── {name}: {played.about}\n\n{first_screen(run, gather(log, run))}")
    _conclude(runs, broken, f"\n{WHAT_NEXT}", as_json=as_json)


def _play_night(log: Log, *, as_json: bool) -> None:
    """Queues the night's tasks. The landing and the sign-off are left to the user."""
    ids = _start(log, night.NAME)
    say(f"Queued {len(ids)} tasks in one scratch repository, with a scripted worker. Costs are simulated.")
    report = say if as_json else show
    try:
        runs = night.await_morning(log, ids[0])
    except KeyboardInterrupt:
        say("Stopping…")
        stop_batch(log, batch_of(get_run(log, ids[0])), author())
        sys.exit(Exit.STOPPED)
    for run in runs:
        report(f"{run.id}  {' '.join(status_label(run)):<12} {run.summary.goal.objective}")
        for line in _overnight(run.summary):
            report(f"{'':21}{line}")
    broken = [] if night.ended_as_promised(runs) else ["the night"]
    morning = THE_MORNING.format(*ids, repository=shlex.quote(runs[0].summary.project))
    _conclude(runs, broken, morning, as_json=as_json)


def _overnight(run: Summary) -> Iterator[str]:
    """What happened to a run while nobody was there."""
    for probe in run.review.probes if run.review else ():
        if probe.is_mended:
            yield f"The reviewer proved that this broke, and it was mended: {probe.claim}"
    if run.replaced_by:
        yield f"It passed alone and failed beside the others, so run {run.replaced_by} replaces it"
    if run.redo:
        yield f"Redone on top of {some(run.redo.on)}"


def _conclude(runs: list[Run], broken: list[str], what_next: str, *, as_json: bool) -> None:
    if as_json:
        show_json([run.as_json() for run in runs])
    if broken:
        fail(f"\ngoalkeep: {', '.join(broken)} did not end as scripted. `goalkeep doctor` checks this installation.")
    say(what_next)


@contextmanager
def _stopped_by_ctrl_c(log: Log, ids: list[str]) -> Generator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopping…")
        for run_id in ids:
            if get_run(log, run_id).is_under_way:
                stop(log, run_id)
        sys.exit(Exit.STOPPED)
