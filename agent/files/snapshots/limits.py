"""The largest workspace that goalkeep takes snapshots of."""

from ....store.errors import UserError
from ....store.text import shorten

MAX_FILES = 200_000
MAX_FILE_BYTES = 1 << 30
MAX_DEPTH = 100

_REMEDY = "Move it out, or list it in .gitignore before a run."


class FileTooLarge(UserError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is larger than the limit of 1 GB a file. {_REMEDY}")
        self.path = path


def fits_in_a_file(size: int) -> bool:
    return size <= MAX_FILE_BYTES


def check_count(files: int) -> None:
    if files > MAX_FILES:
        raise UserError(
            f"The workspace has more than the limit of {MAX_FILES:,} files. "
            "Work in a smaller folder, or list the large ones in .gitignore before a run."
        )


def check_size(path: str, size: int) -> None:
    if not fits_in_a_file(size):
        raise FileTooLarge(path)


def check_depth(folder: str) -> None:
    if folder.count("/") > MAX_DEPTH:
        raise UserError(f"{shorten(folder)} is nested deeper than the limit of {MAX_DEPTH} folders. Move it out.")
