"""A Chat Completions and Responses server whose script is the first prompt, so one run can hold many conversations.

The prompt is a JSON list with a step for each reply. A step is text, a list of calls as [name, arguments], or a
mapping: {"text": ..., "calls": ..., "finish": ...}, {"status": ..., "error": ...} or {"hang": true}.
For Responses, a mapping may also have "items", which go into the reply as they are. "cut" ends a stream early.
Every reply reports 100 prompt tokens, 20 of them cached, and 10 output tokens, 4 of them reasoning.
"""

import itertools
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
        if self.path.endswith("/responses"):
            return self._respond(body, step)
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
        if step.get("cut"):
            return self._stream([{**reply, "usage": None, "choices": [{**choice, "finish_reason": None}]}])
        chunk = json.dumps(reply | {"object": "chat.completion.chunk"})
        self.answer(200, f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), {"content-type": "text/event-stream"})

    def _respond(self, body, step):
        response = wires.responses(body, step.get("text", ""), None)[-1]["response"]
        calls = [wires.responses(body, "", call)[1]["item"] for call in step.get("calls", [])]
        response["output"] = [*step.get("items", []), *calls, *(response["output"] if "text" in step else [])]
        if reason := {"length": "max_output_tokens", "content_filter": "content_filter"}.get(step.get("finish")):
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if not body.get("stream"):
            return self.answer(200, json.dumps(response).encode())
        events = [{"type": f"response.{name}", "response": response} for name in ("created", response["status"])]
        self._stream(events[:1] if step.get("cut") else events)

    def _stream(self, events):
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        self.answer(200, text.encode(), {"content-type": "text/event-stream"})


def _is_the_models(item):
    return item.get("role") == "assistant" or item.get("type", "").endswith(("_call", "_request", "reasoning"))


def _step_for(body):
    history = body.get("messages") or body["input"]
    steps = json.loads(next(message["content"] for message in history if message.get("role") == "user"))
    # One reply of the Responses API is several items.
    replies = sum(is_reply for is_reply, _ in itertools.groupby(history, _is_the_models))
    step = steps[min(replies if "input" in body else wires.replies_so_far(body), len(steps) - 1)]
    if isinstance(step, str):
        return {"text": step}
    return {"calls": step} if isinstance(step, list) else step
