"""Which stored conversation a request continues. The model's replies reveal nothing, so histories often collide."""

import asyncio
import json
import re
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

import httpx2
import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

from studio import Store, Workspace
from studio.errors import ModelError
from studio.serve.app import create_app
from tests.support.chat import assistant, user
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.peers import eventually
from tests.support.scripted import Scripted, calls

FILES = {
    "studio.toml": """
        limits.retries = 0
        context.cart = {}
        agents.shop = { llm = "dry-run", tools = ["new_cart"] }
        agents.outlet = { llm = "dry-run", tools = ["new_cart"] }
        tools.new_cart = { handler = "tools:new_cart", approval = "auto", sets = "cart" }
    """,
    "tools.py": "def new_cart(): pass",
    "open.toml": 'triggers = "start"\nprompt = "Open a cart."\ntools = "new_cart"',
    "show.toml": 'triggers = "show"\nrequires = "cart"\nprompt = "Cart: {{context.cart}}"',
}


class Shop(Scripted):
    """The model and the tool. Each cart has a new number, which no reply mentions."""

    def __init__(self, root):
        super().__init__()
        self.root, self.carts, self.script = root, count(1), self

    def get(self, step, default):
        return self.answer

    async def answer(self, request):
        await asyncio.sleep(0)
        said = next(message.content for message in reversed(request.messages) if message.role == "user")
        if request.tools and request.round == 0 and "start" in said:
            return calls("new_cart")
        return ModelError("down") if "fail" in said else "Very well."

    def seen(self):
        """The carts that the last request showed the model, in its prompt or as tool results."""
        return set(re.findall(r"cart-\d+", str(self.requests[-1].messages)))

    @asynccontextmanager
    async def serving(self, **options):
        tools = {"new_cart": lambda: {"cart": f"cart-{next(self.carts)}"}}
        workspace = Workspace(self.root, published=True, tools=tools, models=self)
        app = create_app(workspace, agents=["shop", "outlet"], allow=["sender"], **options)
        http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), http:

            async def post(*messages, **fields):
                body = {"messages": [user(item) if isinstance(item, str) else item for item in messages]}
                return await http.post("/v1/chat/completions", json=body | fields)

            yield post


WELL = assistant("Very well.")


@pytest.fixture
def shop(tmp_path):
    write_files(tmp_path, FILES)
    workspace = Workspace(tmp_path)
    workspace.releases.publish(workspace.library())
    return Shop(tmp_path)


def id_of(response):
    return response.json()["studio"]["conversation"]


@dataclass
class Client:
    fields: dict
    history: list = field(default_factory=list)
    carts: set = field(default_factory=set)
    """Those that its own requests opened."""


PICK = st.integers(0, 3)
ACTIONS = st.tuples(
    PICK,
    st.sampled_from(["start", "start", "show", "fail", "start fail"]),
    st.sampled_from(["send"] * 4 + ["edit", "forge"]),
    PICK,
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ACTIONS, min_size=6, max_size=14))
@example([(0, "start", "send", 0), (1, "start", "send", 0), (0, "show", "send", 0), (1, "show", "send", 0)])
@example([(0, "start", "send", 0), (0, "show", "send", 0), (1, "start", "send", 0), (0, "show", "edit", 1)])
@example(
    [
        (0, "show", "send", 0),
        (0, "show", "send", 0),
        (1, "show", "send", 0),
        (1, "start fail", "send", 0),
        (0, "show", "edit", 1),
    ]
)
def test_no_client_ever_gets_another_conversations_state(shop, tmp_path_factory, actions):
    async def play(post):
        clients = [Client({}), Client({}), Client({"user": "ann"}), Client({"model": "outlet"})]
        for who, message, how, number in actions:
            client = clients[who]
            if how == "edit":
                del client.history[2 * number :]
            elif how == "forge":
                client = forger(client, number)
            newest = next(shop.carts)
            response = await post(*client.history, message, **client.fields)
            assert response.status_code == (502 if "fail" in message else 200)
            client.carts |= {f"cart-{made}" for made in range(newest, next(shop.carts))}
            assert shop.seen() <= client.carts
            client.history += [] if "fail" in message else [user(message), WELL]

    def forger(victim, number):
        """Someone who knows all about the victim but one thing."""
        history, secret = victim.history, victim.history[:1]
        return [
            Client(victim.fields | {"user": "eve"}, list(history)),
            Client(victim.fields, [*history[:-1], assistant("Very well!")]),
            Client(victim.fields, [user("hello"), *history]),
            Client(victim.fields, [assistant(item["content"]) for item in secret] + history[1:]),
        ][number]

    async def run():
        async with shop.serving(store=tmp_path_factory.mktemp("store") / "db") as post:
            await play(post)

    asyncio.run(run())


