"""What a handover says of files that a run took away, with the way back to them."""

from __future__ import annotations

from collections.abc import Iterator

from ...agent.control.losses import Loss
from ...store.log.runs import Run
from ...store.text import some
from .gathering import Handover
from .markup import prose

ON_THE_FIRST_SCREEN = 2


def loss_facts(run: Run, handover: Handover) -> Iterator[str]:
    yield from map(loss_line, handover.taken_away[-ON_THE_FIRST_SCREEN:])
    if (earlier := len(handover.taken_away) - ON_THE_FIRST_SCREEN) > 0:
        yield f"{earlier:,} more like that: `goalkeep handover {run.id}` lists them."


def earlier_losses(handover: Handover) -> list[str]:
    return [*map(loss_line, handover.taken_away[:-ON_THE_FIRST_SCREEN])]


def loss_line(loss: Loss) -> str:
    what = f"{loss.how.capitalize()}{'' if loss.how == 'rewound' else f' in step {loss.step}'}"
    return f"{what}: {prose(some(loss.paths, 3))}. If any of that was yours, `{loss.command}` brings it back."
