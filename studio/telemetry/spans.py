"""Turns one turn's events into spans, named by OpenTelemetry's GenAI conventions."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from studio import events as ev
from studio.messages import Message
from studio.text import json_object

SentMessages = Callable[[ev.AttemptFinished], Sequence[Message]]


class TurnSpans:
    """The turn's span holds the route's and the steps'. Those hold their attempts and tool calls."""

    def __init__(self, tracer: Tracer, conversation: str, capture_content: bool, sent: SentMessages) -> None:
        self.tracer, self.conversation, self.capture_content = tracer, conversation, capture_content
        self._sent = sent
        self._turn: Span | None = None
        self._is_routed = False
        self._steps: dict[str, Span] = {}
        """The open span of each step. The route's is under the router's step, whose attempts it holds."""
        self._work: dict[str, Span] = {}
        """Each step's open attempt or tool call. A step has one at a time."""

    def take(self, event: ev.Event) -> None:
        match event:
            case ev.TurnStarted():
                self._start_turn(event)
            case ev.ContextResolved() if not self._is_routed:
                self._steps[ev.ROUTER_STEP] = self._start("route", self._turn, {})
            case ev.Routed(route=route):
                self._is_routed = True
                routed = {"studio.route.skills": route.skills, "studio.route.tier": route.tier}
                self._end(self._steps.pop(ev.ROUTER_STEP, None), "ok", routed)
                self._set(self._turn, routed)
            case ev.StepStarted(step=step, plan=plan):
                about = {"studio.step": step, "studio.skills": plan.skills, "studio.tools": plan.tools}
                self._steps[step] = self._start(f"step {step}", self._turn, about)
            case ev.StepReplanned(step=step, plan=plan):
                self._set(self._steps.get(step), {"studio.skills": plan.skills, "studio.tools": plan.tools})
            case ev.AttemptStarted():
                self._start_attempt(event)
            case ev.AttemptFinished():
                self._end_attempt(event)
            case ev.ToolRequested():
                self._start_tool(event)
            case ev.RulesChecked():
                broken = [check.expression for check in event.rules if not check.held]
                self._set(self._work.get(event.step), {"studio.rules.broken": broken or None})
            case ev.GuardChecked():
                self._guard(event)
            case ev.ToolFinished():
                self._end_tool(event)
            case ev.StepFinished():
                self._end(self._steps.pop(event.step, None), event.status, {}, event.error)
            case ev.TurnFinished():
                for span in (*self._work.values(), *self._steps.values()):
                    self._end(span, "cancelled", {})
                reply = Message(role="assistant", content=event.reply)
                outcome = {"studio.cost": event.cost, **self._output(reply, "stop")}
                self._end(self._turn, event.status, outcome, event.error)

    def _start_turn(self, event: ev.TurnStarted) -> None:
        about = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": event.agent,
            "gen_ai.agent.version": event.version,
            "studio.turn": event.turn,
        }
        if event.options.staff:
            about["studio.staff"] = event.options.staff.kind
        else:
            about |= self._input([Message(role="user", content=event.message)])
        self._turn = self._start(f"invoke_agent {event.agent}", None, about)

    def _start_attempt(self, event: ev.AttemptStarted) -> None:
        provider, _, model = event.model.partition("/")
        about = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model or provider,
            "gen_ai.request.temperature": event.temperature,
            "gen_ai.request.max_tokens": event.max_tokens,
        }
        parent = self._steps.get(event.step, self._turn)
        self._work[event.step] = self._start(f"chat {model or provider}", parent, about, SpanKind.CLIENT)

    def _end_attempt(self, event: ev.AttemptFinished) -> None:
        about: dict[str, Any] = {"studio.cost": event.cost}
        if self.capture_content and event.step in self._work:
            about |= self._input(self._sent(event))
        if event.usage:
            about["gen_ai.usage.cache_read.input_tokens"] = event.usage.cache_read_tokens
            about["gen_ai.usage.cache_write.input_tokens"] = event.usage.cache_write_tokens
            # Its name before the GenAI conventions' own first release, which the SDK still has.
            about["gen_ai.usage.cache_creation.input_tokens"] = event.usage.cache_write_tokens
            about["gen_ai.usage.input_tokens"] = event.usage.input_tokens
            about["gen_ai.usage.output_tokens"] = event.usage.output_tokens
        if event.message:
            reason = "length" if event.truncated else "stop"
            if event.message.tool_calls:
                reason = "tool_call"
            about["gen_ai.response.finish_reasons"] = (reason,)
            about |= self._output(event.message, reason)
        status = "rate_limited" if event.rate_limited else event.status
        self._end(self._work.pop(event.step, None), status, about, event.reason)

    def _start_tool(self, event: ev.ToolRequested) -> None:
        about = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": event.call.name,
            "gen_ai.tool.call.id": event.call.id,
            "gen_ai.tool.type": "function",
            **self._private({"gen_ai.tool.call.arguments": event.call.arguments}),
        }
        parent = self._steps.get(event.step, self._turn)
        self._work[event.step] = self._start(f"execute_tool {event.call.name}", parent, about)

    def _end_tool(self, event: ev.ToolFinished) -> None:
        """A call that waits for a person has not failed."""
        about = {
            "studio.tool.status": event.status,
            **self._private({"gen_ai.tool.call.result": event.result}),
        }
        self._end(
            self._work.pop(event.step, None), "ok" if event.status == "waiting" else event.status, about
        )

    def _guard(self, event: ev.GuardChecked) -> None:
        if self._turn is None:
            return
        about: dict[str, Any] = {
            "studio.guard": event.guard,
            "studio.guard.on": event.on,
            "studio.guard.hit": event.hit,
            **self._private({"studio.guard.reason": event.reason}),
        }
        self._turn.add_event("studio.guard", about)
        if event.hit:
            self._set(self._turn, {"studio.guard": event.guard})

    def _start(
        self, name: str, parent: Span | None, attributes: dict[str, Any], kind: SpanKind = SpanKind.INTERNAL
    ) -> Span:
        """With no parent, it joins whatever span is current in the host program."""
        given = {key: value for key, value in attributes.items() if value is not None}
        given["gen_ai.conversation.id"] = self.conversation
        context = set_span_in_context(parent) if parent else None
        return self.tracer.start_span(name, context, kind, given)

    def _end(
        self, span: Span | None, status: str, attributes: dict[str, Any], error: str | None = None
    ) -> None:
        if span is None:
            return
        self._set(span, attributes)
        if status != "ok":
            span.set_attribute("error.type", status)
            # It may quote a message.
            span.set_status(StatusCode.ERROR, error if self.capture_content else None)
        span.end()

    @staticmethod
    def _set(span: Span | None, attributes: dict[str, Any]) -> None:
        if span:
            span.set_attributes({key: value for key, value in attributes.items() if value is not None})

    def _private(self, attributes: dict[str, str]) -> dict[str, str]:
        """All text of users, models and tools passes through here."""
        return attributes if self.capture_content else {}

    def _input(self, messages: Sequence[Message]) -> dict[str, str]:
        system = [part for message in messages if message.role == "system" for part in _parts(message)]
        history = [
            {"role": message.role, "parts": _parts(message)}
            for message in messages
            if message.role != "system"
        ]
        instructions = {"gen_ai.system_instructions": json.dumps(system)} if system else {}
        return self._private({"gen_ai.input.messages": json.dumps(history), **instructions})

    def _output(self, answer: Message, reason: str) -> dict[str, str]:
        message = {"role": "assistant", "parts": _parts(answer), "finish_reason": reason}
        return self._private({"gen_ai.output.messages": json.dumps([message])})


def _parts(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.content}]
    parts: list[dict[str, Any]] = [{"type": "text", "content": message.content}] if message.content else []
    for call in message.tool_calls:
        parsed = json_object(call.arguments)
        arguments = call.arguments if parsed is None else parsed
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    return parts


_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
"""The providers that the conventions spell otherwise."""
