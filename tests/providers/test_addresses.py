"""Every test injects a transport that can reach only our own servers on loopback."""

import asyncio
import datetime
import ssl
from ipaddress import IPv6Address

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.providers import (
    DecisionError,
    Executor,
    FailoverError,
    Handoff,
    HandoffError,
    TrafficLabDecider,
)
from agent_tool_router.providers.addresses import is_global
from benchmarks.fleet import Fault, serving
from tests.support.providers import (
    ANY_HOST,
    PUBLIC,
    WEATHER,
    InOrder,
    Network,
    filled,
    provider,
    said,
)


def call(endpoint="https://alpha.example/mcp", **options):
    decider = InOrder(None)
    decider.handoffs.append(Handoff("alpha", "get_weather", endpoint, needs_credentials=True))
    options.setdefault("credentials", lambda _: {"X-Key": "0123456789"})
    return asyncio.run(Executor(decider, **options).call(WEATHER, filled("Oslo")))


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.7.7",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "240.0.0.1",
        "192.0.0.8",
        "198.18.0.1",
        "::1",
        "::",
        "fe80::1%lo",
        "fc00::1",
        "fec0::1",
        "ff0e::1",
        "::ffff:10.0.0.1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "2001::1",
        "2001:db8::1",
        "nonsense",
    ],
)
def test_addresses_that_are_not_global(address):
    assert not is_global(address)


def test_addresses_that_are_global():
    assert all(map(is_global, [PUBLIC, "2606:2800:220:1::1", f"64:ff9b::{PUBLIC}"]))


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_the_same_inside_an_ipv6_one(address):
    for prefix in ("::ffff:", "64:ff9b::"):
        assert is_global(str(IPv6Address(f"{prefix}{address}"))) == is_global(str(address))


@pytest.mark.parametrize(
    ("host", "answer"),
    [
        ("alpha.example", ["127.0.0.1"]),
        ("alpha.example", [PUBLIC, "127.0.0.1"]),
        ("127.0.0.1", [PUBLIC]),
        ("[::1]", [PUBLIC]),
    ],
)
def test_one_address_that_is_not_global_fails_closed(world, host, answer):
    network, asked = Network(world, answer), []
    with pytest.raises(HandoffError, match="not global"):
        call(f"https://{host}/mcp", credentials=asked.append, fallback=str, **network.options)
    assert network.sent == asked == []


def test_the_default_resolver_is_held_to_the_same_rule(world):
    network = Network(world)
    with pytest.raises(HandoffError, match="not global"):
        call("https://localhost/mcp", transport=network.options["transport"])
    assert network.sent == []


def test_every_request_goes_to_the_checked_address_and_past_any_proxy(world, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", world.beta.url.removesuffix("/mcp"))
    network = Network(world, [PUBLIC], ["127.0.0.1"])
    assert said(call("https://alpha.example:8443/mcp", **network.options)) == "alpha: rain in Oslo"
    assert network.lookups == [("alpha.example", 8443)]
    assert set(network.sent) == {(PUBLIC, "alpha.example:8443", "alpha.example")}
    assert len(network.sent) == len(world.alpha.requests) > 1


def test_an_address_that_refuses_gives_way_to_the_next(world):
    network = Network(world, ["2606:2800:220:1::1", PUBLIC])
    network.dead.add("2606:2800:220:1::1")
    assert said(call(**network.options)) == "alpha: rain in Oslo"
    assert [address for address, *_ in network.sent].count("2606:2800:220:1::1") == 1


def test_a_host_without_an_address_is_the_providers_failure(world):
    with pytest.raises(FailoverError, match="UNKNOWN_FAILURE"):
        call(**Network(world, []).options)


@pytest.mark.parametrize("location", ["/mcp", "/other", "https://beta.example/mcp"])
@pytest.mark.parametrize("when", ["always", "call"])
def test_no_redirect_is_followed(world, location, when):
    world.alpha.fault = Fault(307, when, location)
    with pytest.raises(FailoverError, match="HTTP 307"):
        call(**Network(world).options)
    bodies = [body for _, body in world.alpha.requests]
    assert len(bodies) == len(set(bodies)) and world.beta.requests == []


@pytest.fixture(scope="module")
def over_tls(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=alpha.example"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("alpha.example")])
    certificate = builder.add_extension(names, False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "both.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    app = provider("alpha", []).streamable_http_app(transport_security=ANY_HOST)
    with serving(app, ssl_certfile=str(path)) as server:
        yield httpx2.URL(server.url).copy_with(scheme="https"), path


def test_the_certificate_is_checked_against_the_endpoints_name(over_tls):
    url, trusted = over_tls

    class ToLoopback(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            request.url = url
            return await super().handle_async_request(request)

    options = {
        "resolver": Network(None).resolve,
        "transport": lambda: ToLoopback(verify=ssl.create_default_context(cafile=trusted)),
    }
    assert said(call(**options)) == "alpha: rain in Oslo"
    with pytest.raises(FailoverError) as raised:
        call("https://beta.example/mcp", **options)
    assert raised.value.attempts[0].failure.error_code == "UNKNOWN_FAILURE"


def test_a_decider_with_a_bad_certificate_is_no_reason_to_fall_back(over_tls):
    executor = Executor(TrafficLabDecider(str(over_tls[0])), fallback=str)
    with pytest.raises(DecisionError):
        asyncio.run(executor.call(WEATHER, filled("Oslo")))
