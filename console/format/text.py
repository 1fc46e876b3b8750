"""Text from users, models and tools is data. All of it passes through here before a person sees it."""

import re

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls
    "\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"  # direction and separators
    "\u200b\u2060\ufeff\U000e0000-\U000e007f"  # no width
    "\ud800-\udfff]"  # not text at all
)


def inert(text: str) -> str:
    """With control and direction characters made visible. Line breaks and tabs stay."""
    return _INVISIBLE.sub(_picture, text.replace("\r\n", "\n"))


def inert_line(text: str) -> str:
    return " ".join(inert(text).split())


def inert_in_place(text: str) -> str:
    """For an editor, where each character must stay one character."""
    return _INVISIBLE.sub("\ufffd", text)


def duration(seconds: float) -> str:
    whole = int(seconds)
    for unit, size, part, part_size in (("d", 86_400, "h", 3600), ("h", 3600, "min", 60), ("min", 60, "s", 1)):
        if whole >= size:
            rest = whole % size // part_size
            return f"{whole // size} {unit}" + (f" {rest} {part}" if rest else "")
    return f"{whole} s"


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1000:.1f}k" if count < 999_950 else f"{count / 1e6:.2f}M"


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"
