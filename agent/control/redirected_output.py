"""Finds the files in a workspace that goalkeep's own output goes to, as after `> run.log`, `| tee` or `nohup`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

STDOUT_AND_STDERR = (1, 2)


def files_printed_to(workspace: str) -> tuple[str, ...]:
    """Their paths in the workspace. They grow all through a run, and must not be taken for anyone's work."""
    paths = (Path(path) for path in _written_by_this_pipeline())
    return tuple(sorted({str(path.relative_to(workspace)) for path in paths if path.is_relative_to(workspace)}))


def _written_by_this_pipeline() -> Iterator[str]:
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == os.getpgrp():
                yield from _written_by(psutil.Process(pid))


def _written_by(process: psutil.Process) -> Iterator[str]:
    is_tee = process.name() == "tee"
    return (file.path for file in process.open_files() if is_tee or file.fd in STDOUT_AND_STDERR)
