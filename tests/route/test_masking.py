"""A key that the provider sends back, whole or in pieces. Nothing here opens a connection."""

import json
import random

import pytest
from support.model import KEY, _event

from fairtrial.route.masking import MOST_HELD_LINES
from fairtrial.route.provider import provider
from fairtrial.route.replies import ReplyReader
from fairtrial.route.requests import Request
from fairtrial.route.wires import wire_at

PATHS = {
    "chat": ("openai", "/v1/chat/completions"),
    "responses": ("openai", "/v1/responses"),
    "messages": ("anthropic", "/v1/messages"),
    "gemini": ("google", "/v1beta/models/m:streamGenerateContent"),
}
CHAT = '{"choices": [{"index": 0, "delta": %s}]}'
BLOCK = '{"type": "content_block_delta", "index": 0, "delta": %s}'
PART = '{"candidates": [{"content": {"parts": [%s]}}]}'
TEXT = CHAT % '{"content": @}'
DELTAS = [
    ("chat", TEXT),
    ("chat", CHAT % '{"reasoning_content": @}'),
    ("chat", CHAT % '{"tool_calls": [{"index": 1, "function": {"arguments": @}}]}'),
    ("responses", '{"type": "response.output_text.delta", "output_index": 0, "delta": @}'),
    ("responses", '{"type": "response.function_call_arguments.delta", "output_index": 1, "delta": @}'),
    ("messages", BLOCK % '{"type": "text_delta", "text": @}'),
    ("messages", BLOCK % '{"type": "thinking_delta", "thinking": @}'),
    ("messages", BLOCK % '{"type": "input_json_delta", "partial_json": @}'),
    ("gemini", PART % '{"text": @}'),
    ("gemini", PART % '{"text": @, "thought": true}'),
]


def reader_of(wire, streamed=True):
    name, path = PATHS[wire]
    where = provider(name, "m")
    return ReplyReader(Request(where, wire_at(where, path), path, {}, {}), streamed, KEY)


def stream(delta, *pieces):
    return "".join(_event(delta.replace("@", json.dumps(piece))) for piece in pieces).encode()


def text_in(delta, given):
    before, after = delta.split("@")
    events = [line.removeprefix("data: ") for line in given.decode().splitlines()]
    return "".join(json.loads(each[len(before) : -len(after)]) for each in events if each.startswith(before))


def cut_up(whole, chance, longest):
    while whole:
        size = chance.randint(1, longest)
        yield whole[:size]
        whole = whole[size:]


def passed_on(reader, chunks):
    given = b""
    for chunk in chunks:
        reader.add(chunk)
        given += reader.take()
    reader.finish(cut=False)
    return given + reader.take()


@pytest.mark.parametrize(("wire", "delta"), DELTAS)
def test_a_key_in_pieces_is_masked_and_any_other_text_goes_on_byte_for_byte(wire, delta):
    chance = random.Random(1)
    for longest in [1, 2, 5, 20, 80] * 4:
        sent = stream(delta, *cut_up(f"It is sk-{KEY}{KEY}, yes", chance, longest))
        reader = reader_of(wire)
        text = text_in(delta, passed_on(reader, cut_up(sent, chance, 200)))
        # Up to three characters have gone out by the time that they look like a key.
        assert text.replace("sk-", "").replace("sk[", "[").replace("s[", "[") == "It is [masked][masked], yes"
        assert KEY[-8:] not in json.dumps(reader.response)

        sent = stream(delta, *cut_up(f"Tasks é {KEY[:-1]}! and {KEY[:9]}", chance, longest)).replace(b": ", b":")
        assert passed_on(reader_of(wire), cut_up(sent, chance, 200)) == sent


def test_events_wait_only_while_their_text_may_be_ending_in_the_key():
    reader = reader_of("chat")
    for pieces, given in [(["Tasks"], ["Tasks"]), ([" sk-made"], []), (["-down"], [" sk-made", "-down"])]:
        reader.add(stream(TEXT, *pieces))
        assert reader.take() == stream(TEXT, *given)
    reader.add(stream(TEXT, KEY[:20]) + b": ping\n" * MOST_HELD_LINES)
    assert text_in(TEXT, reader.take()) == "[masked]"
    reader.add(stream(TEXT, KEY[20:]))
    assert text_in(TEXT, reader.take()) == "[masked]"


def test_a_key_is_found_between_other_texts_behind_escapes_and_in_a_list_of_replies():
    first, second = DELTAS[2][1], DELTAS[2][1].replace("1", "0")
    sent = stream(first, KEY[:9]) + stream(second, "{}") + stream(first, KEY[9:])
    assert text_in(first, passed_on(reader_of("chat"), [sent])) == "[masked]"
    escaped = stream(TEXT, KEY).replace(b"-", rb"\u002d")
    assert text_in(TEXT, passed_on(reader_of("chat"), [escaped])) == "[masked]"
    replies = [json.loads(PART % json.dumps({"text": piece})) for piece in (KEY[:9], KEY[9:])]
    given = json.loads(passed_on(reader_of("gemini", streamed=False), [json.dumps(replies).encode()]))
    assert [reply["candidates"][0]["content"]["parts"][0]["text"] for reply in given] == ["", "[masked]"]


def test_log_probabilities_do_not_spell_a_key_again():
    def event(piece):
        token = {"token": piece, "bytes": list(piece.encode())}
        choice = {"delta": {"content": piece}, "logprobs": {"content": [token | {"top_logprobs": [token]}]}}
        return b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode()

    given = passed_on(reader_of("chat"), [event(KEY[:9]), event(KEY[9:])])
    events = [json.loads(line.removeprefix(b"data: ")) for line in given.splitlines() if line]
    tokens = [each["choices"][0]["logprobs"]["content"][0] for each in events]
    assert b"".join(bytes(token["bytes"]) for token in tokens) == b"[masked]"
    assert not any(token["top_logprobs"] for token in tokens)


@pytest.mark.parametrize("pieces", [[KEY], [KEY[:2], KEY[2:]], [KEY[:20], KEY[20:]]])
def test_a_stream_that_breaks_anywhere_gives_away_no_telling_part_of_a_key(pieces):
    sent = stream(TEXT, *pieces)
    for length in range(len(sent)):
        reader = reader_of("chat")
        seen = passed_on(reader, [sent[:length]]).decode() + json.dumps(reader.response)
        assert KEY[12:18] not in seen
        assert KEY[-6:] not in seen
