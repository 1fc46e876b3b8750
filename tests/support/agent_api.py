"""Both APIs on loopback, as an outside agent uses them. It keeps its own bill, and notes a history that is edited."""

import json
from decimal import Decimal

from .api import RATES, Api, Handler, _events, _frame, role_of

_USAGE_KEYS = ("input", "output", "cache_write", "cache_read")


class AgentApi(Api):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = AgentHandler
        self.headers = []
        self.histories = {}  # by the id of a call: the history that it answered

    def answer(self, request):
        history = _plain(request.get("messages") or request["input"])
        has_tools = any(holder.get("tools") for holder in (request, *history))
        role = role_of(request) if request.get("tools") or not has_tools else "worker"
        with self.lock:
            for call, earlier in self.histories.items() if role == "worker" else ():
                if f'"{call}"' in json.dumps(history) and history[: len(earlier)] != earlier:
                    self.complaints.append(f"the history before {call} was edited")
            self.requests[role].append(request)
            position = len(self.requests[role]) - 1
            if role == "worker":
                self.histories[f"toolu_{position}_0"] = history
        return position, getattr(self, role)(position, request)


def _plain(value):
    """Without what the APIs let a client change in its history: cache marks, and text in or out of a block."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "role" in value and isinstance(value.get("content"), str):
        value = value | {"content": [{"type": "text", "text": value["content"]}]}
    return {key: _plain(item) for key, item in value.items() if key != "cache_control" and item is not None}


class AgentHandler(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        request, is_messages = json.loads(body), self.path.startswith("/v1/messages")
        if not is_messages and self.path != "/v1/responses":
            self._send(404, "application/json", b"{}")
            return
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        position, answer = self.server.answer(request)
        if answer.status != 200:
            error = {"error": dict(zip(("type", "message"), answer.error, strict=True))}
            self._send(answer.status, "application/json", json.dumps(error).encode(), answer.headers)
            return
        limit = request["max_tokens" if is_messages else "max_output_tokens"]
        usage = dict.fromkeys(_USAGE_KEYS, 0) | {"input": len(body) // 4, "output": 50} | answer.usage
        is_cut, usage["output"] = usage["output"] > limit, min(usage["output"], limit)
        with self.server.lock:
            self.server.billed += sum(RATES[kind] * Decimal(tokens) for kind, tokens in usage.items()) / 10**6
        while answer.gate and not answer.gate.wait(0.02) and not self.server.closing.is_set():
            pass
        whole, events = (_message if is_messages else _response)(request, position, answer, usage, is_cut)
        if request.get("stream"):
            self._stream([_frame(event) for event in events], answer.fault)
        else:
            self._send(200, "application/json", json.dumps(whole).encode()[: -9 if answer.fault else None])


def _message(request, position, answer, usage, is_cut):
    stop_reason = "max_tokens" if is_cut else answer.stop_reason or ("tool_use" if answer.calls else "end_turn")
    events = list(_events(request["model"], position, answer, usage, stop_reason))
    text = [{"type": "text", "text": answer.text}] if answer.text else []
    calls = [
        {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        for id, tool, arguments in _calls(position, answer)
    ]
    ending = {"content": text + calls, "stop_reason": stop_reason, "usage": events[-2]["usage"]}
    return events[0]["message"] | ending, events


def _response(request, position, answer, usage, is_cut):
    model, is_compaction = request["model"], request["input"][-1].get("type") == "compaction_trigger"
    text = {"type": "output_text", "text": answer.text, "annotations": []}
    output = [{"type": "message", "role": "assistant", "content": [text]}] if answer.text else []
    for id, tool, arguments in _calls(position, answer):
        namespace, _, name = tool.rpartition(".")
        call = {"call_id": id, "name": name} | ({"namespace": namespace} if namespace else {})
        if arguments.keys() == {"input"}:
            output.append(call | {"type": "custom_tool_call", "input": arguments["input"]})
        else:
            output.append(call | {"type": "function_call", "arguments": json.dumps(arguments)})
    if is_compaction:
        output = [{"type": "compaction", "encrypted_content": answer.text}]
    prompt = usage["input"] + usage["cache_write"] + usage["cache_read"]
    details = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
    counts = {"input_tokens": prompt, "input_tokens_details": details, "output_tokens": usage["output"]}
    status = "incomplete" if is_cut else "completed"
    whole = {"id": f"resp_{position}", "model": model, "status": status, "output": output}
    whole |= {"usage": counts | {"total_tokens": prompt + usage["output"]}}
    whole |= {"incomplete_details": {"reason": "max_output_tokens"}} if is_cut else {}
    done = [{"type": "response.output_item.done", "item": item} for item in output]
    return whole, [
        {"type": "response.created", "response": {}},
        *done,
        {"type": f"response.{status}", "response": whole},
    ]


def _calls(position, answer):
    for number, made in enumerate(answer.calls):
        yield f"toolu_{position}_{number}", made["tool"], {key: made[key] for key in made if key != "tool"}
