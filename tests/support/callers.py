"""Agents that ask a model once, in every way that a user's own code can. Tests copy it into their projects.

Run as a program, it is the same for `command()`. The model is named after the prompt's script, so that each script
has a pace of its own.
"""

import gzip
import json
import os
import re
import sys
import urllib.request

WIRES = {"messages": "anthropic", "chat": "openai", "responses": "openai", "gemini": "google"}
VARIABLES = {
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "google": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
}


def model_for(prompt):
    return re.search(r"SCRIPT:(\w+)", prompt)[1]


def arguments(wire, prompt, stream):
    if wire == "gemini":
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}
    if wire == "responses":
        return {"model": model_for(prompt), "input": prompt, "stream": stream}
    messages = [{"role": "user", "content": prompt}]
    return {"model": model_for(prompt), "messages": messages, "max_tokens": 100, "stream": stream}


def post(wire, stream, base_url, key, prompt, spoil=None, timeout=None):
    """The reply as it came, with no retry of its own."""
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    paths = {"messages": "/v1/messages", "chat": "/chat/completions", "responses": "/responses"}
    path = paths.get(wire, f"/v1beta/models/{model_for(prompt)}:{method}")
    body, headers = json.dumps(arguments(wire, prompt, stream)).encode(), {"x-api-key": key}
    if spoil == "gzip":
        body, headers["content-encoding"] = gzip.compress(body), "gzip"
    elif spoil == "text":
        body = prompt.encode()
    elif spoil == "shape":
        body = json.dumps({"messages": [7], "input": [7], "contents": [7], "prompt": prompt}).encode()
    with urllib.request.urlopen(urllib.request.Request(base_url + path, body, headers), timeout=timeout) as reply:
        return reply.read().decode()


def plain(wire, stream, **options):
    def agent(prompt, ctx):
        access = ctx.model(WIRES[wire])
        return post(wire, stream, access.base_url, access.api_key, prompt, **options)

    return agent


def _create(wire, access, is_async):
    import anthropic
    import openai

    options = {"base_url": access.base_url, "api_key": access.api_key, "max_retries": 0}
    if wire == "messages":
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(**options).messages.create
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(**options)
    return client.chat.completions.create if wire == "chat" else client.responses.create


def _text(wire, pieces):
    # Code that did not ask for usage counts on every chunk having a choice.
    return "".join((piece.choices[0] if wire == "chat" else piece).model_dump_json(warnings=False) for piece in pieces)


def with_sdk(wire, stream, manner):
    def sync(prompt, ctx):
        reply = _create(wire, ctx.model(WIRES[wire]), False)(**arguments(wire, prompt, stream))
        return _text(wire, reply if stream else [reply])

    async def blocking(prompt, ctx):
        reply = _create(wire, await ctx.model(WIRES[wire]), False)(**arguments(wire, prompt, stream))
        return _text(wire, reply if stream else [reply])

    async def awaiting(prompt, ctx):
        reply = await _create(wire, await ctx.model(WIRES[wire]), True)(**arguments(wire, prompt, stream))
        return _text(wire, [piece async for piece in reply] if stream else [reply])

    return {"sync": sync, "blocking": blocking, "awaiting": awaiting}[manner]


def program(wire, stream, **options):
    from fairtrial.agents import command

    with open(__file__) as file:
        argv = ["python3", "-c", file.read(), json.dumps([wire, stream, options])]
    return command(argv, provider=WIRES[wire])


if __name__ == "__main__":
    wire, stream, options = json.loads(sys.argv[1])
    print(post(wire, stream, *map(os.environ.get, VARIABLES[WIRES[wire]]), sys.stdin.read(), **options))
