"""Keeps `edit` and `write`, which write UTF-8, from spoiling a file in another encoding. No encoding is guessed."""

import codecs
from collections.abc import Iterable

from .base import ToolError


def check_encoding(name: str, old: Iterable[bytes], new: bytes, *, may_split_a_character: bool = False) -> None:
    """Raises unless the old content is UTF-8, or the new text is ASCII, which the other 8-bit encodings share."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    is_utf_8 = True
    has_nul = False
    for chunk in old:
        has_nul |= b"\0" in chunk  # as in UTF-16, where even ASCII is written differently
        is_utf_8 = is_utf_8 and _decodes(decoder, chunk)
    is_utf_8 = is_utf_8 and _decodes(decoder, b"", final=True)
    if has_nul or not (is_utf_8 or (new.isascii() and not may_split_a_character)):
        raise ToolError(
            f"{name} is not UTF-8 text, and this change would spoil it, so nothing was written. "
            "Change it with a command that keeps its encoding."
        )


def _decodes(decoder: codecs.IncrementalDecoder, chunk: bytes, *, final: bool = False) -> bool:
    try:
        decoder.decode(chunk, final)
    except UnicodeDecodeError:
        return False
    return True
