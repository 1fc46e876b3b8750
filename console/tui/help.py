"""The three ways to find an action: the footer, the help and the palette."""

from __future__ import annotations

from collections.abc import Iterator

from .dialogs.dialog import Reader
from .dialogs.picker import Choice, Picker
from .keys import CHANGES, IN_A_PANE, KEYS, MOVES, VIEWS, Key
from .run_index import RunRow
from .selection import Selection
from .styled import KEY, MUTED, WARNING, Paragraph, Part, fit, heading, line
from .widgets.hints import Hint

_IN_THE_FOOTER = ("approve", "deny", "stop", "resume", "raise cap", "edit goal", "handover", "rewind", "new run")
_ALSO_IF_THERE_IS_ROOM = ("filter", "zoom", "copy", "halt", "commands")
_ANSWERS = ("approve", "deny", "raise cap")


def footer_hints(selection: Selection) -> tuple[list[Hint], list[Hint]]:
    """What can be done now, and what is always offered."""
    names = (*_IN_THE_FOOTER, *_ALSO_IF_THERE_IS_ROOM)
    return [_hint(name) for name in names if not KEYS[name].why_not(selection)], [_hint("help"), _hint("quit")]


def _hint(name: str) -> Hint:
    style = f"bold {WARNING}" if name in _ANSWERS else KEY
    return Hint(KEYS[name].shown_keys[0], name, f"screen.act('{name}')", style)


def help_dialog() -> Reader:
    return Reader("Keys", list(_help()), classes="question")


def _help() -> Iterator[Paragraph]:
    for title, actions in {"Act": CHANGES, "Look": VIEWS, "Move": MOVES}.items():
        yield from [] if actions is CHANGES else [Paragraph()]
        yield heading(title)
        yield from (_key_row(*row) for row in (IN_A_PANE if actions is MOVES else ()))
        for action in actions:
            command = f"goalkeep {action.command}" if action.command else ""
            about = line(f"{action.about:<35}", (command, MUTED)).rstrip()
            yield _key_row(" ".join(action.shown_keys), action.name, about)


def _key_row(keys: str, name: str, about: Part) -> Paragraph:
    return Paragraph(line(about), fit((keys, KEY), 9) + fit((name, "bold"), 13))


def palette(selection: Selection) -> Picker[Key | RunRow]:
    choices: list[Choice[Key | RunRow]] = []
    for action in (*CHANGES, *VIEWS):
        why = action.why_not(selection)
        choices.append(Choice(action, action.name, why or action.about, action.shown_keys[0], enabled=not why))
    choices.sort(key=lambda choice: not choice.enabled)
    for item in selection.table.rows:
        choices.append(Choice(item, f"go to {item.id}", f"{item.word} · {item.objective}"))
    return Picker("Commands", "Type an action, a run's id or words of its goal", choices)
