"""The least that an agent can be: stream a reply, run its command, and go on. No log, sandbox or checks."""

import subprocess

import anthropic

SHELL = {
    "name": "shell",
    "description": "Run a command.",
    "input_schema": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}

client = anthropic.Anthropic()
messages = [{"role": "user", "content": "Begin."}]
while True:
    with client.messages.stream(model="claude-sonnet-5-6", max_tokens=16_000, tools=[SHELL], messages=messages) as sse:
        (call,) = sse.get_final_message().content
    if call.name != "shell":
        break
    output = subprocess.run(call.input["command"], shell=True, capture_output=True, text=True).stdout
    result = {"type": "tool_result", "tool_use_id": call.id, "content": output}
    messages += [{"role": "assistant", "content": [call.to_dict()]}, {"role": "user", "content": [result]}]
