"""A small outside agent: it runs its model's `Bash` calls, and hands any other to MCP. usage: small_agent.py PROMPT

Variables: API is `messages` or `responses`, EXTRA is JSON to merge into each request, THREADS is how many work side by
side, and with INSISTS it asks again after a 400.
With COMPACTS it asks for a summary after each step, and marks that request as Claude Code does.
"""

import json
import os
import socket
import subprocess
import sys
import threading

SPEAKS_MESSAGES = os.environ.get("API", "messages") == "messages"
HOST, PORT = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").split(":")


def post(path, body, header="cookie: c"):
    """By hand, since importing an HTTP client takes longer than the rest of a test's run."""
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nauthorization: Bearer a-sign-in\r\n{header}\r\ncontent-length: {len(data)}\r\n\r\n"
    with socket.create_connection((HOST, int(PORT))) as connection:
        connection.sendall(head.encode() + data)
        head, _, answer = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    if head.startswith("HTTP/1.1 400") and "INSISTS" in os.environ:
        return post(path, body, header)
    assert head.startswith("HTTP/1.1 200"), head + answer
    return json.loads(answer)


def mcp(method, **params):
    return post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]


def ask(path, body):
    return post(path, body | json.loads(os.environ.get("EXTRA", "{}")))


def use(tool, arguments):
    if tool != "Bash":
        result = mcp("tools/call", name=tool.removeprefix("goalkeep_"), arguments=arguments)
        return not result["isError"], result["content"][0]["text"]
    done = subprocess.run(arguments["command"], shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode == 0, done.stdout or "no output"


def step_by_messages(history, tools):
    body = {"model": "claude-sonnet-5-6", "max_tokens": 64_000, "messages": history}
    content = ask("/v1/messages", body | {"tools": [{"name": name, "input_schema": {}} for name in tools]})["content"]
    results = [(block["id"], *use(block["name"], block["input"])) for block in content if block["type"] == "tool_use"]
    blocks = [
        {"type": "tool_result", "tool_use_id": id, "is_error": not ok, "content": text} for id, ok, text in results
    ]
    history += [{"role": "assistant", "content": content}, {"role": "user", "content": blocks}]
    if "COMPACTS" in os.environ:
        summary = {"system": f"Sum up {len(history)}.", "messages": history if results else history[:-2]}
        post("/v1/messages", body | summary, "x-claude-code-request-class: compaction")
    return bool(results)


def step_by_responses(history, tools):
    body = {"model": "gpt-6.3-astra", "input": history, "tools": [{"type": "function", "name": name} for name in tools]}
    output = ask("/v1/responses", body)["output"]
    calls = [item for item in output if item["type"] == "function_call"]
    history += output
    for call in calls:
        _, text = use(call["name"], json.loads(call["arguments"]))
        history.append({"type": "function_call_output", "call_id": call["call_id"], "output": text})
    return bool(calls)


def work(prompt):
    history = [{"role": "user", "content": prompt}]
    tools = ["Bash", *(f"goalkeep_{tool['name']}" for tool in mcp("tools/list")["tools"])]
    while (step_by_messages if SPEAKS_MESSAGES else step_by_responses)(history, tools):
        pass


for number in range(1, int(os.environ.get("THREADS", "1"))):
    threading.Thread(target=work, args=(f"{sys.argv[1]} ({number})",)).start()
work(sys.argv[1])
