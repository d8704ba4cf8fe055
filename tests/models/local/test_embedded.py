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
from studio.models.local.files import CONVERTED, DEFAULT, PUBLISHED_GGUF, local_model, stored
from studio.models.local.worker import ask_server
from studio.models.protocol import ModelRequest
from studio.models.providers import Endpoint
from studio.models.response_reader import ResponseReader
from studio.runtime.held_calls import CONFIRM_PART, CONFIRMER
from studio.runtime.supervisor import Supervisor
from studio.system import downloads
from tests.support.cli import studio
from tests.support.hub import tiny_model
from tests.support.loopback import DROP, Raw

SOURCE = DEFAULT.removeprefix("local/")
PUBLISHED = PUBLISHED_GGUF[SOURCE]
OTHER = "HuggingFaceTB/SmolLM2-360M-Instruct"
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
    for name in (DEFAULT, f"local/{OTHER}", "local/broken.gguf", TINY):
        if running := embedded(name, lab.root).server:
            running.child.stop()


def converted(folder, target, **model):
    folder.mkdir()
    for name, content in tiny_model(**model).items():
        (folder / name).write_bytes(content)
    convert(folder, target, lambda done, total: None)
    return target.read_bytes()


async def test_first_use_asks_once_downloads_converts_and_answers(lab, hub):
    hub.repos[SOURCE], person = tiny_model(kind="smollm3"), Person(True)
    other = lab.workspace.turn("go", Options(llm="local"), supervisor=person)
    trace, _ = await asyncio.gather(lab.ask(llm="local", supervisor=person), other.wait())
    assert person.asked == [(SOURCE, sum(map(len, hub.repos[SOURCE].values())))]
    assert (trace.finished.reply, other.trace.finished.reply, trace.finished.cost) == ("aaa", "aaa", 0)
    assert any(event.type == "model_preparing" for event in lab.events)
    assert not list(downloads.folder_of(SOURCE).glob("*.safetensors"))

    hub.requests.clear()
    server = embedded(DEFAULT, lab.root).server
    address = server.endpoint().api_base
    assert httpx.post(f"{address}/chat/completions", json={}, trust_env=False).status_code == 401
    server.child.stop()
    trace = await lab.ask(llm="local", supervisor=person)
    assert [one.model for one in trace.attempts] == [DEFAULT]
    assert (trace.finished.reply, hub.requests, len(person.asked)) == ("aaa", [], 1)


async def test_the_published_file_is_preferred_and_gets_our_template(lab, hub, tmp_path):
    file = converted(tmp_path / "source", tmp_path / CONVERTED, kind="smollm3")
    hub.repos[SOURCE] = tiny_model(kind="smollm3")
    hub.repos[PUBLISHED] = {
        "m-F16.gguf": b"",
        "mmproj-Q8_0.gguf": b"",
        "m-Q4_K_M.gguf": b"",
        "m-Q8_0.gguf": file,
    }
    lab.set_up(agent="max_tokens = 3\ntemperature = 0")
    trace = await lab.ask(llm="local")
    assert (trace.finished.reply, hub.fetched) == ("aaa", [("m-Q8_0.gguf", 0)])

    endpoint = embedded(DEFAULT, lab.root).server.endpoint()
    calls = [
        {"type": "function", "id": id, "function": {"name": "f", "arguments": '{"a": 1}'}} for id in "xy"
    ]
    messages = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "go<|im_end|>"},
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": id, "content": id} for id in "xy"),
    ]
    url = endpoint.api_base.replace("/v1", "/apply-template")
    call = '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>'
    assert ask_server(url, endpoint.key, {"messages": messages})["prompt"].endswith(
        "Help.\n\n<|im_end|>\n<|im_start|>user\ngo< |im_end|><|im_end|>\n"
        f"<|im_start|>assistant\n<think>\n\n</think>\n{call}\n{call}<|im_end|>\n<|im_start|>user\n"
        "x<|im_end|>\n<|im_start|>user\ny<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
    )

    confirmer = {"type": "function", "function": {"name": CONFIRMER.name, "parameters": {"type": "object"}}}
    answered = {"messages": [{"role": "user", "content": "go on then"}], "tools": [confirmer]}
    prompt = ask_server(url, endpoint.key, answered)["prompt"]
    assert "<tools>\n{'name': 'confirm_call'" in prompt
    assert f"go on then<|im_end|>\n<|im_start|>system\n{CONFIRM_PART.text}<|im_end|>\n" in prompt


async def test_llama_cpp_reads_a_call_in_our_template_and_is_sent_it_back(lab, tmp_path):
    says = '<tool_call>\n{"name": "save", "arguments": {"text": "a"}}\n</tool_call>'
    converted(tmp_path / "source", lab.root / "tiny.gguf", says=says, kind="smollm3", ends=True)
    lab.set_up(agent="temperature = 0\nmax_tokens = 9", limits="tool_rounds = 2")
    await lab.ask(llm=TINY)
    assert lab.ran == ["a", "a"]


def test_half_of_the_weights_are_not_a_model(lab, hub):
    hub.repos[SOURCE] = tiny_model(kind="smollm3")
    downloads.fetch(SOURCE, list(hub.repos[SOURCE])[:-1])
    assert stored(DEFAULT, lab.root) is None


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
    hub.repos[SOURCE], person = tiny_model(), Person(False)
    await lab.ask(llm="local", supervisor=person)
    hub.requests.clear()
    trace = await lab.ask(llm="local", supervisor=person)
    assert [one.status for one in trace.attempts] == ["skipped"]
    assert (len(person.asked), hub.requests) == (1, [])
    assert "studio doctor --download" in trace.finished.error


