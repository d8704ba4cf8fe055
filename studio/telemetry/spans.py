"""Turns one turn's events into spans, named by OpenTelemetry's GenAI conventions."""

import json
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from studio import events as ev


class TurnSpans:
    """The turn's span holds the route's and the steps'. Those hold their attempts and tool calls."""

    def __init__(self, tracer: Tracer, conversation: str, capture_content: bool) -> None:
        self.tracer, self.conversation, self.capture_content = tracer, conversation, capture_content
        self._turn: Span | None = None
        self._is_routed = False
        self._steps: dict[str, Span] = {}
        """The open span of each step. The route's is under the router's step, whose attempts it holds."""
        self._work: dict[str, Span] = {}
        """Each step's open attempt or tool call. A step has one at a time."""
        self._asked: dict[str, dict[str, str]] = {}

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
                self._asked[step] = self._content(plan.prompt, event.input)
            case ev.StepReplanned(step=step, plan=plan):
                self._set(self._steps.get(step), {"studio.skills": plan.skills, "studio.tools": plan.tools})
            case ev.AttemptStarted():
                self._start_attempt(event)
            case ev.AttemptFinished():
                self._end_attempt(event)
            case ev.ToolRequested():
                self._start_tool(event)
            case ev.ToolFinished():
                result = self._private({"gen_ai.tool.call.result": event.result})
                self._end(self._work.pop(event.step, None), event.status, result)
            case ev.StepFinished():
                self._end(self._steps.pop(event.step, None), event.status, {}, event.error)
            case ev.TurnFinished():
                for span in (*self._work.values(), *self._steps.values()):
                    self._end(span, "cancelled", {})
                outcome = {"studio.cost": event.cost, **self._output(event.reply, "stop")}
                self._end(self._turn, event.status, outcome, event.error)

    def _start_turn(self, event: ev.TurnStarted) -> None:
        about = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": event.agent,
            "gen_ai.agent.version": event.version,
            "studio.turn": event.turn,
            **self._content("", event.message),
        }
        self._turn = self._start(f"invoke_agent {event.agent}", None, about)

    def _start_attempt(self, event: ev.AttemptStarted) -> None:
        provider, _, model = event.model.partition("/")
        about = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model or provider,
            "gen_ai.request.temperature": event.temperature,
            "gen_ai.request.max_tokens": event.max_tokens,
            **self._asked.get(event.step, {}),
        }
        parent = self._steps.get(event.step, self._turn)
        self._work[event.step] = self._start(f"chat {model or provider}", parent, about, SpanKind.CLIENT)

    def _end_attempt(self, event: ev.AttemptFinished) -> None:
        about: dict[str, Any] = {"studio.cost": event.cost}
        if event.usage:
            about["gen_ai.usage.input_tokens"] = event.usage.input_tokens
            about["gen_ai.usage.output_tokens"] = event.usage.output_tokens
        if event.message:
            reason = "tool_call" if event.message.tool_calls else "length" if event.truncated else "stop"
            about["gen_ai.response.finish_reasons"] = (reason,)
            about |= self._output(event.message.content, reason)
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

    def _content(self, system: str, message: str) -> dict[str, str]:
        instructions = {"gen_ai.system_instructions": json.dumps(_parts(system))} if system else {}
        messages = json.dumps([{"role": "user", "parts": _parts(message)}])
        return self._private({"gen_ai.input.messages": messages, **instructions})

    def _output(self, text: str, reason: str) -> dict[str, str]:
        message = {"role": "assistant", "parts": _parts(text), "finish_reason": reason}
        return self._private({"gen_ai.output.messages": json.dumps([message])})


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}] if text else []


_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
"""The providers that the conventions spell otherwise."""
