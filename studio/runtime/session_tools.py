"""The built-in tools that act on the session or the plan, and on nothing outside them."""

from pathlib import PurePosixPath
from typing import Any

from studio import events as ev
from studio.errors import ToolError
from studio.messages import ToolSpec
from studio.planning.compose import READ_RESOURCE
from studio.planning.plan import Plan
from studio.runtime.turn_context import TurnContext
from studio.text import unknown


def _spec(name: str, description: str, *required: str, optional: tuple[str, ...] = ()) -> ToolSpec:
    properties = {key: {"type": "string"} for key in (*required, *optional)}
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    approval = "ask" if name == "model_set" else "auto"
    return ToolSpec(
        name=name, description=description, parameters=parameters, source="built-in", approval=approval
    )


SESSION_TOOLS = {
    spec.name: spec
    for spec in (
        _spec("memory_save", "Keep a note under a key for the rest of this conversation.", "key", "value"),
        _spec(
            "memory_recall", "Read the note under a key, or every note if no key is given.", optional=("key",)
        ),
        _spec("model_set", "Use another model alias from the next turn on.", "alias"),
        _spec(READ_RESOURCE, "Read one of a skill's files.", "skill", "path"),
    )
}


def run_session_tool(name: str, arguments: dict[str, Any], ctx: TurnContext, plan: Plan) -> Any:
    memory, aliases = ctx.conversation.memory, ctx.library.config.models
    if name == "memory_save":
        ctx.emit(ev.Remembered(key=arguments["key"], value=arguments["value"]))
        return {"saved": arguments["key"]}
    if name == "memory_recall":
        key = arguments.get("key")
        if key and key not in memory:
            raise ToolError(unknown("note", key, memory, f"the keys are: {', '.join(memory) or 'none yet'}"))
        return memory[key] if key else dict(memory)
    if name == "model_set":
        if arguments["alias"] not in aliases:
            raise ToolError(unknown("alias", arguments["alias"], aliases))
        ctx.emit(ev.ModelSet(llm=arguments["alias"]))
        return {"model": arguments["alias"]}
    return _read_resource(arguments["skill"], PurePosixPath(arguments["path"]).as_posix(), ctx, plan)


def _read_resource(skill: str, path: str, ctx: TurnContext, plan: Plan) -> str:
    if skill not in plan.resources:
        raise ToolError(unknown("skill", skill, plan.resources))
    if path not in plan.resources[skill]:
        raise ToolError(unknown("file", path, plan.resources[skill]))
    home = ctx.library.file(ctx.library.skills[skill].path).parent.resolve()
    file = (home / path).resolve()
    if not file.is_relative_to(home) or not file.is_file():
        raise ToolError(f"{path} is not a file inside the skill's folder")
    try:
        with file.open(encoding="utf-8-sig") as stream:
            return stream.read(ctx.limits.tool_result_chars + 1)
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not UTF-8 text") from None
