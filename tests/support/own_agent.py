"""A small agent of a user's own, on Anthropic's wire. Tests copy it into their projects, and into sandboxes."""

import json
import os
import subprocess
import sys
import urllib.request

TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("bash", "refund", "lookup")]


def ask(base_url, api_key, messages, system="Be brief.", tools=TOOLS):
    body = {"model": "claude-sonnet-5", "max_tokens": 99, "system": system, "messages": messages, "tools": tools}
    request = urllib.request.Request(f"{base_url}/v1/messages", json.dumps(body).encode(), {"x-api-key": api_key})
    with urllib.request.urlopen(request) as reply:
        [block] = json.load(reply)["content"]
    messages.append({"role": "assistant", "content": [block]})
    return block


def answer(messages, block, text):
    messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": block["id"], "content": text}]})


def converse(base_url, api_key, messages, run_tool, **options):
    """Returns the model's last words, or the call that `run_tool` gave no result for."""
    while (block := ask(base_url, api_key, messages, **options))["type"] == "tool_use":
        result = run_tool(block["name"], block["input"])
        if result is None:
            return block
        answer(messages, block, result)
    return block["text"]


if __name__ == "__main__":
    rules = os.path.expanduser("~/.agents/AGENTS.md")
    system = subprocess.getoutput(f"cat {rules}") if "--rules" in sys.argv else "Be brief."
    route = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
    prompt = [{"role": "user", "content": sys.stdin.read()}]
    print(converse(*route, prompt, lambda name, given: subprocess.getoutput(given["command"]), system=system))
