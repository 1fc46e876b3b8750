"""Makes docs/morning.svg: plays `demo night` in a scratch home, and draws the real console and `land --all`."""

from __future__ import annotations

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from goalkeep.agent.control.stopping import halt
from goalkeep.console.demo import night
from goalkeep.console.tui.app import Console
from goalkeep.console.tui.themes import DARK
from goalkeep.store.home import Home
from goalkeep.store.log.database import Log

SIZE = 132, 28

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 12
FONTS = "DejaVu Sans Mono, Menlo, Consolas, monospace"
# Lines and blocks are drawn as a terminal draws them, since in a font they would not meet. Units are cells.
STROKES = {
    "│": "M.5 0V1",
    "╭": "M.5 1V.75Q.5 .5 1 .5",
    "╮": "M.5 1V.75Q.5 .5 0 .5",
    "╰": "M.5 0V.25Q.5 .5 1 .5",
    "╯": "M.5 0V.25Q.5 .5 0 .5",
}
BLOCKS = {
    "─": (0, 0.475, 1, 0.05),
    "━": (0, 0.4, 1, 0.2),
    "▌": (0, 0, 0.5, 1),
    "▐": (0.5, 0, 0.5, 1),
    **{block: (0, 1 - eighths / 8, 1, eighths / 8) for eighths, block in enumerate("▁▂▃▄▅▆▇█", 1)},
}


def picture(rows: list[Strip]) -> str:
    """The rows as SVG, with each word placed on its cell so that any monospaced font lines up."""
    shapes: list[str] = []
    for row, strip in enumerate(rows):
        column = 0
        for text, style, _ in strip.simplify():
            shapes += _segment(text, style or Style(), column, row)
            column += cell_len(text)
    shapes.sort(key=lambda shape: 'class="back"' not in shape)
    width = SIZE[0] * CELL_WIDTH + 2 * MARGIN
    height = len(rows) * CELL_HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
            f"<style>text{{font:15px {FONTS}}}.bold{{font-weight:bold}}g rect{{shape-rendering:crispEdges}}</style>",
            f'<rect width="100%" height="100%" rx="8" fill="{DARK.background}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *shapes,
            "</g></svg>\n",
        ]
    )


def _segment(text: str, style: Style, column: int, row: int) -> Iterator[str]:
    colour, background = (one.get_truecolor().hex if one else "none" for one in (style.color, style.bgcolor))
    if style.reverse:  # a scroll bar's thumb
        colour, background = background, colour
    yield _rectangle(column, row, cell_len(text), 1, f'class="back" fill="{background}"')
    if style.underline:
        yield _rectangle(column, row + 0.92, cell_len(text), 0.05, f'fill="{colour}"')
    for piece, same in groupby(re.findall(r"[!-~]+|.", text)):
        times, cells = len(list(same)), cell_len(piece)
        if piece in BLOCKS:
            left, top, width, height = BLOCKS[piece]
            yield _rectangle(column + left, row + top, width + times - 1, height, f'fill="{colour}"')
        elif piece != " ":
            yield from (_glyphs(piece, colour, bool(style.bold), column + n * cells, row) for n in range(times))
        column += cells * times


def _glyphs(piece: str, colour: str, bold: bool, column: int, row: int) -> str:
    x, y = column * CELL_WIDTH, row * CELL_HEIGHT
    if piece in STROKES:
        place = f"translate({x} {y}) scale({CELL_WIDTH} {CELL_HEIGHT})"
        return f'<path d="{STROKES[piece]}" transform="{place}" fill="none" stroke="{colour}" stroke-width=".09"/>'
    look = f'textLength="{cell_len(piece) * CELL_WIDTH}" fill="{colour}"' + (' class="bold"' if bold else "")
    return f'<text x="{x}" y="{y + 14}" {look}>{escape(piece)}</text>'


def _rectangle(column: float, row: float, columns: float, rows: float, look: str) -> str:
    x, y, width, height = column * CELL_WIDTH, row * CELL_HEIGHT, columns * CELL_WIDTH, rows * CELL_HEIGHT
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" {look}/>'


async def _photograph(home: Home, run: str) -> list[Strip]:
    console = Console(home, select=run)
    console.theme = DARK.name
    async with console.run_test(size=SIZE) as pilot:
        while not console.dashboard.panes.tabs.review.paragraphs:
            await pilot.pause(0.05)
        await pilot.pause(0.5)
        return console.screen._compositor.render_strips()


def _land_all(home: Home, checkout: str) -> list[Strip]:
    """Runs the command, and returns it with what it printed on stdout."""
    command = ["land", "--all", "--yes"]
    program = Path(sys.executable).with_name("goalkeep")
    env = os.environ | {"GOALKEEP_HOME": str(home.state)}
    output = subprocess.check_output([program, *command], cwd=checkout, env=env, text=True)
    typed = Segment(f" $ goalkeep {' '.join(command)}", Style(color=DARK.primary, bold=True))
    printed = [Segment(f" {text}", Style(color=DARK.foreground)) for text in output.splitlines()]
    return [Strip([]), *(Strip([segment]) for segment in (typed, *printed))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Log(Home.at(Path(folder)))
        try:
            runs = night.await_morning(log, night.start_night(log)[0])
            if not night.ended_as_promised(runs):
                sys.exit("The night did not end as scripted.")
            mended = next(run for run in runs if any(probe.is_mended for probe in run.summary.review.probes))
            screen = asyncio.run(_photograph(log.home, mended.id))
            svg = picture(screen + _land_all(log.home, mended.summary.project))
        finally:
            halt(log, "screenshot")
    if paths := re.findall(r">[^<]*?(?<![\w.…])(/\w+/[^<]*)", svg):
        sys.exit(f"The picture shows a path of this machine: {paths[0]}")
    Path(__file__).with_name("morning.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
