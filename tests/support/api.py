"""A Messages API on loopback. It streams scripted answers, keeps its own bill, and refuses a history that is wrong."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Dollars per million tokens, for every model.
RATES = {"input": Decimal(2), "output": Decimal(10), "cache_write": Decimal("2.5"), "cache_read": Decimal("0.2")}
_USAGE_KEYS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
}


@dataclass
class Answer:
    """One answer of a model: a reply, an HTTP error, or a stream that goes wrong."""

    calls: list[dict] = field(default_factory=list)  # each has `tool` and that tool's arguments
    text: str = ""
    stop_reason: str | None = None
    usage: dict[str, int] = field(default_factory=dict)  # by the keys of RATES; what is left out is worked out
    thinking: str | None = None  # the summary in a thinking block
    status: int = 200
    error: tuple[str, str] = ("api_error", "Something went wrong")
    headers: dict[str, str] = field(default_factory=dict)
    fault: str | None = None  # "cut", "dropped", "error_event", "bad_json" or "pings"
    garbled: dict = field(default_factory=dict)  # overrides keys of each tool_use block
    rewrite: Callable[[list[dict]], list[dict]] = list  # from the events of a sound stream to those that are sent
    gate: threading.Event | None = None  # the answer waits for it


def call(tool, /, **arguments):
    return Answer([{"tool": tool, **arguments}])


def together(*answers):
    """The calls of several answers, in one reply."""
    return Answer([made for answer in answers for made in answer.calls])


def verdict(met, explanation="No objection.", confidence=0.95):
    return Answer(text=json.dumps({"met": met, "confidence": confidence, "explanation": explanation}))


def review(met=True, explanation="No objection.", confidence=0.95, **more):
    """The reviewer's verdict."""
    return call("verdict", met=met, explanation=explanation, confidence=confidence, **more)


def role_of(request):
    tools = [tool.get("name") for tool in request.get("tools") or ()]
    if "verdict" in tools:
        return "reviewer"
    return "worker" if tools else "evaluator"


def in_turn(*answers):
    """Each answer once, and the last one from then on."""
    return lambda position, _request: answers[min(position, len(answers) - 1)]


class Api(ThreadingHTTPServer):
    """`worker`, `evaluator` and `reviewer` give the answer for a request's position and body."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.worker: Callable[[int, dict], Answer] = in_turn(call("finish", summary="Done."))
        self.evaluator: Callable[[int, dict], Answer] = in_turn(verdict(True))
        self.reviewer: Callable[[int, dict], Answer] = in_turn(review())
        self.requests = {"worker": [], "evaluator": [], "reviewer": []}
        self.complaints = []
        self.billed = Decimal(0)
        self.closing = threading.Event()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def heard(self, role="worker", position=-1):
        """One request as text, for asking what a model was told."""
        return json.dumps(self.requests[role][position], ensure_ascii=False)

    def answer(self, request):
        role = role_of(request)
        with self.lock:
            earlier = self.requests[role]
            if complaint := history_fault(request, earlier[-1] if earlier else None):
                self.complaints.append(complaint)
                return 0, Answer(status=400, error=("invalid_request_error", complaint))
            earlier.append(request)
            position = len(earlier) - 1
        return position, getattr(self, role)(position, request)

    def handle_error(self, request, client_address):
        """A runner that is stopped or killed hangs up, which is no fault of the server."""


def history_fault(request, previous=None):
    """Why the real API would refuse this request, if it would."""
    messages = request["messages"]
    if not messages or messages[0]["role"] != "user" or messages[-1]["role"] != "user":
        return "the history must begin and end with the user"
    owed = []
    for message in messages:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "a message or a text block is empty"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if results != owed or any(block["type"] != "tool_result" for block in blocks[: len(owed)]):
            return f"the results {results} do not lead the message after the calls {owed}"
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if previous and len(messages) > 1 and messages[0] == previous["messages"][0]:
        same_opening = all(request.get(key) == previous.get(key) for key in ("system", "tools", "model"))
        if not same_opening or messages[: len(previous["messages"])] != previous["messages"]:
            return "the history was edited"
    return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Api

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(body)
        assert (self.path, self.headers["content-type"]) == ("/v1/messages", "application/json")
        position, answer = self.server.answer(request)
        if answer.status != 200:
            error = {"type": "error", "error": dict(zip(("type", "message"), answer.error, strict=True))}
            self._send(answer.status, "application/json", json.dumps(error).encode(), answer.headers)
            return
        usage = {"input": len(body) // 4, "output": 50, "cache_write": 0, "cache_read": 0} | answer.usage
        cut_short = usage["output"] > request["max_tokens"]
        usage["output"] = min(usage["output"], request["max_tokens"])
        with self.server.lock:
            self.server.billed += sum(RATES[kind] * tokens for kind, tokens in usage.items()) / 10**6
        while answer.gate and not answer.gate.wait(0.02) and not self.server.closing.is_set():
            pass
        stop_reason = answer.stop_reason or ("tool_use" if answer.calls else "end_turn")
        events = _events(request["model"], position, answer, usage, "max_tokens" if cut_short else stop_reason)
        self._stream([_frame(event) for event in answer.rewrite(list(events))], answer.fault)

    def _stream(self, frames, fault):
        overloaded = _frame({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
        endings = {"cut": b"", "error_event": overloaded, "bad_json": b"event: message_delta\ndata: {oops\n\n"}
        if fault in ("dropped", "pings"):
            self.close_connection = True
            self._send(200, "text/event-stream", frames[0], length=10**9)
            with suppress(OSError):
                while fault == "pings" and not self.server.closing.wait(0.05):
                    self.wfile.write(_frame({"type": "ping"}))
        else:
            self._send(200, "text/event-stream", b"".join([*frames[:-2], endings[fault]] if fault else frames))

    def _send(self, status, content_type, body, headers=(), length=None):
        self.send_response(status)
        for name, value in {
            "content-type": content_type,
            "content-length": length or len(body),
            **dict(headers),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _frame(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _events(model, position, answer, usage, stop_reason):
    counts = {_USAGE_KEYS[kind]: tokens for kind, tokens in usage.items()}
    message = {"id": f"msg_{position}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"stop_reason": None, "usage": counts | {"output_tokens": 1}}}
    for index, (block, delta) in enumerate(_blocks(position, answer)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": dict(counts)}
    yield {"type": "message_stop"}


def _blocks(position, answer):
    if answer.thinking is not None:
        signed = {"type": "signature_delta", "signature": f"signed-{position}"}
        yield {"type": "thinking", "thinking": answer.thinking, "signature": ""}, signed
    if answer.text:
        yield {"type": "text", "text": ""}, {"type": "text_delta", "text": answer.text}
    for number, made in enumerate(answer.calls):
        arguments = json.dumps({name: value for name, value in made.items() if name != "tool"})
        block = {"type": "tool_use", "id": f"toolu_{position}_{number}", "name": made["tool"], "input": {}}
        block |= answer.garbled
        yield block, {"type": "input_json_delta", "partial_json": arguments}
