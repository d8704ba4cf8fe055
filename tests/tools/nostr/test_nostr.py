import json
import sys
from contextlib import asynccontextmanager

import nostr_sdk as sdk
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from studio import Options, Supervisor, ToolContext
from studio.errors import ToolError
from tests.support.peers import free_port
from tests.support.scripted import Scripted, calls

AGENT, ADMIN, STRANGER = (digit * 64 for digit in "123")
keys = sdk.Keys.parse  # Made on demand: the SDK's objects complain if they last until Python exits.


@asynccontextmanager
async def local_relay(builder=None):
    relay = (builder or sdk.LocalRelayBuilder()).addr("127.0.0.1").port(port := free_port()).build()
    await relay.run()
    try:
        yield f"ws://127.0.0.1:{port}"
    finally:
        relay.shutdown()


@asynccontextmanager
async def connected(address):
    client = sdk.Client()
    await client.add_relay(url := sdk.RelayUrl.parse(address))
    relay = await client.relay(url)
    await relay.try_connect()
    try:
        yield relay
    finally:
        await client.shutdown()


def event(content, kind=1, at=1000, author=ADMIN, tags=()):
    builder = sdk.EventBuilder(sdk.Kind(kind), content).tags([sdk.Tag.parse(tag) for tag in tags])
    return builder.custom_created_at(sdk.Timestamp.from_secs(at)).finalize(keys(author))


async def publish(address, *events):
    async with connected(address) as relay:
        for one in events:
            await relay.send_event(one)


def nostr_table(*relays):
    return (
        f'[nostr]\nrelays = {json.dumps(relays)}\ncontacts.admin = "{keys(ADMIN).public_key().to_bech32()}"\n'
    )


@pytest.fixture(autouse=True)
def identity(monkeypatch):
    monkeypatch.setenv("NOSTR_NSEC", keys(AGENT).secret_key().to_bech32())


@pytest.fixture
def call(workspace_of):
    def make(config, name, **arguments):
        workspace = workspace_of({"studio.toml": config})
        return workspace.live_tools(workspace.library()).call(name, arguments, ToolContext())

    return make


def admin_chain(config):
    tools = '["memory_save", "memory_recall", "nostr_query", "nostr_dm_send"]'
    return {
        "studio.toml": f"[agents.admin]\ntools = {tools}\n{config}",
        "triage.toml": 'route = "fallback"\nsender = "admin"\ntools = "memory_save"',
        "analysis.toml": 'after = "triage"\ntools = ["memory_recall", "nostr_query"]',
        "summary.toml": 'after = "analysis"\nreply = true\ntools = "nostr_dm_send"',
    }


async def test_the_admin_chain_ends_in_a_message_that_only_the_admin_can_read(workspace_of):
    def findings(request):
        noted, found = (one.content for one in request.messages if one.role == "tool")
        return f"{noted}: {json.loads(found)['events'][0]['content']}"

    models = Scripted(
        {
            "triage": [calls("memory_save", key="severity", value="urgent"), "triaged"],
            "analysis": [
                calls("memory_recall", key="severity"),
                calls("nostr_query", authors=["admin"]),
                findings,
            ],
            "summary": [
                lambda request: calls(
                    "nostr_dm_send", to="admin", message=request.messages[-1].content.splitlines()[-1]
                ),
                "Sent.",
            ],
        }
    )
    async with local_relay() as address:
        await publish(address, event("the boiler is cold ❄"), event("noise", author=STRANGER, at=2000))
        workspace = workspace_of(admin_chain(nostr_table(address)))
        turn = workspace.turn(
            "No heat", Options(sender="admin"), models=models, supervisor=Supervisor(approve_all=True)
        )
        assert (await turn.wait()).reply == "Sent."
        async with connected(address) as relay:
            [wrap] = await relay.fetch_events(
                sdk.Filter().kind(sdk.Kind(1059)).pubkey(keys(ADMIN).public_key())
            )

    gift = sdk.UnwrappedGift.from_gift_wrap(keys(ADMIN), wrap)
    assert (gift.rumor().content(), gift.sender()) == (
        "urgent: the boiler is cold ❄",
        keys(AGENT).public_key(),
    )
    with pytest.raises(sdk.NostrSdkError):
        sdk.UnwrappedGift.from_gift_wrap(keys(STRANGER), wrap)


