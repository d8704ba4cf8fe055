"""Downloading, converting and serving, with a tiny model from a stand-in Hub."""

import asyncio
import json
import os
import re
import sys
from dataclasses import replace

import httpx
import pytest

from benchmarks.terminal import Terminal
from studio.errors import ModelError
from studio.events import Options
from studio.messages import Message, ToolCall
from studio.models.completion import CompletionCall
from studio.models.local.convert import convert
from studio.models.local.embedded import embedded
from studio.models.local.files import CONVERTED, LOCAL
from studio.models.local.server import LlamaServer
from studio.models.protocol import ModelRequest
from studio.models.providers import Endpoint
from studio.runtime.supervisor import Supervisor
from studio.system import downloads
from tests.support.cli import studio
from tests.support.hub import tiny_model
from tests.support.loopback import DROP, Raw

FIRST, SECOND, THIRD = (name.removeprefix("local/") for name in LOCAL)
TINY = "local/tiny.gguf"
BLOB = os.urandom(3_000_000)


class Person(Supervisor):
    def __init__(self, answer):
        super().__init__()
        self.answer, self.asked = answer, []

    async def allow_download(self, model, size):
        self.asked.append((model, size))
        return self.answer


@pytest.fixture
def lab(lab, hub):
    lab.set_up(agent="max_tokens = 3\ntemperature = 0", skill="")
    yield lab
    for name in (*LOCAL, "local/broken.gguf", TINY):
        if running := embedded(name, lab.root).server:
            running.child.stop()


async def test_first_use_asks_once_downloads_converts_and_answers(lab, hub):
    hub.repos[SECOND], person = tiny_model(), Person(True)
    other = lab.workspace.turn("go", Options(llm="local"), supervisor=person)
    trace, _ = await asyncio.gather(lab.ask(llm="local", supervisor=person), other.wait())
    assert person.asked == [(SECOND, sum(map(len, hub.repos[SECOND].values())))]
    assert "the Hub refused (403)" in trace.attempts[0].reason
    assert (trace.finished.reply, other.trace.finished.reply, trace.finished.cost) == ("aaa", "aaa", 0)
    assert any(event.type == "model_preparing" for event in lab.events)
    assert not (downloads.folder_of(SECOND) / "model.safetensors").exists()

    hub.requests.clear()
    server = embedded(f"local/{SECOND}", lab.root).server
    address = server.endpoint().api_base
    assert httpx.post(f"{address}/chat/completions", json={}, trust_env=False).status_code == 401
    assert not server.calls_tools
    server.child.stop()
    trace = await lab.ask(llm="local", supervisor=person)
    assert [one.model for one in trace.attempts] == [f"local/{SECOND}"]
    assert (trace.finished.reply, hub.requests, len(person.asked)) == ("aaa", [], 1)


async def test_a_gguf_repository_gives_one_file_and_a_template_with_tools_is_used(lab, hub, tmp_path):
    template = (
        "{% for t in tools or [] %}{{ t | tojson }}{% endfor %}{% for m in messages %}{{ m.content }}"
        "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}{% endfor %}"
    )
    for name, content in tiny_model(template).items():
        (tmp_path / name).write_bytes(content)
    convert(tmp_path, tmp_path / CONVERTED, lambda done, total: None)
    hub.repos[FIRST] = {
        "m-F16.gguf": b"",
        "mmproj-Q4_K_M.gguf": b"",
        "m-Q8_0.gguf": (tmp_path / CONVERTED).read_bytes(),
    }
    lab.set_up(agent="max_tokens = 3\ntemperature = 0")
    trace = await lab.ask(llm="local")
    assert (trace.finished.reply, hub.fetched) == ("aaa", [("m-Q8_0.gguf", 0)])
    assert embedded(f"local/{FIRST}", lab.root).server.calls_tools


