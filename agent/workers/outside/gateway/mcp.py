"""Offers goalkeep's own tools through MCP. The runner runs them from the logged reply: this hands back results."""

from collections.abc import Iterable, Sequence

from .....store.records import Call, Json
from .request import CallResult

PROTOCOL_VERSION = "2025-06-18"
_METHOD_NOT_FOUND = -32601
_NOT_ASKED_FOR = CallResult(
    False, "Not run: this tool runs only when the model's reply calls it directly, by its name."
)


class Mcp:
    def __init__(self, tools: Sequence[Json]) -> None:
        """`tools` are definitions as the Messages API takes them."""
        self._tools = [
            {"name": tool["name"], "description": tool["description"], "inputSchema": tool["input_schema"]}
            for tool in tools
        ]
        self._results: list[tuple[Call, CallResult]] = []

    def offer(self, results: Iterable[tuple[Call, CallResult]]) -> None:
        """Keeps the results of a reply's calls until the agent asks for each."""
        self._results.extend(results)

    def answer(self, message: Json) -> Json | None:
        """The answer to one JSON-RPC message, or None for a notification."""
        if "id" not in message:
            return None
        result = self._result(message["method"], message.get("params") or {})
        answer: Json = {"jsonrpc": "2.0", "id": message["id"]}
        if result is None:
            return answer | {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
        return answer | {"result": result}

    def _result(self, method: str, params: Json) -> Json | None:
        match method:
            case "initialize":
                version = params.get("protocolVersion", PROTOCOL_VERSION)
                server = {"name": "goalkeep", "version": "1"}
                return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}
            case "ping":
                return {}
            case "tools/list":
                return {"tools": self._tools}
            case "tools/call":
                result = self._take(params["name"], params.get("arguments") or {})
                return {"content": [{"type": "text", "text": result.text}], "isError": not result.ok}
        return None

    def _take(self, name: str, arguments: Json) -> CallResult:
        for position, (call, _) in enumerate(self._results):
            if (call.tool, call.args) == (name, arguments):
                return self._results.pop(position)[1]
        return _NOT_ASKED_FOR
