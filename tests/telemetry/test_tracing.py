"""Spans, as a receiver decodes them from OTLP over HTTP."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from studio import Workspace, telemetry
from studio.serve.app import create_app
from tests.support.chat import ask
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.loopback import Call, Error, Reply
from tests.support.peers import serving

CONFIG = """
agents.desk = { llm = "lab/down, lab/main", tools = ["look_up"] }
tools.look_up = { returns = "PRIVATE result" }
context.rules = { documents = "rules" }
"""
SCRIPT = Error(400, "PRIVATE error"), Reply(calls=[Call("look_up", '{"q": "PRIVATE"}')]), "PRIVATE reply"


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Export)
        self.bodies = []

    @property
    def spans(self):
        batches = [
            batch
            for body in self.bodies
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans
        ]
        spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
        return sorted(spans, key=lambda span: span.start_time_unix_nano)


class Export(BaseHTTPRequestHandler):
    def do_POST(self):
        assert (self.path, self.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()


def attributes(span):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in span.attributes}


@pytest.fixture
def receiver(tmp_path, loopback, monkeypatch):
    skill = 'triggers = "leak"\nprompt = "PRIVATE prompt"\ntools = "look_up"'
    write_files(tmp_path, {"studio.toml": CONFIG + loopback.provider(), "repair.toml": skill})
    write_files(tmp_path, {"rules/leaks.md": "PRIVATE rule"})
    loopback.answer(*SCRIPT)
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        if tracing := Workspace(tmp_path).tracing:
            tracing.provider.shutdown()
        telemetry._shared_tracing.cache_clear()
        server.shutdown()


async def test_a_turn_is_a_tree_of_spans_that_hold_no_text(receiver, tmp_path):
    async with Workspace(tmp_path) as workspace:
        finished = await workspace.turn("a PRIVATE leak").wait()

    names = {span.span_id: span.name for span in receiver.spans}
    assert [(span.name, names.get(span.parent_span_id)) for span in receiver.spans] == [
        ("invoke_agent desk", None),
        ("route", "invoke_agent desk"),
        ("step repair", "invoke_agent desk"),
        ("chat down", "step repair"),
        ("chat main", "step repair"),
        ("execute_tool look_up", "step repair"),
        ("chat main", "step repair"),
    ]
    turn, route, _, failed, _, tool, answered = map(attributes, receiver.spans)
    assert (turn["gen_ai.operation.name"], turn["gen_ai.conversation.id"]) == (
        "invoke_agent",
        finished.session,
    )
    assert [value.string_value for value in route["studio.route.skills"].values] == ["repair"]
    assert (failed["error.type"], tool["gen_ai.tool.name"]) == ("failed", "look_up")
    assert answered["gen_ai.provider.name"] == "lab" and answered["gen_ai.usage.output_tokens"] > 0
    assert b"PRIVATE" not in b"".join(receiver.bodies)


def test_the_command_line_sends_text_when_asked(receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    assert studio(tmp_path, "run", "a PRIVATE leak").exit_code == 0
    turn, *_, tool, _ = map(attributes, receiver.spans)
    assert json.loads(turn["gen_ai.input.messages"])[0]["parts"] == [
        {"type": "text", "content": "a PRIVATE leak"}
    ]
    assert (
        "PRIVATE reply" in turn["gen_ai.output.messages"]
        and tool["gen_ai.tool.call.result"] == "PRIVATE result"
    )


async def test_a_served_turn_joins_its_callers_trace(receiver, tmp_path):
    draft, trace = Workspace(tmp_path), "ab" * 16
    draft.releases.publish(draft.library())
    async with (
        serving(create_app(Workspace(tmp_path, published=True))) as address,
        openai.AsyncOpenAI(base_url=f"{address}/v1", api_key="any") as client,
    ):
        await ask(client, "a leak", extra_headers={"traceparent": f"00-{trace}-{'cd' * 8}-01"})
    assert [span.trace_id.hex() for span in receiver.spans] == [trace] * 7


@pytest.mark.parametrize(
    ("name", "value"), [("EXPORTER_OTLP_ENDPOINT", ""), ("SDK_DISABLED", "true"), ("TRACES_EXPORTER", "none")]
)
def test_nothing_is_traced_unless_the_variables_ask(receiver, tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(f"OTEL_{name}", value)
    assert Workspace(tmp_path).tracing is None
