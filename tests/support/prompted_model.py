"""A Chat Completions server whose script is the first prompt, so that one run can hold many conversations.

The prompt is a JSON list with a step for each reply. A step is text, a list of calls as [name, arguments], or a
mapping: {"text": ..., "calls": ..., "finish": ...}, {"status": ..., "error": ...} or {"hang": true}.
Every reply reports 100 prompt tokens, 20 of them cached, and 10 output tokens, 4 of them reasoning.
"""

import json

from support import wires
from support.model import KEY, Handler, Server


class PromptedModel(Server):
    def __init__(self):
        super().__init__(_Handler)

    @property
    def env(self):
        return {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.url}/v1"}


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        step = _step_for(body)
        if step.get("hang"):
            return self.server.closed.wait()
        if "status" in step:
            error = {"error": {"message": step.get("error", "refused")}}
            return self.answer(step["status"], json.dumps(error).encode(), {"x-should-retry": "false"})
        reply = wires.chat({"model": body["model"]}, step.get("text", ""), None)
        [choice] = reply["choices"]
        for index, call in enumerate(step.get("calls", [])):
            [written] = wires.chat({"model": ""}, "", call)["choices"][0]["message"]["tool_calls"]
            choice["message"].setdefault("tool_calls", []).append(written | {"index": index})
            choice["finish_reason"] = "tool_calls"
        choice["finish_reason"] = step.get("finish", choice["finish_reason"])
        if not body.get("stream"):
            return self.answer(200, json.dumps(reply).encode())
        choice["delta"] = choice.pop("message")
        chunk = json.dumps(reply | {"object": "chat.completion.chunk"})
        self.answer(200, f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), {"content-type": "text/event-stream"})


def _step_for(body):
    steps = json.loads(next(message["content"] for message in body["messages"] if message["role"] == "user"))
    step = steps[min(wires.replies_so_far(body), len(steps) - 1)]
    if isinstance(step, str):
        return {"text": step}
    return {"calls": step} if isinstance(step, list) else step
