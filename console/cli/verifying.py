"""The command that judges work which was done elsewhere: by hand, in CI, or by the user's own agent."""

from typing import Any

import click

from ...agent.control import verifying
from .common import example, open_log
from .goal_options import change_options, goal_reader, run_options
from .runs import attend, attending_options


@click.command(epilog=example("goalkeep verify", "goalkeep verify feature --base main --no-review"))
@click.argument("ref", required=False)
@change_options(review=True, base="HEAD")
@run_options(queued=True)
@attending_options
def verify(
    ref: str | None,
    base: str | None,
    objective: str | None,
    review: bool,
    headless: bool,
    detach: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Judge a branch, or your uncommitted files, with no worker and no key.

    Exits 0 if the change holds, 2 if there is none, 3 if it needs you and 5 if it is refuted.
    """
    log = open_log()
    reader = goal_reader(log.home.settings(), **given)
    run_id = verifying.verify(log, reader, ref, base or "HEAD", objective=objective, review=review)
    attend(log, run_id, headless=headless, detach=detach, as_json=as_json)