@pytest.mark.parametrize(
    "says", ['<tool_call>\n{"name": "save", "arguments": {"text": }', "<tool_call>{oops"]
)
async def test_a_malformed_call_is_named_as_one_and_not_retried(lab, says):
    template = (
        "{% for t in tools or [] %}{{ t | tojson }}{% endfor %}{% for m in messages %}<|im_start|>{{ m.role }}\n"
        '{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>\n{"name": "{{ c.function.name }}", '
        '"arguments": {{ c.function.arguments | tojson }}}\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}'
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    for name, content in tiny_model(template, says).items():
        (lab.root / name).write_bytes(content)
    convert(lab.root, lab.root / "tiny.gguf", lambda done, total: None)
    lab.set_up(agent="max_tokens = 1\ntemperature = 0", limits="retries = 1")
    [attempt] = (await lab.ask(llm=TINY)).attempts
    assert attempt.reason == "the model wrote a tool call that cannot be read, so nothing ran"


async def test_a_stream_that_llama_cpp_cuts_is_not_blamed_on_a_connection(loopback):
    loopback.answer(Raw([DROP]))
    endpoint = Endpoint("local", "openai", "embedded", loopback.url, is_embedded=True)
    request = ModelRequest(TINY, (Message(role="user", content="go"),))
    with pytest.raises(ModelError, match="a tool call that it cannot read"):
        async for _ in CompletionCall(endpoint, request, 20, str).stream():
            pass


async def test_a_refusal_and_a_failure_are_not_asked_about_again(lab, hub):
    hub.repos, person = dict.fromkeys([SECOND, THIRD], tiny_model()), Person(False)
    await lab.ask(llm="local", supervisor=person)
    hub.requests.clear()
    trace = await lab.ask(llm="local", supervisor=person)
    assert [one.status for one in trace.attempts] == ["skipped"] * 3
    assert (len(person.asked), hub.requests) == (1, [])
    assert "studio doctor --download" in trace.finished.error


async def test_a_turn_that_may_not_download_does_not_speak_for_the_next(lab, hub):
    hub.repos[SECOND], person = tiny_model(), Person(False)
    await lab.ask(llm="local", supervisor=Supervisor(download=False))
    await lab.ask(llm="local", supervisor=person)
    assert (len(person.asked), hub.fetched) == (1, [])


async def test_offline_the_turn_is_routed_and_says_how_to_get_a_model(lab, hub):
    hub.shutdown()
    hub.server_close()
    trace = await lab.ask(llm="cheap")
    assert trace.route.skills == ("help",)
    for advice in ("OPENAI_API_KEY", "connect to the internet once", "dry-run", "studio doctor"):
        assert advice in trace.finished.error


async def test_a_file_that_is_not_a_model_fails_with_the_reason(lab):
    (lab.root / "broken.gguf").write_bytes(b"not a model at all")
    assert "it did not load: " in (await lab.ask(llm="local/broken.gguf")).attempts[0].reason


async def test_a_cancelled_download_leaves_no_model_and_resumes(lab, hub):
    hub.repos[FIRST], hub.cut_at = {"m.gguf": BLOB}, 1_500_000
    hub.go_on.clear()
    async for event in (turn := lab.turn(llm="local")):
        if event.type == "model_preparing" and event.done:
            turn.cancel()
    assert turn.trace.finished.status == "cancelled"
    assert not downloads.cached(FIRST, ["m.gguf"])
    hub.go_on.set()
    await asyncio.to_thread(downloads.fetch, FIRST, ["m.gguf"])
    assert hub.fetched[1][1] > 1_000_000


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(downloads, "_PAUSES", (0, 0))


@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.parametrize(
    "faults", [{"GET": ["cut"]}, {"GET": ["hang up", 503]}, {"HEAD": ["hang up", 429]}, {"GET": ["cut", 500]}]
)
def test_a_broken_download_is_retried(hub, no_pauses, honours_ranges, faults):
    hub.repos["a/b"], hub.honours_ranges = {"m": BLOB}, honours_ranges
    hub.faults = {verb: list(listed) for verb, listed in faults.items()}
    folder = downloads.fetch("a/b", ["m"])
    assert (folder / "m").read_bytes() == BLOB
    assert list(folder.glob("*.part")) == []


def test_retries_last_while_a_download_gets_further_and_a_later_run_resumes(hub, no_pauses):
    hub.repos["a/b"], hub.faults = {"m": BLOB}, {"GET": ["cut"] * 4 + ["hang up"] * 2}
    with pytest.raises(downloads.DownloadError, match="resumes"):
        downloads.fetch("a/b", ["m"])
    seen = []
    folder = downloads.fetch("a/b", ["m"], lambda done, total: seen.append((done, total)))
    assert (folder / "m").read_bytes() == BLOB
    assert (seen[0][0], seen[-1]) == (len(BLOB) * 15 // 16, (len(BLOB), len(BLOB)))


def test_a_damaged_download_is_deleted(hub):
    hub.repos["a/b"], hub.damages = {"m": BLOB}, True
    with pytest.raises(downloads.DownloadError, match="damaged"):
        downloads.fetch("a/b", ["m"])
    assert list(downloads.folder_of("a/b").glob("m*")) == []


def test_a_listed_file_cannot_leave_its_folder(hub):
    with pytest.raises(downloads.DownloadError, match="outside its own folder"):
        downloads.fetch("a/b", ["../../m.gguf"])


def test_doctor_downloads_only_when_told(lab, hub):
    hub.repos[SECOND] = tiny_model()
    assert "downloaded on first use" in studio(lab.root, "doctor", "--llm", "local").stdout
    assert hub.requests == []
    result = studio(lab.root, "doctor", "--llm", "local", "--download", "--json")
    assert [one["usable"] for one in json.loads(result.stdout)["models"][0]["members"]] == [
        True,
        False,
        False,
    ]
    assert (downloads.folder_of(SECOND) / CONVERTED).exists()


async def test_a_terminal_chooses_a_model_by_its_size_and_local_keeps_to_it(lab, hub):
    hub.repos = dict.fromkeys([SECOND, THIRD], tiny_model())
    command = [sys.executable, "-m", "studio", "-C", lab.root, "run", "go", "--llm", "local"]
    with Terminal(*command, env=dict(os.environ)) as terminal:
        terminal.wait_for("[1], [2], [N]o", 60)
        assert f"2  {THIRD}  0 MB" in re.sub(r"\x1b\[\d+m", "", terminal.seen)
        assert hub.fetched == []
        terminal.press("2\n")
        terminal.wait_for(", session ", 60)
    assert not downloads.folder_of(SECOND).exists()
    await asyncio.to_thread(downloads.fetch, SECOND, list(hub.repos[SECOND]))
    assert [one.model for one in (await lab.ask(llm="local")).attempts] == [f"local/{THIRD}"]
    await asyncio.to_thread(studio, lab.root, "doctor", "--download", "--llm", f"local/{SECOND}")
    assert [one.model for one in (await lab.ask(llm="local")).attempts] == [f"local/{SECOND}"]


@pytest.mark.parametrize("faults", [{"GET": [None] * 3 + ["cut"] + ["hang up"] * 2}, {"HEAD": [503] * 3}])
async def test_no_lesser_model_is_fetched_because_the_network_failed(lab, hub, no_pauses, faults):
    hub.repos, hub.faults = {FIRST: {"m.gguf": BLOB}, SECOND: tiny_model()}, faults
    assert (await lab.ask(llm="local")).finished.status == "failed"
    assert not any(hub.faults.values())
    assert {name for name, _ in hub.fetched} <= {"m.gguf"}
    if "GET" in faults:
        await lab.ask(llm="local")
        assert (hub.fetched[-1], bool(downloads.cached(FIRST, ["m.gguf"]))) == (
            ("m.gguf", len(BLOB) // 2),
            True,
        )


@pytest.fixture
def tiny(lab, tmp_path):
    for name, content in tiny_model().items():
        (tmp_path / name).write_bytes(content)
    convert(tmp_path, lab.root / "tiny.gguf", lambda done, total: None)


@pytest.fixture
def scripted(tiny, loopback, monkeypatch):
    """The embedded model's completions go to the loopback server, which keeps each request."""
    real = LlamaServer.endpoint
    monkeypatch.setattr(
        LlamaServer, "endpoint", lambda self: replace(real(self), api_base=f"{loopback.url}/v1")
    )
    return loopback


ONE_CALL = '{"action": "save", "arguments": {"text": "a"}}'
PING = '{"name": "ping", "arguments": {}}'
CALLS = f'<tool_call>[{{"name": "save", "arguments": {{"text": "a"}}}}, {PING}, {PING}]</tool_call>'


@pytest.mark.parametrize(
    ("limit", "choices", "ran"),
    [
        (10**9, [ONE_CALL, '{"action": "chat", "arguments": {}}'], ["a"]),
        (0, [CALLS, "None fits."], ["a", "ping"]),
    ],
)
async def test_the_requests_on_the_wire_are_those_in_the_events(
    lab, scripted, monkeypatch, limit, choices, ran
):
    monkeypatch.setattr("studio.models.local.server._TINY", limit)
    lab.set_up()
    scripted.answer(choices[0], "Saved.", choices[1], "Hello.")
    told = []
    for message, reply in (("save a", "Saved."), ("hi", "Hello.")):
        trace, conversation = await lab.ask(message, llm=TINY), lab.conversation
        assert trace.finished.reply == reply
        for attempt in trace.attempts:
            step = trace.first_step
            told += [
                conversation.first_messages(trace, step, attempt),
                conversation.sent_messages(trace, step, attempt),
            ]
    wire = [request.body["messages"] for request in scripted.requests]
    assert wire == [[{"role": m.role, "content": m.content} for m in sent] for sent in told if sent]
    assert (len(wire), lab.ran) == (4, ran)
    assert ("Saved." in str(wire[-1])) == (limit == 0)


@pytest.mark.parametrize("piece", ["word ", "0123456789", "中文😀", '{"id": 1}, '])
async def test_a_result_that_the_context_cannot_hold_is_cut_and_said(lab, tiny, piece):
    """The real server would refuse it whole."""
    text = piece * (40_000 // len(piece))
    call = ToolCall(id="1", name="clock.now")
    messages = (Message(role="user", content="go"), Message(role="assistant", tool_calls=(call,)))
    result = Message(role="tool", tool_call_id="1", content=text)
    events = []
    client = replace(lab.workspace.model_client(lab.workspace.library()), on_event=events.append)
    answer = await client.complete(ModelRequest(TINY, (*messages, result), temperature=0, max_tokens=3))
    assert answer.content == "aaa"
    assert 1_500 < events[-1].usage.input_tokens < 2_600
    assert f"of {len(text):,} characters" in events[-1].sent[-1].message.content
    assert "1 tool result had to be cut" in events[-2].text
