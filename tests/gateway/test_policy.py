"""The egress policy, as functions. Nothing here opens a connection."""

import pytest

from fairtrial.core.host_proxy import Proxies
from fairtrial.gateway.egress import refusal_of_address, refusal_of_name, refusal_through_a_proxy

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
    ("host", "addresses", "allowed"),
    [
        ("a.test", [], True),
        ("a.test", ["93.184.216.34"], True),
        ("a.test", ["93.184.216.34", "10.1.2.3"], False),
        ("10.1.2.3", ["10.1.2.3"], False),
        ("10.1.2.3.", [], False),
        ("wiki", [], False),
        ("db.Internal.", [], False),
        ("printer.local", [], False),
    ],
)
def test_what_may_be_private_is_not_handed_to_the_hosts_proxy_unless_it_is_listed(host, addresses, allowed):
    assert (refusal_through_a_proxy("proxy", host, 80, addresses) is None) == allowed
    assert refusal_through_a_proxy((host.lower(),), host, 80, addresses) is None


@pytest.mark.parametrize(
    ("host", "port", "is_direct"),
    [
        ("a.test", 80, True),
        ("x.A.test.", 80, True),
        ("xa.test", 80, False),
        ("x.b.test", 80, True),
        ("c.test", 8080, True),
        ("c.test", 80, False),
        ("10.1.2.3", 80, True),
        ("11.1.2.3", 80, False),
        ("127.0.0.2", 80, True),
        ("::1", 80, True),
    ],
)
def test_no_proxy(host, port, is_direct):
    proxies = Proxies({"all": "proxy.test:3128", "no": "a.test, *.b.test,c.test:8080,10.0.0.0/8"})
    assert proxies.for_host("http", host, port) == (None if is_direct else "http://proxy.test:3128")


@pytest.mark.parametrize("address", ["socks5://proxy.test:1080", "http://proxy.test:port", "http://"])
def test_a_proxy_that_cannot_be_used_is_passed_over_with_the_reason(address):
    proxies = Proxies({"all": address})
    assert not proxies and "ALL_PROXY is not an http" in proxies.passed_over
