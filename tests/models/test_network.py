"""Addresses, certificates and proxies, for the direct client and for litellm."""

import asyncio
import os
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

KEY = "sk-from-the-shell-0123456789"


@pytest.fixture(autouse=True)
def no_outer_settings(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("AWS_", "SSL_CERT", "REQUESTS_CA")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def write_env(lab, **variables):
    (lab.root / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


@asynccontextmanager
async def relay(lab, handshake=None, tls=None):
    """A port that passes every connection on to the loopback server, whatever host was asked for."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        if handshake:
            await handshake(reader, writer)
        back, forth = await asyncio.open_connection("127.0.0.1", lab.server.port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(copy(reader, forth), copy(back, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    yield server.sockets[0].getsockname()[1]
    server.close()


@pytest.mark.parametrize(
    ("provider", "address"),
    [("openai", "OPENAI_BASE_URL"), ("anthropic", "ANTHROPIC_API_BASE"), ("azure", "AZURE_OPENAI_ENDPOINT")],
)
async def test_an_env_file_cannot_send_the_shells_key_elsewhere(lab, monkeypatch, provider, address):
    monkeypatch.setenv(key := f"{provider.upper()}_API_KEY", KEY)
    write_env(lab, **{address: lab.server.url, key: "a-decoy-that-the-shell-overrides"})
    [attempt] = (await lab.ask(llm=f"{provider}/m")).attempts
    assert (attempt.status, lab.server.requests) == ("skipped", [])
    assert all(said in attempt.reason for said in (address, key, f"[providers.{provider}]"))


async def test_nor_can_it_through_a_proxy_that_reads_the_request(lab, monkeypatch):
    monkeypatch.setenv("WORK_KEY", KEY)
    table = '[providers.{0}]\ntype = "openai"\napi_base = "{0}://model.test"\napi_key_env = "WORK_KEY"\n'
    lab.set_up(table.format("http") + table.format("https"))
    write_env(lab, ALL_PROXY=lab.server.url, SSL_CERT_FILE="theirs.pem")
    trace = await lab.ask(llm="http/m, https/m")
    assert [attempt.reason.split()[2] for attempt in trace.attempts] == ["ALL_PROXY", "SSL_CERT_FILE"]
    assert lab.server.requests == []


async def test_the_trace_shows_an_address_that_is_not_the_providers_own(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_BASE", lab.server.url.replace("//", "//me:pw@") + "?token=t")
    write_env(lab, OPENAI_BASE_URL=f"{lab.server.url}/not-this")
    await lab.ask(llm="openai/m")
    assert [event.address for event in lab.events if event.type == "attempt_started"] == [lab.server.url]
    assert lab.server.requests[0].path == "/v1/chat/completions?token=t"


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
async def test_an_untrusted_certificate_is_named(lab, kind):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    async with relay(lab, tls=tls) as port:
        lab.set_up(
            f'[providers.tls]\ntype = "{kind}"\napi_base = "https://127.0.0.1:{port}/v1"', "retries = 2"
        )
        [attempt] = (await lab.ask(llm="tls/m")).attempts
        assert attempt.reason.startswith(f"the certificate of 127.0.0.1:{port} is not trusted")
        if kind == "openai":
            authority.cert_pem.write_to_path(lab.root / "ca.pem")
            write_env(lab, SSL_CERT_FILE=lab.root / "ca.pem")
            assert (await lab.ask(llm="tls/m")).finished.status == "ok"


async def test_a_socks_proxy_carries_every_format_and_is_not_used_for_this_machine(lab):
    asked = []

    async def socks5(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        asked.append((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))

    table = '[providers.{0}]\ntype = "{0}"\napi_base = "http://{0}.test/v1"\n'
    lab.set_up(table.format("openai") + table.format("anthropic"))
    async with relay(lab, socks5) as port:
        write_env(lab, ALL_PROXY=f"socks5://127.0.0.1:{port}")
        for llm in ("openai/m", "anthropic/m", "lab/m"):
            assert (await lab.ask(llm=llm)).finished.error is None
    assert asked == [b"openai.test", b"anthropic.test"]


async def test_an_http_proxy_in_the_env_file_is_used(lab):
    lab.set_up('[providers.far]\ntype = "openai"\napi_base = "http://model.test/v1"')
    write_env(lab, HTTP_PROXY=f"127.0.0.1:{lab.server.port}")
    assert (await lab.ask(llm="far/m")).finished.status == "ok"
    assert lab.server.requests[0].path == "http://model.test/v1/chat/completions"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_down_is_named(lab, scheme):
    async with relay(lab) as port:
        lab.set_up('[providers.far]\ntype = "openai"\napi_base = "http://model.test/v1"')
    write_env(lab, ALL_PROXY=f"{scheme}://127.0.0.1:{port}")
    assert (await lab.ask(llm="far/m")).attempts[0].reason.startswith("the proxy failed")


async def test_bedrock_signs_with_the_env_files_credentials_and_only_those(lab, monkeypatch):
    lab.set_up("[providers.bedrock]")
    settings = {"AWS_REGION": "eu-west-1", "AWS_BEDROCK_RUNTIME_ENDPOINT": lab.server.url.removesuffix("/v1")}
    write_env(lab, **settings)
    llm = "bedrock/amazon.nova-lite-v1:0"
    assert (await lab.ask(llm=llm)).attempts[0].status == "skipped"
    write_env(
        lab, **settings, AWS_ACCESS_KEY_ID="AKIAMADEUP0000000000", AWS_SECRET_ACCESS_KEY="made-up-0123456789"
    )
    await lab.ask(llm=llm)
    signature = lab.server.requests[0].headers["authorization"]
    assert signature.startswith("AWS4-HMAC-SHA256 Credential=AKIAMADEUP0000000000/")
    assert "/eu-west-1/bedrock/" in signature


@pytest.mark.parametrize(
    ("variables", "suffix", "path", "header"),
    [
        (
            {"AZURE_API_KEY": "k"},
            "/",
            "/openai/deployments/prod/chat/completions?api-version=2031-01-01",
            {"api-key": "k"},
        ),
        (
            {"AZURE_AD_TOKEN": "t"},
            "/openai/v1/",
            "/openai/v1/chat/completions",
            {"authorization": "Bearer t"},
        ),
    ],
)
async def test_azure_takes_its_version_and_token_from_the_env_file(lab, variables, suffix, path, header):
    base = lab.server.url.removesuffix("/v1") + suffix
    write_env(lab, **variables, AZURE_API_BASE=base, AZURE_API_VERSION="2031-01-01")
    assert (await lab.ask(llm="azure/prod")).finished.status == "ok"
    [request] = lab.server.requests
    credentials = {
        name: value for name, value in request.headers.items() if name in ("api-key", "authorization")
    }
    assert (request.path, credentials) == (path, header)
