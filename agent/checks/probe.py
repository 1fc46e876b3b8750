"""What the kinds of check have in common: their result, and how their commands are run."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ...store.goal.contract import Evidence
from ...store.records import CheckState, TestChanges, TestOutcome
from ...store.text import clip, shorten, without_escapes
from ..files.snapshots import Change
from ..runtime import Runtime
from ..sandbox.process import Finished
from ..sandbox.sandbox import SHELL
from .sites import Site

T = TypeVar("T")

OUTPUT_LIMIT = 12_000
# How Python, make and uv end when a program is missing. They hide the shell's exit code of 127.
_NOT_FOUND = re.compile(r"(.*No module named pytest|.*\nmake.*\*\*\* .*Error 127|error: Failed to spawn.*\n.*)\Z")


@dataclass
class Result:
    state: CheckState
    summary: str
    progress: float = 0
    output: str = ""
    failure: str = ""  # the way it failed; a way not seen before is movement
    tests: dict[str, TestOutcome] = field(default_factory=dict[str, TestOutcome])
    flaky: tuple[str, ...] = ()
    caveat: str = ""
    unusable: str | None = None  # why this check could never be met, which at the baseline is a start error
    test_changes: TestChanges = field(default_factory=TestChanges)
    timed_out: bool = False


def output_to_log(output: str) -> str:
    return clip(without_escapes(output), OUTPUT_LIMIT)


class Probe:
    """Runs the commands of one check."""

    def __init__(self, runtime: Runtime, item: Evidence, site: Site) -> None:
        self.runtime, self.item, self.site = runtime, item, site
        self._in_trial = False

    def trial(self, changes: Sequence[Change], run: Callable[[], T]) -> T:
        """Calls `run` while commands see the files with these changes. Neither those nor what they write will stay."""
        if not changes:
            return run()
        self._in_trial = True
        try:
            return self.site.trial(list(changes), run)
        finally:
            self._in_trial = False

    def run(self, command: str, scratch: Path | None = None, env: Mapping[str, str] = {}) -> Finished:
        runtime, item = self.runtime, self.item
        for folder in runtime.workspace.latest.bytecode:  # it is not policed, so it could say anything
            shutil.rmtree(runtime.workspace.root / folder, ignore_errors=True)
        trail = self._write_trail()
        return runtime.sandbox.run(
            [*SHELL, command],
            item.timeout,
            reach=replace(item, reads=(*item.reads, str(trail))),
            scratch=scratch or runtime.sandbox.fresh_scratch(),
            env={"GOALKEEP_TRAIL": str(trail), **env},
            stack=self.site.stack(discard_writes=self._in_trial or item.hidden),
        )

    def timed_out(self, output: str = "") -> Result:
        return Result("error", f"timed out after {self.item.timeout:g} s", output=output, timed_out=True)

    def broken(self, finished: Finished) -> Result | None:
        """The result of a command that did not get as far as an answer."""
        if finished.code is None:
            return self.timed_out(finished.output)
        if finished.was_killed:
            return Result("error", finished.ending, output=finished.output)
        lines = [shorten(line, 200) for line in finished.output.rstrip()[-2_000:].splitlines()[-2:]] or [""]
        relayed = _NOT_FOUND.search("\n".join(lines)) if finished.code else None
        if relayed or finished.code == 127:
            said = shorten(relayed[0], 400) if relayed else lines[-1]
            unusable = f"its command was not found ({said}). Install it, or start goalkeep where it is on PATH"
            return Result("missing", f"not found: {said}", output=finished.output, failure=said, unusable=unusable)
        return None

    def _write_trail(self) -> Path:
        """Brings the file of the worker's calls up to date. It only appends, so its cost does not grow."""
        runtime = self.runtime
        path = runtime.journal.log.home.run_folder(runtime.state.id) / "trail.jsonl"
        with path.open("a" if runtime.trail_written else "w", encoding="utf-8") as file:
            file.writelines(
                json.dumps(call, ensure_ascii=False) + "\n"
                for call in runtime.state.worker.trail[runtime.trail_written :]
            )
        runtime.trail_written = len(runtime.state.worker.trail)
        return path
