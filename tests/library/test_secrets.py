import base64
import json
import random
import uuid
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st

from studio.library.config import Config
from studio.library.secrets import HIDDEN, Secrets
from tests.support.cli import studio


@pytest.fixture
def secrets_of(tmp_path):
    def make(config=None, **variables):
        (tmp_path / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))
        return Secrets(tmp_path, Config.model_validate(config or {}))

    return make


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "updated_on desc"),
        ("PARTITION_KEY", "customerAccountId"),
        ("CACHE_KEY", "session:profile:v2"),
        ("PRIMARY_KEY", "ORDER_NUMBER"),
        ("INDEX_KEY", "address_line_1"),
        ("GROUP_KEY", "größe_und_farbe"),
        ("SSH_KEY", "/home/ada/.ssh/id_rsa"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("TLS_PRIVATE_KEY", "/etc/ssl/k8s-2031.pem"),
        ("NEXT_TOKEN", "first_page"),
        ("OPENAI_API_KEY", "not-needed"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("LOG_LEVEL", "production"),
        ("LOG_LEVEL", "eu-west-2"),
    ],
)
def test_ordinary_words_are_never_altered(secrets_of, name, value):
    secrets = secrets_of({"mcp": {"s": {"env": ["LOG_LEVEL"]}}}, **{name: value})
    assert (secrets.redact(f"use {value}."), secrets.find(value.encode())) == (f"use {value}.", None)


@pytest.mark.parametrize(
    ("name", "value"),
    [("PGPASSWORD", "open-sesame"), ("SMTP_PASS", "Winter2031"), ("CHAT_TOKEN", "tall-green-lamp")],
)
def test_a_password_of_words_is_hidden(secrets_of, name, value):
    assert secrets_of(**{name: value}).redact(f"use {value}.") == f"use {HIDDEN}."


def test_generated_keys_are_hidden_under_any_key_name(secrets_of):
    rng = random.Random(7)
    values = [
        value
        for raw in (rng.randbytes(16) for _ in range(200))
        for value in (
            raw.hex(),
            raw.hex().upper(),
            uuid.UUID(bytes=raw),
            base64.urlsafe_b64encode(raw[:15]).decode(),
        )
    ]
    secrets = secrets_of(**{f"V{number}_KEY": value for number, value in enumerate(values)})
    assert {secrets.redact(str(value)) for value in values} == {HIDDEN}


URLS = [
    "postgresql+psycopg://app:{}@db.internal:5432/shop",
    "redis://:{}@cache",
    "failed: 'https://ada@corp.example:{}@proxy/', ask bob@corp.example",
    "jdbc:mysql://db/shop?user=app&password={}&ssl=true",
]


@pytest.mark.parametrize("url", [*URLS, "Server=db;Uid=app;Pwd={};", "host=db user=app password={} dbname=x"])
@pytest.mark.parametrize("password", ["cat", "p@ss:w0rd", "Zm9v/YmFy+x==", "123456", "a%40b"])
def test_a_password_in_any_url_is_hidden(secrets_of, url, password):
    secrets = secrets_of()
    assert secrets.redact(url.format(password)) == secrets.redact(url.format(HIDDEN)) == url.format(HIDDEN)
    assert json.loads(secrets.redact(json.dumps([url.format(password)]))) == [url.format(HIDDEN)]


@pytest.mark.parametrize(
    "text",
    [
        "https://social.example:8443/@ada and http://[::1]:80/@bob",
        "http://host:8080?mail=ada@example.com",
        "ssh://git@forge.example:22/repo, https://example.com/a:b@c",
        "postgres://user:password@host, mysql://u:${DB_PASS}@h, amqp://u:<secret>@h",
        "connect(user=name, password=value)",
    ],
)
def test_urls_without_a_password_stay(secrets_of, text):
    assert secrets_of().redact(text) == text


@pytest.mark.parametrize("show", [repr, json.dumps, lambda fields: repr(SimpleNamespace(**fields))])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("password", "cat"),
        ("DB_PASSWORD", 'it\'s a \\ "day"'),
        ("pwd", "two words"),
        ("clientSecret", "o'clock"),
        ("api_key", "mk-51f0c2d9e7"),
        ("Authorization", "Bearer 51f0c2d9e7aa"),
    ],
)
def test_a_secret_field_of_a_printed_dict_is_hidden_in_diagnostics_alone(secrets_of, show, name, value):
    secrets, plain = secrets_of(), {"user": "app", "sort_key": "row-51f0c2d9e7", "token": "the"}
    text = show(plain | {name: value})
    assert secrets.redact_diagnostic(text).replace('"', "'") == show(plain | {name: HIDDEN}).replace('"', "'")
    assert secrets.redact(text) == text


def test_a_dict_that_another_value_quotes_is_hidden_too(secrets_of):
    text = repr({"error": "refused {'password': 'cat'}"})
    assert secrets_of().redact_diagnostic(text) == text.replace("cat", HIDDEN)


def test_the_password_of_a_url_in_a_variable_is_hidden_on_its_own(secrets_of):
    secrets = secrets_of(DATABASE_URL="postgres://app:tide%23table9@db/shop")
    assert secrets.redact("tide#table9 is wrong for db") == f"{HIDDEN} is wrong for db"


def test_streaming_hides_the_same_however_the_text_is_cut(secrets_of):
    secrets = secrets_of(MAPS_KEY="mk-51f0c2d9e7")

    @given(st.sampled_from(URLS), st.sets(st.integers(0, 110)))
    def check(url, cuts):
        text, shown, held = f"mmk-51f0c2d9e7: {url.format('p@ss1')} mk-", "", ""
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            piece, held = secrets.redact_so_far(held + text[start:end])
            shown += piece
        assert shown + held == f"m{HIDDEN}: {url.format(HIDDEN)} mk-"

    check()


def test_the_source_of_a_variable(secrets_of, monkeypatch):
    monkeypatch.setenv("BOTH", "shell")
    secrets = secrets_of(BOTH="file", FILE_ONLY="file")
    assert [secrets.source(name) for name in ("BOTH", "FILE_ONLY", "NEITHER")] == ["shell", ".env", None]
    assert secrets.from_env_file() == {"FILE_ONLY": "file"}


@pytest.mark.parametrize("command", [["publish"], ["export", "a", "--format", "skill-md"]])
def test_a_refusal_names_the_variable(workspace_of, monkeypatch, command):
    root = workspace_of({"a.toml": 'prompt = "Order by shipped_at. Use mk-51f0c2d9e7."'}).root
    monkeypatch.setenv("ORDER_KEY", "shipped_at")
    assert studio(root, *command).exit_code == 0
    monkeypatch.setenv("MAPS_KEY", "mk-51f0c2d9e7")
    refused = studio(root, *command)
    assert (refused.exit_code, "MAPS_KEY" in refused.output, "51f0" in refused.output) == (1, True, False)
