"""The two themes, and remembering which was chosen."""

import os
from contextlib import suppress

from textual.theme import Theme

from ...store.home import Home

DARK = Theme(
    "dark",
    primary="#7ab4ff",
    secondary="#c3a6ff",
    success="#7fd692",
    warning="#f2c063",
    error="#ff8585",
    foreground="#dde2ec",
    background="#14171f",
    surface="#1c202b",
    panel="#272d3c",
    variables={"muted": "#939cb0", "faint": "#4c556a", "cursor": "#283552", "added": "#17301f", "removed": "#3a1d23"},
)
LIGHT = Theme(
    "light",
    primary="#1259c3",
    secondary="#7239c4",
    success="#16742f",
    warning="#935a00",
    error="#c01f2e",
    foreground="#20242c",
    background="#fbfbf9",
    surface="#ffffff",
    panel="#e9ebf0",
    dark=False,
    variables={"muted": "#5c6575", "faint": "#b0b7c3", "cursor": "#d9e6fb", "added": "#dcf5e1", "removed": "#fde3e3"},
)


def chosen_theme(home: Home) -> Theme:
    """The theme that was last chosen. With none, it is light if the terminal says that its background is white."""
    with suppress(OSError):
        return LIGHT if home.theme_file.read_bytes() == b"light" else DARK
    return LIGHT if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK


def remember_theme(home: Home, name: str) -> None:
    with suppress(OSError):
        home.theme_file.write_text(name)
