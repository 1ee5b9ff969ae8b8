"""A scripted model that holds many conversations at once, and may make several calls in one reply."""

import json
import re
from dataclasses import dataclass

from support import wires
from support.model import Handler, Model, Request

_NAME = re.compile(r"PLAY:(\w+)")


@dataclass
class Crowded:
    """A step whose reply says that the context is nearly full, so that the agent compacts it."""

    step: object
    tokens: int = 980_000


class Plays(Model):
    """The last `PLAY:name` that the model was told picks a list of `plays`, whose steps are used up in turn.

    A step is text, a tool call, a list of calls, Crowded, or a function of the request that gives one of those.
    """

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _PlayHandler
        self.plays = {}
        self.summaries = 0

    def step_for(self, request):
        # After a compaction, only the model's own summary may have the name.
        names = _NAME.findall(json.dumps(_prompts(request.body))) or _NAME.findall(request.text)
        with self.counting:
            self.requests.append(request)
            if _asks_for_summary(request):
                self.summaries += 1
                # The summary takes the place of the prompt.
                if "<state_snapshot>" in request.text and "/chat/" in request.path:
                    # Qwen Code reckons what is left from how much the summary's call was sent.
                    return Crowded(f"<state_snapshot>We are at PLAY:{names[-1]}</state_snapshot>")
                return f"<summary>We are at PLAY:{names[-1]}</summary>"
            steps = self.plays.get(names[-1]) if names else None
            step = steps.pop(0) if steps else "done"
        return step(request) if callable(step) else step


def _asks_for_summary(request):
    has_tools = request.body.get("tools") or '"additional_tools"' in request.text
    is_asked = '"compaction_trigger"' in request.text or "a <summary> block" in request.text
    is_asked |= request.headers.get("x-interaction-type") == "conversation-compaction"
    return "PLAY:" in request.text and (is_asked or not has_tools)


def _prompts(body):
    """Not the model's own words or the results of its calls, which may quote a sub-agent's prompt."""
    prompts = []
    for message in body.get("messages") or body.get("input") or body["contents"]:
        content = message.get("content") or message.get("parts") or []
        if message.get("role") in ("assistant", "model", "tool"):
            continue
        if isinstance(content, str):
            prompts.append(content)
        else:
            # Codex leaves a message between agents as OpenAI encrypted it, which here is not at all.
            prompts += [block.get("text") or block.get("encrypted_content") for block in content]
    return prompts


class _PlayHandler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        if self.path.endswith("/alpha/search"):
            return self.answer(200, b'{"output": "the web says yes", "encrypted_output": "the web says yes"}')
        step = self.server.step_for(request)
        tokens = None
        if isinstance(step, Crowded):
            step, tokens = step.step, step.tokens
        if ":generateContent" in self.path:
            return self.answer(200, json.dumps(wires.gemini(body, step, None)[0]).encode())
        stream = "".join(map(_frame, _events(self.path, body, step)))
        if tokens:
            stream = re.sub(
                r'"(input_tokens|total_tokens|prompt_tokens|promptTokenCount)": \d+', rf'"\1": {tokens}', stream
            )
        self.answer(200, stream.encode(), {"content-type": "text/event-stream"})


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _events(path, body, step):
    write = wires.writer_for(path)
    if write is wires.responses and body["input"][-1].get("type") == "compaction_trigger":
        item = {"type": "compaction", "encrypted_content": step}
        start, *_, end = write(body, "", None)
        end["response"]["output"] = [item]
        return [start, {"type": "response.output_item.done", "output_index": 0, "item": item}, end]
    if isinstance(step, str):
        return write(body, step, None)
    events, *others = [write(body, "", call) for call in (step if isinstance(step, list) else [step])]
    for index, other in enumerate(others, 1):
        if write is wires.anthropic:
            events[-2:-2] = [event | {"index": index} for event in other[1:-2]]
        elif write is wires.responses:
            events[-1:-1] = [event | {"output_index": index} for event in other[1:-1]]
            events[-1]["response"]["output"] += other[-1]["response"]["output"]
        elif write is wires.chat:
            [call] = other[0]["choices"][0]["delta"]["tool_calls"]
            events[0]["choices"][0]["delta"]["tool_calls"].append(call | {"index": index})
        else:
            events[0]["candidates"][0]["content"]["parts"] += other[0]["candidates"][0]["content"]["parts"]
    return events
