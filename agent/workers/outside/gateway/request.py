"""A model request that an outside agent made: what the runner reads from it, and what it changes in it."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, cast

import msgspec

from .....store.providers import Provider
from .....store.records import Json
from ....models.base import Reply

# An image is billed by its pixels, which its bytes do not bound. This allowance is meant to be ample for any.
IMAGE_TOKENS = 30_000
# What an API puts into a prompt that offers tools, beyond the request's own bytes.
HIDDEN_TOKENS = 2_000
# For an estimate, which is no bound.
TYPICAL_IMAGE_TOKENS = 1_600
TYPICAL_BYTES_A_TOKEN = 3
LEFT_OUT = (
    "[goalkeep left out this file: only text and inline images are sent, since nothing else has a known cost. "
    "Get its text with a command, such as `pdftotext`.]"
)
# The fields that cannot change how many tokens a prompt has. Any other may.
_UNCOUNTED_FIELDS = (
    *("max_tokens", "max_output_tokens", "stream", "stream_options", "service_tier", "cache_control"),
    *("metadata", "client_metadata", "diagnostics", "prompt_cache_key"),
)
_TEXT_FIELDS = ("system", "instructions", "input", "content", "text", "output", "description")


class CallResult(NamedTuple):
    """What one tool call gave, as the agent reports it to the model."""

    ok: bool
    text: str


class Place(NamedTuple):
    """Somewhere in the history that the runner's messages can follow. The key names it in every later request."""

    key: str
    siblings: list[Json]
    position: int


class Part(NamedTuple):
    """A piece of the prompt, without what changes from one request to the next. Its images are kept apart."""

    content: object
    images: Sequence[Json] = ()


class Size(NamedTuple):
    tokens: int  # an upper bound
    digest: str  # of the whole prompt


class AgentRequest(ABC):
    """A request in one API's format, which never changes. Reading a body of the wrong shape raises one of MALFORMED."""

    MALFORMED: ClassVar = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

    provider: ClassVar[Provider]
    path: ClassVar[str]  # below the provider's base URL
    read_reply: ClassVar[staticmethod[[Iterable[Json]], Reply]]  # gives the content in the Messages API's blocks
    limit_field: ClassVar[str]
    priced_fields: ClassVar[frozenset[str]]

    def __init__(self, body: Json) -> None:
        self.body = body
        self.model: str = body["model"]
        self.limit: int | None = body.get(self.limit_field)
        if type(self.model) is not str or type(self.limit) not in (int, type(None)) or (self.limit or 0) < 0:
            raise ValueError(f"`model` must be a name, and `{self.limit_field}` a count")

    def check_shape(self) -> None:
        """Reads every part once, so that a wrong shape shows before the runner depends on it."""
        _ = self.unpriced, self._starts, self.results, self.last_place(), self.surcharge, self.caches_for_long
        _ = self.offers_tools, self.effort, self._limited(self.limit or 1)

    @cached_property
    def unpriced(self) -> list[str]:
        """Each thing in it whose cost has no known bound, in words."""
        fields = [name for name, value in self.body.items() if value is not None and name not in self.priced_fields]
        return list(dict.fromkeys([*(f"the field `{name}`" for name in fields), *self._unpriced_parts()]))

    def size(self, known: Mapping[str, int]) -> Size:
        """Bounds the prompt's tokens: the longest start whose count is `known` by its digest, then one a byte."""
        tokens = HIDDEN_TOKENS
        for digest, more in self._starts:
            tokens = known.get(digest, tokens + more)
        return Size(tokens, self._starts[-1][0])

    @cached_property
    def _starts(self) -> list[tuple[str, int]]:
        """For each part, the digest of the prompt up to its end, and a bound on its own tokens."""
        digest = hashlib.sha256(self.model.encode(errors="replace"))
        starts: list[tuple[str, int]] = []
        for part in self._parts():
            data = encode(part.content)
            digest.update(data)
            digest.update(encode(part.images))
            starts.append((digest.hexdigest()[:16], len(data) + len(part.images) * IMAGE_TOKENS))
        return starts

    def estimated_tokens(self) -> int:
        """About how many tokens the prompt has."""
        parts = list(self._parts())
        size = sum(len(encode(part.content)) for part in parts)
        images = sum(len(part.images) for part in parts)
        return size // TYPICAL_BYTES_A_TOKEN + images * TYPICAL_IMAGE_TOKENS

    def _options(self, *besides: str) -> Json:
        """The fields that can change the prompt's count of tokens, besides these."""
        left_out = (*_UNCOUNTED_FIELDS, *besides)
        return {name: self.body[name] for name in sorted(self.body) if name not in left_out}

    def last_place(self) -> str | None:
        return next((place.key for place in reversed(self._places())), None)

    def redacted(self, redact: Callable[[str], str]) -> Self:
        return type(self)(_redacted(self.body, redact))

    def with_messages(self, messages: Mapping[str, Sequence[str]]) -> Self:
        """The request with each list of messages after the place that its key names."""
        if not messages:
            return self
        changed = type(self)(msgspec.json.decode(encode(self.body)))
        first_of_each = {place.key: place for place in reversed(changed._places())}
        # The last goes first, so that the positions of the others stay true.
        for place in sorted(first_of_each.values(), key=lambda place: -place.position):
            after = place.position + 1
            place.siblings[after:after] = map(self._as_message, messages.get(place.key, ()))
        return changed

    def encode(self, limit: int) -> bytes:
        """The body to send, with a reply of at most this many tokens."""
        return encode(self._limited(limit))

    @property
    @abstractmethod
    def surcharge(self) -> Decimal:
        """The factor on the price for a dearer service or region."""

    @property
    @abstractmethod
    def effort(self) -> str | None: ...

    @cached_property
    @abstractmethod
    def caches_for_long(self) -> bool:
        """Whether it asks for the longer lifetime in the cache, which doubles the price of the prompt."""

    @property
    @abstractmethod
    def offers_tools(self) -> bool: ...

    @cached_property
    @abstractmethod
    def results(self) -> dict[str, CallResult]:
        """The tool results in its history, by the id of their call."""

    @abstractmethod
    def as_events(self, whole: Json) -> Iterable[Json]:
        """The events that stand for a reply which is not streamed."""

    @abstractmethod
    def _unpriced_parts(self) -> Iterator[str]: ...

    @abstractmethod
    def _parts(self) -> Iterator[Part]:
        """The instructions, tools and options, and then each entry of the history."""

    @abstractmethod
    def _places(self) -> list[Place]: ...

    @abstractmethod
    def _as_message(self, text: str) -> Json: ...

    @abstractmethod
    def _limited(self, limit: int) -> Json:
        """The body with this limit on the reply."""


def encode(value: object) -> bytes:
    """JSON in UTF-8. A lone surrogate, left where an agent cut a text short, is replaced: the API refuses it."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _redacted(value: Any, redact: Callable[[str], str], field: str = "") -> Any:
    """A part of a body with `redact` applied to its texts. The model's own stay as they are, since they are signed."""
    if isinstance(value, str):
        return redact(value) if field in _TEXT_FIELDS else value
    if isinstance(value, list):
        return [_redacted(item, redact, field) for item in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    part = cast(Json, value)
    if part.get("role") == "assistant" or part.get("type") in ("reasoning", "custom_tool_call"):
        return part
    return {name: _redacted(item, redact, name) for name, item in part.items()}


def text_key(replies_before: int, content: object) -> str:
    """The key of a place that has no call id. The same text may be sent twice, so it counts the replies too."""
    return f"{replies_before}:{hashlib.sha256(encode(content)).hexdigest()[:12]}"
