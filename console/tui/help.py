"""The three ways to find a key: the footer, the help and the palette."""

from collections.abc import Callable
from functools import partial

from textual.command import CommandPalette

from .dialogs.dialog import Reader
from .dialogs.picker import Choice, picker
from .keys import CHANGES, IN_A_PANE, IN_THE_FOOTER, KEYS, MOVES, VIEWS
from .selection import Selection
from .styled import GAP, HEADING, KEY, MUTED, Paragraph, Part, fit, line, prose


def footer_keys(selection: Selection, width: int) -> list[str]:
    """The names of the keys that apply now, as many as fit."""
    names = [name for name in IN_THE_FOOTER if not KEYS[name].why_not(selection)]
    if "land" in names and not (selection.marked or (selection.row and selection.row.can_land)):
        names.remove("land")  # it would land other runs than the selected one, and the top bar offers that
    while names and sum(len(f"{KEYS[name].shown_keys[0]} {name}  ") for name in [*names, "help", "quit"]) >= width:
        names.pop()
    return [*names, "help", "quit"]


def help_dialog() -> Reader:
    paragraphs: list[Paragraph] = []
    for title, keys in {"Act": CHANGES, "Look": VIEWS, "Move": MOVES}.items():
        paragraphs += [GAP, prose(title, HEADING)]
        for key in keys:
            about = line(f"{key.about:<35}", (key.command and f"goalkeep {key.command}", MUTED))
            paragraphs.append(_key_row(" ".join(key.shown_keys), key.name, about.rstrip()))
    paragraphs += [_key_row(*row) for row in IN_A_PANE]
    return Reader("Keys", paragraphs[1:])


def _key_row(keys: str, name: str, about: Part) -> Paragraph:
    return Paragraph(line(about), fit((keys, KEY), 8) + fit((name, "bold"), 14))


def palette(selection: Selection, press: Callable[[str], object], open_run: Callable[[str], object]) -> CommandPalette:
    """Offers the keys that apply, then the others with the reason why they do not, then the runs."""
    choices: list[Choice] = []
    for key in sorted((*CHANGES, *VIEWS), key=lambda key: bool(key.why_not(selection))):
        about = key.why_not(selection) or key.about
        choices.append(Choice(key.name, about, partial(press, key.name), key.shown_keys[0]))
    for row in selection.table.rows:
        choices.append(Choice(f"go to {row.id}", f"{row.word} · {row.objective}", partial(open_run, row.id)))
    return picker("Type an action, a run's id or words of its goal", lambda _: choices)