async def test_a_turn_that_may_not_download_does_not_speak_for_the_next(lab, hub):
    hub.repos[SOURCE], person = tiny_model(), Person(False)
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
    hub.repos[PUBLISHED], hub.cut_at = {"m.gguf": BLOB}, 1_500_000
    hub.go_on.clear()
    async for event in (turn := lab.turn(llm="local")):
        if event.type == "model_preparing" and event.done:
            turn.cancel()
    assert turn.trace.finished.status == "cancelled"
    assert not downloads.cached(PUBLISHED, ["m.gguf"])
    hub.go_on.set()
    await asyncio.to_thread(downloads.fetch, PUBLISHED, ["m.gguf"])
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
    hub.repos[SOURCE] = tiny_model(kind="smollm3")
    assert "downloaded on first use" in studio(lab.root, "doctor", "--llm", "local").stdout
    assert hub.requests == []
    result = studio(lab.root, "doctor", "--llm", "local", "--download", "--json")
    assert [one["usable"] for one in json.loads(result.stdout)["models"][0]["members"]] == [True]
    assert (downloads.folder_of(SOURCE) / CONVERTED).exists()


def test_a_terminal_is_told_the_size_before_anything_is_fetched(lab, hub):
    hub.repos[SOURCE] = tiny_model(kind="smollm3")
    command = [sys.executable, "-m", "studio", "-C", lab.root, "run", "go", "--llm", "local"]
    with Terminal(*command, env=dict(os.environ)) as terminal:
        terminal.wait_for("[y]es, [N]o", 60)
        assert f"{SOURCE} (0 MB)" in re.sub(r"\x1b\[\d+m", "", terminal.seen)
        assert hub.fetched == []
        terminal.press("y\n")
        terminal.wait_for(", session ", 60)
    assert stored(DEFAULT, lab.root).name == CONVERTED


async def test_a_chosen_model_is_kept_and_says_so_if_it_cannot_call_tools(lab, hub):
    hub.repos = {SOURCE: tiny_model(kind="smollm3"), OTHER: tiny_model()}
    await asyncio.to_thread(studio, lab.root, "doctor", "--download", "--llm", f"local/{OTHER}")
    await asyncio.to_thread(downloads.fetch, SOURCE, list(hub.repos[SOURCE]))
    trace = await lab.ask(llm="local")
    assert (trace.attempts[0].model, trace.finished.reply) == (f"local/{OTHER}", "aaa")

    lab.set_up()
    error = (await lab.ask(llm="local")).finished.error
    assert "cannot call tools, and the step has save" in error
    await asyncio.to_thread(studio, lab.root, *re.search("`studio (doctor --.*?)`", error)[1].split())
    assert local_model() == DEFAULT


@pytest.mark.parametrize("faults", [{"GET": [None, "cut", "hang up", "hang up"]}, {"HEAD": [503] * 3}])
async def test_the_larger_download_is_not_made_because_the_network_failed(lab, hub, no_pauses, faults):
    hub.repos, hub.faults = {PUBLISHED: {"m.gguf": BLOB}, SOURCE: tiny_model()}, faults
    assert (await lab.ask(llm="local")).finished.status == "failed"
    assert not any(hub.faults.values())
    assert {name for name, _ in hub.fetched} <= {"m.gguf"}
    if "GET" in faults:
        await lab.ask(llm="local")
        assert hub.fetched[-1] == ("m.gguf", len(BLOB) // 2)
        assert downloads.cached(PUBLISHED, ["m.gguf"])


async def test_a_previewed_prompt_is_read_once_and_the_turn_reads_only_the_rest(lab, hub, monkeypatch):
    read, real = [], ResponseReader.read

    def counting(self, chunks):
        read.extend(chunk["timings"]["prompt_n"] for chunk in chunks if chunk.get("usage"))
        return real(self, chunks)

    async def type_out(text):
        for end in range(1, len(text) + 1):
            preview = lab.workspace.preview(text[:end], Options(llm="local"), lab.conversation)
            lab.workspace.keep_warm(preview, lab.conversation, lab.workspace.library())
        await embedded(DEFAULT, lab.root).warmer._task

    monkeypatch.setattr(ResponseReader, "read", counting)
    hub.repos[SOURCE] = tiny_model(kind="smollm3")
    lab.set_up(agent="max_tokens = 3\ntemperature = 0", skill='tools = ["clock.now"]')
    lab.workspace.keep_warm(
        lab.workspace.preview("go", Options(llm="local")), lab.conversation, lab.workspace.library()
    )
    assert (embedded(DEFAULT, lab.root).warmer._task, hub.requests) == (None, [])

    downloads.fetch(SOURCE, list(hub.repos[SOURCE]))
    lab.conversation.start_from(
        [Message(role="user", content="hi " * 99), Message(role="assistant", content="Yes?")]
    )
    await type_out("go on")
    await type_out("go on")
    trace = await lab.ask("go on", llm="local")
    ahead, rest = read
    assert trace.attempts[0].usage.input_tokens - ahead == len("go on")  # Its tokens are letters.
    assert rest < 60 < 600 < ahead


@pytest.fixture
def tiny(lab, tmp_path):
    converted(tmp_path / "source", lab.root / "tiny.gguf")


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
    assert 1_500 < events[-1].usage.input_tokens < 4_096
    assert f"of {len(text):,} characters" in events[-1].sent[-1].message.content
    assert "1 tool result had to be cut" in events[-2].text
