"""A file that holds room for the log, so that on a full disk a run can still end, and be forgotten."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 8 << 20
PORTION = 1 << 20  # given up at a time, since whatever filled the disk may take it again


def keep_reserve(file: Path) -> None:
    """Gives up a portion if the disk is full, and fills the file again once there is room. Call it before a write."""
    with suppress(OSError):  # the write that follows meets the same fault, and explains it
        free = shutil.disk_usage(file.parent).free
        held = file.stat().st_size if file.exists() else 0
        if free < PORTION // 2 and held:
            os.truncate(file, max(held - PORTION, 0))
        elif held < RESERVE_BYTES and free > 4 * RESERVE_BYTES:
            _fill(file)


def _fill(file: Path) -> None:
    with file.open("wb") as opened:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(opened.fileno(), 0, RESERVE_BYTES)
        else:  # macOS
            opened.write(bytes(RESERVE_BYTES))
