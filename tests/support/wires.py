"""The four model APIs, as far as the scripted server needs them: read a request, write a reply.

Every reply reports 100 prompt tokens, 20 of them cached, and 10 output tokens.
"""

import json
import uuid


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def anthropic(body, text, call):
    block = {"type": "tool_use", "id": _id("toolu"), "name": call[0], "input": call[1]} if call else None
    usage = {"input_tokens": 80, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 0, "output_tokens": 10}
    stop = "tool_use" if call else "end_turn"
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body["model"], "stop_sequence": None}
    if not body.get("stream"):
        return {**message, "content": [block or {"type": "text", "text": text}], "stop_reason": stop, "usage": usage}
    opening = {**block, "input": {}} if block else {"type": "text", "text": ""}
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        if call
        else {"type": "text_delta", "text": text}
    )
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": None},
            "usage": {"output_tokens": 10},
        },
        {"type": "message_stop"},
    ]


def responses(body, text, call):
    if not call:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": _id("call"), "name": call[0], "input": call[1]}
    else:
        item = {"type": "function_call", "call_id": _id("call"), "name": call[0], "arguments": json.dumps(call[1])}
    if call and "/" in call[0]:
        item["namespace"], item["name"] = call[0].split("/")
    item |= {"id": _id("item"), "status": "completed"}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 20}, "output_tokens_details": {"reasoning_tokens": 4}}
    response = {"id": _id("resp"), "object": "response", "model": body["model"], "created_at": 1}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": {**response, "status": "completed", "output": [item], "usage": usage},
        },
    ]


def chat(body, text, call):
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": call[1] if isinstance(call[1], str) else json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": _id("call"), "type": "function", "function": function}]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage |= {"prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens_details": {"reasoning_tokens": 4}}
    reply = {"id": _id("chat"), "created": 1, "model": body["model"], "object": "chat.completion"}
    ending = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    if not body.get("stream"):
        return {**reply, "choices": [{**ending, "message": message}], "usage": usage}
    reply["object"] += ".chunk"
    return [
        {**reply, "choices": [{"index": 0, "delta": message}]},
        {**reply, "choices": [{**ending, "delta": {}}]},
        {**reply, "choices": [], "usage": usage},
        "[DONE]",
    ]


def gemini(body, text, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 20, "candidatesTokenCount": 6, "thoughtsTokenCount": 4}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": 110}}]


def writer_for(path):
    names = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, "GenerateContent": gemini}
    names[":generateContent"] = lambda *reply: gemini(*reply)[0]
    return next(write for sign, write in names.items() if sign in path)


def replies_so_far(body):
    """How many times the model has spoken in this conversation."""
    if "input" in body:
        return sum(item.get("role") == "assistant" or item.get("type", "").endswith("_call") for item in body["input"])
    return sum(message["role"] in ("assistant", "model") for message in body.get("messages", body.get("contents")))
