"""The Messages API on the wire: a prompt as a request's body, and a stream of events as a reply.

The SDK's own reader is no use to a meter: it cannot tell a count of zero from one that never came.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from ...store.prices import REGIONAL_SURCHARGE, Usage
from ...store.records import Json
from .base import ModelError, Prompt, Reply, Reported
from .transport import broken_reply, stream_error

PATH = "/v1/messages"
FAST_MODE_SURCHARGE = Decimal(2)

# From 5.5 on, a model narrates in thinking blocks, which are empty unless a summary is asked for.
_NARRATES_IN_THINKING = re.compile(r"claude-(fable|mythos|[a-z]+-(5-[5-9]|[6-9]))\b")
_HAS_NO_EFFORT = re.compile(r"claude-haiku-4")
_TEXT_OF_DELTA = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


def request_body(prompt: Prompt) -> Json:
    body: Json = {"model": prompt.model, "max_tokens": prompt.max_tokens, "stream": True}
    body |= {"system": prompt.system, "messages": prompt.messages}
    if prompt.tools:
        body |= {"tools": prompt.tools, "cache_control": {"type": "ephemeral"}}
    if prompt.tools and _NARRATES_IN_THINKING.match(prompt.model):
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if prompt.effort and not _HAS_NO_EFFORT.match(prompt.model):
        body["output_config"] = {"effort": prompt.effort}
    if prompt.answer_schema:
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": prompt.answer_schema}
    return body


def read_reply(events: Iterable[Json]) -> Reply:
    """The whole reply. Whatever goes wrong in the stream is a ModelError that says what may have been billed."""
    message = _Message()
    try:
        for event in events:
            message.add(event)
        return message.reply()
    except ModelError:
        raise
    except Exception as error:
        raise broken_reply(error, message.billed_if_cut) from error


def read_usage(usage: Json, *, has_content: bool) -> Reported:
    """A message's `usage`. Some servers send zeros for counts that they do not keep, so those count as unknown."""
    written = read_count(usage, "cache_creation_input_tokens")
    for_an_hour = read_count(usage.get("cache_creation"), "ephemeral_1h_input_tokens")
    prompt = Usage(
        input=read_count(usage, "input_tokens"),
        cache_write=max(written - for_an_hour, 0),
        cache_write_1h=for_an_hour,
        cache_read=read_count(usage, "cache_read_input_tokens"),
        surcharge=surcharge_of(usage),
    )
    output = read_count(usage, "output_tokens")
    is_output_known = output > 0 or (usage.get("output_tokens") == 0 and not has_content)
    return Reported(prompt if prompt.prompt else None, output if is_output_known else None)


def surcharge_of(fields: Json) -> Decimal:
    """The factor on the price for a dearer service. A request and its usage name it in the same way."""
    surcharge = Decimal(1)
    if fields.get("speed") == "fast":
        surcharge *= FAST_MODE_SURCHARGE
    if fields.get("inference_geo") == "us":
        surcharge *= REGIONAL_SURCHARGE
    return surcharge


def read_count(counts: Any, name: str) -> int:
    try:
        return max(int(counts[name]), 0)
    except (LookupError, TypeError, ValueError, OverflowError):
        return 0


class _Message:
    """A message, as far as its events have come."""

    def __init__(self) -> None:
        self._started = False
        self._blocks: dict[int, Json] = {}
        self._inputs = defaultdict[int, list[str]](list)  # the pieces of each tool call's JSON
        self._ending: Json = {}
        self._usage: Json = {}

    @property
    def billed_if_cut(self) -> Reported:
        """The usage of a lost stream. Only the prompt is known, since the model may have gone on writing."""
        return Reported(read_usage(self._usage, has_content=True).prompt)

    def add(self, event: Json) -> None:
        match event.get("type", "error" if "error" in event else None):
            case "message_start":
                self._started = True
                self._note_usage(event["message"].get("usage") or {})
                self._usage.pop("output_tokens", None)  # here it is only a placeholder
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._ending |= event["delta"]
                self._note_usage(event.get("usage") or {})
            case "error":
                raise stream_error(event, self._billed_at_error())

    def reply(self) -> Reply:
        stop_reason = self._ending.get("stop_reason")
        if not stop_reason:
            raise ModelError("The reply was cut off in mid-stream.", "transient", self.billed_if_cut)
        content = [self._whole_block(index) for index in self._blocks]
        details: Json = self._ending.get("stop_details") or {}
        usage = read_usage(self._usage, has_content=bool(content))
        return Reply(content, str(stop_reason), usage, str(details.get("category") or ""))

    def _billed_at_error(self) -> Reported | None:
        """The usage of a stream that the server ended with an error. What it had not begun was not billed."""
        if self._blocks:
            return self.billed_if_cut
        return Reported(self.billed_if_cut.prompt, output=0) if self._started else None

    def _note_usage(self, usage: Json) -> None:
        """Keeps the latest counts. A zero or null is a count left out, and never replaces an earlier one."""
        self._usage |= {name: value for name, value in usage.items() if value or name not in self._usage}

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        if name := _TEXT_OF_DELTA.get(delta["type"]):
            block[name] = (block.get(name) or "") + delta[name]
        elif delta["type"] == "input_json_delta":
            self._inputs[index].append(delta["partial_json"])

    def _whole_block(self, index: int) -> Json:
        block = self._blocks[index]
        arguments = "".join(self._inputs[index])
        if block["type"] == "text" and not isinstance(block["text"], str):
            raise TypeError("a text block has no text")
        try:
            return block | {"input": json.loads(arguments)} if arguments else block
        except ValueError:
            return block | {"input": None}  # cut short or garbled, so the call is not well formed and never runs
