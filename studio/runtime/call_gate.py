"""What stands between a valid call and its running: the tool's rules, the user's confirmation and staff's approval."""

import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

from studio import events as ev
from studio.conversation import CallOutcome
from studio.conversation_state import HeldCall, PausedChain
from studio.errors import StudioError
from studio.library.tool_table import Tool
from studio.messages import ToolCall, ToolSpec
from studio.runtime.call_rules import CallRules
from studio.runtime.held_calls import MAX_HELD, WAITS, held_id
from studio.runtime.turn_context import TurnContext

_PLAIN = Tool()


class CallRefusedError(StudioError):
    """A tool call was not run, because it is invalid, is not allowed, or has to wait."""

    def __init__(self, status: ev.ToolStatus, reason: str) -> None:
        super().__init__(reason if status == "waiting" else f"Not run: {reason}")
        self.status = status


class AlreadyDecidedError(StudioError):
    """A regenerated turn has made a call that staff have decided, so it gets what came of that."""

    def __init__(self, outcome: CallOutcome) -> None:
        super().__init__(outcome.result)
        self.outcome = outcome


class CallGate:
    """Lets the calls of one step through, or raises CallRefusedError. It reads studio.toml, and never a skill."""

    def __init__(self, ctx: TurnContext, step: str) -> None:
        self._ctx, self._step = ctx, step
        self.values: Mapping[str, ev.ContextValue] = {}
        """The step's context."""
        self.paused_chain: Callable[[], PausedChain] | None = None
        """Gives the step's chain as it stands. None for a call by hand, which no rule or person is asked about."""
        self.held: list[HeldCall] = []
        """The calls of this step that now wait."""

    def declared(self, name: str) -> Tool:
        return self._ctx.library.config.tools.get(name, _PLAIN)

    async def admit(
        self,
        call: ToolCall,
        arguments: dict[str, Any],
        spec: ToolSpec,
        request: ev.ApprovalRequested | None,
        decided: HeldCall | None,
    ) -> None:
        """`request` is what the tool's source wants a person asked. `decided` is the call, if a person agreed to it."""
        if self.paused_chain is None:
            if request:
                await self._was_asked(request, None)
            return
        self.require_rules(call, arguments, spec)
        if decided and decided.waits_for == "staff":
            return
        if self.declared(call.name).approval == "confirm" and decided is None:
            raise self._ask_user(call, self._rules(arguments, spec))
        ask_if = self._rules(arguments, spec).ask_if()
        if ask_if:
            self._ctx.emit(ev.RulesChecked(step=self._step, call=call, ask_if=ask_if))
        if ask_if and (ask_if.held or ask_if.error):
            request = request or ev.ApprovalRequested(step=self._step, call=call)
            request = request.changed(condition=ask_if.expression)
        if request and await self._was_asked(request, decided):
            self.require_rules(call, arguments, spec)  # Much may have changed while a person thought.

    def require_rules(self, call: ToolCall, arguments: dict[str, Any], spec: ToolSpec) -> None:
        if self._ctx.conversation.state.handed_off:
            raise CallRefusedError("refused", "the conversation has been handed to staff, so no tool runs.")
        if not self.declared(call.name).rules:
            return
        checks = self._rules(arguments, spec).checks()
        self._ctx.emit(ev.RulesChecked(step=self._step, call=call, rules=tuple(checks)))
        for check in checks:
            if not check.held:
                raise CallRefusedError("refused", check.otherwise)

    def _rules(self, arguments: dict[str, Any], spec: ToolSpec) -> CallRules:
        ctx = self._ctx
        return CallRules(
            self.declared(spec.name), spec, arguments, self.values, ctx.options.sender, ctx.conversation.calls
        )

    def _ask_user(self, call: ToolCall, rules: CallRules) -> CallRefusedError:
        error = rules.question_error()
        if error:
            self._ctx.emit(ev.Notice(step=self._step, text=f"the question of {call.name} names an {error}"))
            return CallRefusedError("refused", "the user cannot be asked to confirm it.")
        return self._hold(held_id(call, self._ctx.place), call, "user", rules.question())

    async def _was_asked(self, request: ev.ApprovalRequested, confirmed: HeldCall | None) -> bool:
        """False if the tool is approved for the whole session, which covers neither a command nor `ask_if`."""
        ctx, call = self._ctx, request.call
        asks_each_time = bool(request.command or request.condition)
        if call.name in ctx.conversation.approved and not asks_each_time:
            return False
        ctx.emit(request)
        approval = await ctx.approve(request)
        if approval == "wait" and not request.command:
            id = confirmed.id if confirmed else held_id(call, ctx.place)
            outcome = await ctx.conversation.store.decided(id)
            raise AlreadyDecidedError(outcome) if outcome else self._hold(id, call, "staff")
        if approval not in ("once", "session"):
            raise CallRefusedError("refused", f"{call.name} needs approval, which was not given.")
        if approval == "session" and not asks_each_time:
            ctx.conversation.approved.add(call.name)
        return True

    def _hold(
        self, id: str, call: ToolCall, waits_for: Literal["user", "staff"], question: str = ""
    ) -> CallRefusedError:
        """Store the call, unless an equal one waits already."""
        ctx = self._ctx
        state = ctx.conversation.state
        assert self.paused_chain
        for earlier in state.held:
            if earlier.call.identity == call.identity:
                self.held.append(earlier)
                return CallRefusedError("waiting", WAITS[earlier.waits_for])
        if len(state.held) >= MAX_HELD:
            return CallRefusedError("refused", f"{MAX_HELD} calls are waiting already.")
        held = HeldCall(
            id=id,
            call=call.changed(id=f"{waits_for}_{id}"),
            waits_for=waits_for,
            step=self._step,
            chain=self.paused_chain(),
            question=ctx.secrets.redact(question),
            lapses=time.time() + ctx.limits.approval_timeout,
        )
        self.held.append(held)
        ctx.tracker.replace(state.changed(held=(*state.held, held)))
        return CallRefusedError("waiting", WAITS[waits_for])