async def test_a_refused_message_is_an_error(call):
    async with local_relay(sdk.LocalRelayBuilder().min_pow(30)) as address:
        with pytest.raises(ToolError, match=r"no relay confirmed the message: ws://.*pow"):
            await call(nostr_table(address), "nostr_dm_send", to="admin", message="hello")


async def test_the_longest_message_fits_and_a_dead_relay_is_named(call):
    dead = f"ws://127.0.0.1:{free_port()}"
    async with local_relay() as address:
        sent = await call(nostr_table(address, dead), "nostr_dm_send", to="admin", message="x" * 20_000)
        with pytest.raises(ToolError, match=r"no relay confirmed|cannot be encrypted"):
            await call(nostr_table(address), "nostr_dm_send", to="admin", message="❄" * 20_000)
    assert (sent["relays"], list(sent["failed_relays"])) == ([address], [dead])
    with pytest.raises(ToolError, match="no relay answered"):
        await call(nostr_table(dead), "nostr_query", kinds=[1])


async def test_a_relay_that_wants_authentication_gets_it(call):
    guarded = sdk.LocalRelayBuilderNip42(mode=sdk.LocalRelayBuilderNip42Mode.BOTH)
    async with local_relay(sdk.LocalRelayBuilder().nip42(guarded)) as address:
        sent = await call(nostr_table(address), "nostr_dm_send", to="admin", message="hello")
        found = await call(nostr_table(address), "nostr_query", ids=[sent["id"]])
    assert [one["kind"] for one in found["events"]] == [1059]


async def test_relays_are_merged_and_the_latest_version_wins(call):
    old, *tied = (
        event(text, 31123, at, tags=[["d", "triage"]]) for text, at in (("a", 1), ("b", 2), ("c", 2))
    )
    async with local_relay() as one, local_relay() as two, local_relay() as three:
        for address, version in ((one, old), (two, tied[0]), (three, tied[1])):
            await publish(address, version, event("other", 31123, tags=[["d", "other"]]))
        found = await call(nostr_table(one, two, three), "nostr_query", tags={"d": ["triage"]})
    assert [one["id"] for one in found["events"]] == [min(one.id().to_hex() for one in tied)]


@asynccontextmanager
async def lying_relay(events, finishes=True):
    async def answer(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            kind, subscription, *_ = message.json()
            if kind == "REQ":
                for one in events:
                    await socket.send_json(["EVENT", subscription, one])
                if finishes:
                    await socket.send_json(["EOSE", subscription])
        return socket

    app = web.Application()
    app.router.add_get("/", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"ws://127.0.0.1:{server.port}"


async def test_forged_and_unrequested_events_are_dropped(call):
    true, forged, off = (
        json.loads(one.as_json()) for one in (event("true"), event("x"), event("off", kind=7))
    )
    unsigned = json.loads(event("unsigned").as_json()) | {"sig": true["sig"]}
    async with lying_relay([forged | {"content": "forged"}, unsigned, off, true]) as address:
        found = await call(nostr_table(address), "nostr_query", kinds=[1])
    assert [one["content"] for one in found["events"]] == ["true"]


async def test_a_silent_relay_is_not_taken_for_an_empty_one(call):
    async with lying_relay([], finishes=False) as address:
        with pytest.raises(ToolError, match=r"no answer within 0\.2 s"):
            await call(nostr_table(address) + "[limits]\ntool_timeout = 0.25", "nostr_query", kinds=[1])


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("nostr_query", {"from": "admin"}, "'from' was unexpected"),
        ("nostr_query", {"tags": {"topic": ["x"]}}, "'topic' does not match"),
        ("nostr_query", {"authors": ["admn"]}, "did you mean 'admin'"),
        ("nostr_query", {"ids": ["xyz"]}, "not a valid filter"),
        (
            "nostr_dm_send",
            {"to": keys(STRANGER).public_key().to_hex(), "message": "x"},
            "only to .* contacts: admin",
        ),
    ],
)
async def test_bad_arguments_are_refused(call, name, arguments, problem):
    async with local_relay() as address:
        with pytest.raises(ToolError, match=problem):
            await call(nostr_table(address), name, **arguments)


