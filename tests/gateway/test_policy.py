"""The egress policy and the meter, as functions. Nothing here opens a connection."""

import json

import pytest
from support import wires

from fairtrial.core.turns import Usage
from fairtrial.gateway.egress import refusal_of_address, refusal_of_name
from fairtrial.gateway.metering import Meter
from fairtrial.route.provider import provider

PRIVATE = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1%eth0"
DISGUISED = "fd00::1 ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::"


@pytest.mark.parametrize("address", f"{PRIVATE} {DISGUISED}".split())
def test_a_private_address_is_refused_unless_its_name_is_listed(address):
    assert refusal_of_address("proxy", "a.test", 80, address)
    assert refusal_of_address(("*.test",), "a.test", 80, address)
    assert refusal_of_address(("a.test",), "a.test", 80, address) is None


def test_a_public_address_is_allowed():
    assert refusal_of_address("proxy", "a.test", 443, "93.184.216.34") is None


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("a.test", 1, True),
        ("A.TEST.", 1, True),
        ("xa.test", 1, False),
        ("x.a.test", 1, False),
        ("x.b.test", 1, True),
        ("b.test", 1, False),
        ("xb.test", 1, False),
        ("c.test", 443, True),
        ("c.test", 80, False),
        ("::1", 8, True),
    ],
)
def test_a_list_names_hosts_exactly(host, port, allowed):
    assert (refusal_of_name(("a.test", "*.b.test", "c.test:443", "[::1]:8"), host, port) is None) == allowed


@pytest.mark.parametrize(
    ("name", "model", "write", "buckets"),
    [
        ("anthropic", "claude-sonnet-5", wires.anthropic, (80, 10, 20, 0, 0)),
        ("openai", "gpt-5.5", wires.responses, (80, 6, 20, 0, 4)),
        ("openai", "gpt-5.5", wires.chat, (80, 6, 20, 0, 4)),
        ("google", "gemini-3.8-flash", wires.gemini, (80, 6, 20, 0, 4)),
    ],
)
def test_buckets_are_disjoint_and_running_totals_are_not_added(name, model, write, buckets):
    meter = Meter(provider(name, model), model)
    for event in write({"model": model, "stream": True}, "hi", None) * 2:
        meter.read_line(b"data: " + json.dumps(event).encode())
    usage = meter.usage()
    assert usage == Usage(*buckets, usage.usd)
    assert usage.usd > 0
    assert meter.complete


def test_an_error_inside_a_stream_is_seen():
    meter = Meter(provider("anthropic", "m"), "m")
    meter.read_line(b'data: {"type": "error", "error": {"type": "overloaded_error"}}')
    assert "overloaded_error" in meter.error


def test_one_unknown_price_makes_the_total_unknown():
    assert (Usage(1, usd=0.5) + Usage(1)).usd is None
    assert (Usage(1, usd=0.5) + Usage()).usd == 0.5