async def test_many_conversations_at_once_stay_apart_on_two_servers(shop, store_url):
    async with AsyncExitStack() as stack:
        options = {"store": store_url, "reveal": ["context.cart", "skills"]}
        servers = [await stack.enter_async_context(shop.serving(**options)) for _ in range(2)]

        async def converse(number):
            fields, opening = ({"user": f"u{number}"}, "start") if number % 2 else ({}, f"start {number}")
            first = (await servers[number % 2](opening, **fields)).json()["studio"]
            second = (await servers[number // 2 % 2](opening, WELL, "show", **fields)).json()["studio"]
            assert second == first | {"skills": ["show"]}
            return second["context"]["cart"]

        crowd = 30 if store_url.startswith("postgres") else 200
        assert len(set(await asyncio.gather(*map(converse, range(crowd))))) == crowd


async def test_a_common_opening_continues_when_it_hides_nothing_different(shop, store_url):
    async with shop.serving(store=store_url) as post:
        for word in ("start", "show"):
            assert id_of(await post("hello")) == id_of(await post("hello", WELL, word))
        twins = {id_of(await post("hello")), id_of(await post("hello"))}
        assert id_of(await post("hello", WELL, "show")) not in twins


async def test_a_conversation_outlasts_failed_turns_whether_or_not_the_client_keeps_them(shop):
    async with shop.serving() as post:
        first = id_of(await post("start"))
        failed = await post("start", WELL, "fail")
        assert (failed.status_code, failed.headers["x-studio-conversation"]) == (502, first)
        await post("start", WELL, "fail")
        assert id_of(await post("start", WELL, "fail", "show")) == first
        assert "Cart: cart-1" in shop.requests[-1].messages[0].content


async def test_an_id_continues_only_for_its_agent_and_sender(shop):
    async with shop.serving() as post:
        named = {"studio": {"conversation": (first := id_of(await post("start", user="ann")))}}
        assert id_of(await post("show", user="ann", **named)) == first and shop.seen() == {"cart-1"}
        for fields in (
            {"user": "eve", **named},
            {"user": "ann", "model": "outlet", **named},
            {"user": "ann", "studio": {"conversation": first[:-1]}},
        ):
            assert id_of(await post("show", **fields)) not in (first, first[:-1]) and not shop.seen()
        # That turn's client sent only its last message, which anyone might.
        assert id_of(await post("show", WELL, "show", user="ann")) != first and not shop.seen()


async def test_a_background_request_leaves_the_conversation_as_it_was(shop):
    async with shop.serving() as post:
        first = id_of(await post("start"))
        titled = await post("start", WELL, "Write a short title for this conversation.")
        assert "studio" not in titled.json() and not shop.seen()
        assert id_of(await post("start", WELL, "show")) == first


async def test_a_stream_tells_the_id_and_what_is_revealed(shop):
    async with shop.serving(reveal=["context.cart"]) as post:
        response = await post("start", stream=True)
    last = json.loads(response.text.split("data: ")[-2])
    id = response.headers["x-studio-conversation"]
    assert last["studio"] == {"conversation": id, "context": {"cart": "cart-1"}}


async def test_no_turn_runs_while_the_database_is_down_and_all_go_on_after(shop, postgres, caplog):
    async with shop.serving(store=postgres.new_database()) as post:
        first = id_of(await post("start"))
        shop.requests.clear()
        postgres.stop()
        try:
            response = await post("start", WELL, "show")
        finally:
            postgres.start()
        assert (response.status_code, response.json()["error"]["code"]) == (503, "store_unavailable")
        assert not shop.requests and "cannot be used" in caplog.text
        assert id_of(await post("start", WELL, "show")) == first and shop.seen() == {"cart-1"}


async def test_a_turn_that_cannot_be_stored_is_an_error(shop, tmp_path):
    async with shop.serving(store=tmp_path / "db") as post:
        with Store(tmp_path / "db").database.transaction() as connection:
            connection.exec_driver_sql("DROP TABLE studio_turns")
        assert [(await post(message)).status_code for message in ("hello", "start")] == [503, 503]
    assert next(shop.carts) == 1


async def test_conversations_expire(shop, tmp_path):
    async with shop.serving() as post:
        await post("start")
    store = Store(tmp_path / "sessions/store.db")
    assert len(list(store.turns())) == 1
    async with shop.serving(keep=1e-9):
        await eventually(lambda: not list(store.turns()))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--keep", "soon"], "90m, 12h or 30d"),
        (["--reveal", "context.kart"], "did you mean 'context.cart'"),
        (["--store", "redis://cache"], "not supported"),
    ],
)
def test_the_command_does_not_start_with_a_wrong_store_option(shop, tmp_path, arguments, problem):
    result = studio(tmp_path, "serve", "--port", 0, *arguments)
    assert (result.exit_code, problem in result.stderr) == (2, True), result.stderr