async def test_what_is_missing_is_named(call, monkeypatch):
    monkeypatch.setenv("NOSTR_NSEC", "not-a-real-key")
    with pytest.raises(ToolError, match=r"^NOSTR_NSEC is not a secret key; give it as nsec1… or hex$"):
        await call(nostr_table(f"ws://127.0.0.1:{free_port()}"), "nostr_query")
    monkeypatch.delenv("NOSTR_NSEC")
    monkeypatch.setitem(sys.modules, "nostr_sdk", None)
    with pytest.raises(ToolError, match=r"skill-studio\[nostr\].*a relay.*NOSTR_NSEC"):
        await call("", "nostr_dm_send", to="admin", message="x")


@pytest.mark.parametrize(
    ("config", "status"), [("", "refused"), ('[tools.nostr_dm_send]\nreturns = "sent"', "ok")]
)
async def test_without_the_extra_a_fixed_answer_works_and_the_real_tool_asks(
    workspace_of, monkeypatch, config, status
):
    monkeypatch.setitem(sys.modules, "nostr_sdk", None)
    models = Scripted({"summary": [calls("nostr_dm_send", to="admin", message="x"), "Sent."]})
    turn = workspace_of(admin_chain(config)).turn("go", Options(sender="admin"), models=models)
    await turn.wait()
    step = turn.trace.steps["summary"]
    assert (step.calls[0].status, step.started.tools[0].parameters["required"]) == (status, ["to", "message"])


async def test_the_sender_gets_a_copy_of_the_same_message(call):
    async with local_relay() as address:
        await call(nostr_table(address), "nostr_dm_send", to="admin", message="hello")
        async with connected(address) as relay:
            wraps = {
                reader: await relay.fetch_events(sdk.Filter().pubkey(keys(reader).public_key()))
                for reader in (ADMIN, AGENT)
            }
    theirs, ours = (
        json.loads(sdk.UnwrappedGift.from_gift_wrap(keys(reader), wrap).rumor().as_json())
        for reader, [wrap] in wraps.items()
    )
    assert theirs == ours and len(ours["id"]) == 64
    assert (ours["kind"], ours["content"], ours["tags"]) == (
        14,
        "hello",
        [["p", keys(ADMIN).public_key().to_hex()]],
    )


async def test_display_forms_in_a_tag_filter_are_decoded(call):
    admin, first = keys(ADMIN).public_key(), event("first")
    tags = [["p", admin.to_hex()], ["e", first.id().to_hex()], ["a", f"30023:{admin.to_hex()}:post"]]
    article = sdk.Nip19Coordinate(sdk.Coordinate(sdk.Kind(30023), admin, "post"))
    forms = {
        "p": [admin.to_bech32(), f"nostr:{admin.to_bech32()}", sdk.Nip19Profile(admin).to_bech32(), "admin"],
        "e": [first.id().to_bech32(), sdk.Nip19Event(first.id()).to_bech32()],
        "a": [article.to_bech32()],
    }
    async with local_relay() as address:
        await publish(address, first, event("mention", author=STRANGER, tags=tags))
        for tag, value in ((tag, value) for tag, values in forms.items() for value in values):
            found = await call(nostr_table(address), "nostr_query", tags={tag: [value]})
            assert [item["content"] for item in found["events"]] == ["mention"], value
