"""What every provider's HTTP API has in common: sending a request, a stream of events, and errors."""

import json
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, cast

import httpx2

from ...store.providers import Provider
from ...store.records import Json
from ...store.text import shorten
from .base import ModelError, Reported

CONNECT_SECONDS = 5
IDLE_SECONDS = 300
SLOWEST_TOKENS_A_SECOND = 50

# A fresh conversation cures each of these, and any complaint about one of the old one's messages.
_TOO_LONG = re.compile(
    r"too long|too_large|context[ _](size|window|length|limit)|exceed_context"
    r"|bound to a different conversation|messages\.\d+"
)
_OVER_ANY_RATE = re.compile(r"request too large", re.IGNORECASE)  # it comes as a rate limit, but no wait is enough
# No credit comes as a 400 or a 429, so only the API's words tell it from a bad image or a rate limit.
_OF_ACCOUNT = re.compile(
    r"(spend|usage)_limit_(reached|exceeded)|insufficient_quota|usage_not_included|credit.balance"
    r"|reached your specified|billing_(error|hard_limit|not_active)|authentication_error|permission_error"
    r"|invalid_api_key|(organization|account).{0,20}(disabled|deactivated)"
)
# The codes in a stream which say that the same request would fail again. Any other is tried again.
_FATAL_CODE = re.compile(r"invalid_|unsupported_|not_found|policy|content_filter|image")


class RequestBody:
    """A body that knows whether it was asked for. Until then the server has nothing that it could bill."""

    def __init__(self, content: bytes) -> None:
        self.headers = {"Content-Length": str(len(content))}
        self._content = content
        self._sent = False

    def __iter__(self) -> Iterator[bytes]:
        self._sent = True
        yield self._content

    def failure(self, cause: BaseException) -> ModelError:
        """The error for a connection that failed before any answer."""
        if isinstance(cause, UnicodeError | httpx2.LocalProtocolError):  # its text would quote the header
            message = "The request cannot be sent: a key or a header holds a forbidden character."
            return ModelError(message, "fatal", of_account=True)
        message = f"The connection failed: {_cause_text(cause)}"
        return ModelError(message, "transient", billed=Reported() if self._sent else None)


class HttpClient:
    """Sends a ready-made request to a provider, with no SDK."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client = httpx2.Client()
        self._was_cut_short = False

    @contextmanager
    def post(
        self, path: str, content: bytes, idle_seconds: float, headers: Mapping[str, str] = {}
    ) -> Generator[httpx2.Response]:
        """Gives the response of a request that was accepted, with its body still to be read, or raises ModelError."""
        body = RequestBody(content)
        try:
            if self._was_cut_short:  # a signal can leave a client's connections in any state
                self._client = httpx2.Client()
            self._was_cut_short = True
            request = self._client.build_request(
                "POST",
                self._provider.base_url.rstrip("/") + path,
                content=body,
                headers={**headers, "content-type": "application/json", **body.headers, **self._provider.headers},
                timeout=httpx2.Timeout(idle_seconds, connect=CONNECT_SECONDS),
            )
            response = self._client.send(request, stream=True)
        except Exception as error:  # also those of a proxy, and of a header that cannot be encoded
            raise body.failure(error) from error
        with closing(response):
            if not response.is_success:
                raise status_error(response.status_code, response.headers, _error_body(response))
            yield response
        self._was_cut_short = False


def _error_body(response: httpx2.Response) -> object:
    text = ""
    with suppress(httpx2.HTTPError, ValueError):
        text = response.read().decode(errors="replace")
        return json.loads(text)
    return text


def idle_limit(max_tokens: int) -> float:
    """The seconds for which a stream may bring nothing. A model can work unseen for the whole of its reply."""
    return max(IDLE_SECONDS, max_tokens / SLOWEST_TOKENS_A_SECOND)


def read_events(chunks: Iterable[bytes], idle_seconds: float) -> Iterator[Json]:
    """The JSON of each server-sent event. Raises TimeoutError once only pings have come for `idle_seconds`."""
    data: list[bytes] = []
    deadline = time.monotonic() + idle_seconds
    for line in _lines(chunks):
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:"))
        elif data and not line:
            event = _event(b"\n".join(data).strip())
            data = []
            if event.get("type") != "ping":
                yield event
                deadline = time.monotonic() + idle_seconds
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing but pings came for {idle_seconds:g} s")


def _event(payload: bytes) -> Json:
    if payload in (b"", b"[DONE]"):
        return {"type": "ping"}
    return json.loads(payload)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.removesuffix(b"\r") for line in lines)


def status_error(status: int, headers: Mapping[str, str], body: object) -> ModelError:
    """The error for a request that was turned away, which costs nothing. `body` is the answer's JSON, or its text."""
    said = _error_text(body)
    message = f"The API answered {status} {said}"
    if status in (401, 402) or _OF_ACCOUNT.search(str(body)):
        return ModelError(message, "fatal", of_account=True)
    if status == 400:
        kind = "too_long" if _is_too_long(said) else "fatal"
        return ModelError(message, kind, rejection=json.dumps(body))
    if status == 413 or _OVER_ANY_RATE.search(said):
        return ModelError(message, "too_long")
    is_transient = status in (408, 409, 429) or status >= 500
    if not is_transient or headers.get("x-should-retry") == "false":
        return ModelError(message, "fatal")
    wait = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", wait):
        return ModelError(message, "transient", retry_after=float(wait))
    return ModelError(message, "transient")


def broken_reply(error: Exception, billed: Reported | None) -> ModelError:
    """The error for a fault of the connection, or for an event in a shape that no API should send."""
    return ModelError(f"The reply was broken: {_cause_text(error)}", "transient", billed)


def stream_error(event: Json, billed: Reported | None) -> ModelError:
    """The error for an error event in a stream, which has no status to say whether it is transient."""
    said = _error_text(event)
    codes, _ = _kind_and_message(event)
    message = f"The reply broke off with {said}"
    if _OF_ACCOUNT.search(said):
        return ModelError(message, "fatal", billed, of_account=True)
    is_fatal = _FATAL_CODE.search(codes)
    # A passing fault may also say that something took too long.
    if _OVER_ANY_RATE.search(said) or _TOO_LONG.search(said if is_fatal else codes):
        return ModelError(message, "too_long", billed)
    return ModelError(message, "fatal" if is_fatal else "transient", billed)


def _is_too_long(said: str) -> bool:
    return bool(_TOO_LONG.search(said) or _OVER_ANY_RATE.search(said))


def _cause_text(error: BaseException) -> str:
    return shorten(str(error) or type(error).__name__, 200)


def _error_text(body: object) -> str:
    return shorten(": ".join(filter(None, _kind_and_message(body))), 400)


def _kind_and_message(body: Any) -> tuple[str, str]:
    if not isinstance(body, dict):
        return "", str(body or "")
    error = cast(Json, body)
    if "error" in error:
        return _kind_and_message(error["error"])
    kinds = [kind for kind in (error.get("code"), error.get("type")) if isinstance(kind, str) and kind != "error"]
    return " ".join(dict.fromkeys(kinds)), str(error.get("message") or error)
