"""An event as a row of the `events` table, and back."""

import hashlib
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, cast

import msgspec

from ..errors import LogError
from ..events import EVENT_OF, Entry, Event
from ..providers import all_keys
from ..records import Record
from ..text import REDACTED, map_text

COLUMNS = "run, seq, at, kind, version, step, worked, data"
_SHORTEST_CREDENTIAL = 16  # a placeholder such as "none" would mangle ordinary text
# The fields that can quote a file or a command's output. A model's calls are not among them: they must run as made.
_QUOTING = {
    *("text", "output", "summary", "detail", "message", "system", "failure", "caveat"),
    *("diff", "patch", "notes", "risks", "results", "explanation"),
}
_encoder = msgspec.json.Encoder(decimal_format="number")


class Row(NamedTuple):
    run: str
    seq: int
    at: str
    kind: str
    version: int
    step: int
    worked: float
    data: str

    def chained_to(self, previous_hash: str) -> str:
        fields = [previous_hash, *self[:6], f"{self.worked:.3f}", self.data]
        return hashlib.sha256("\n".join(map(str, fields)).encode()).hexdigest()

    def entry(self) -> Entry:
        try:
            event = msgspec.json.decode(self.data, type=EVENT_OF[self.kind])
            at = datetime.fromisoformat(self.at)
            return Entry(self.run, self.seq, at, self.version, self.step, self.worked, event)
        except (KeyError, ValueError, msgspec.DecodeError) as error:
            raise unreadable(f"Event {self.seq} of run {self.run}", error) from error


def unreadable(what: str, error: Exception) -> LogError:
    return LogError(f"{what} cannot be read ({error}). `goalkeep audit` checks the log for damage.")


def encode(event: Event) -> str:
    """JSON with valid text and no credential. The conversation is built from it, so the model sees the same."""
    keys = [key for key in all_keys() if len(key) >= _SHORTEST_CREDENTIAL]

    def cleaned(text: str) -> str:
        for key in keys:
            text = text.replace(key, REDACTED)
        return text.encode(errors="replace").decode()

    fields = msgspec.to_builtins(event, builtin_types=(Decimal,))
    return _encoder.encode(map_text(fields, cleaned)).decode()


def redacted(value: Any, redact: Callable[[str], str], field: str = "") -> Any:
    """An event, or a part of one, with `redact` applied to all that it quotes."""
    match value:
        case str() if field in _QUOTING:
            return redact(value)
        case Record():
            fields = msgspec.structs.asdict(value)
            return msgspec.structs.replace(value, **{name: redacted(fields[name], redact, name) for name in fields})
        case tuple() if not hasattr(cast(object, value), "_fields"):
            return tuple(redacted(item, redact, field) for item in cast(tuple[Any], value))
        case _:
            return value
