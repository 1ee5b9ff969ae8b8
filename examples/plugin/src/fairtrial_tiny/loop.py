"""The agent itself. It runs in the sandbox, with the prompt on stdin, and needs only the standard library."""

import json
import os
import subprocess
import sys
import urllib.request

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": PARAMETERS}}


def ask(model, messages):
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        data=json.dumps({"model": model, "messages": messages, "tools": [BASH]}).encode(),
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def main(model, steps):
    messages = [{"role": "user", "content": sys.stdin.read()}]
    for _ in range(int(steps)):
        reply = ask(model, messages)
        messages.append(reply)
        if not reply.get("tool_calls"):
            print(reply.get("content") or "")
            return
        for call in reply["tool_calls"]:
            line = json.loads(call["function"]["arguments"])["command"]
            done = subprocess.run(line, shell=True, capture_output=True, text=True, errors="replace")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": done.stdout + done.stderr})
    sys.exit(f"No answer after {steps} steps.")


if __name__ == "__main__":
    main(*sys.argv[1:])
