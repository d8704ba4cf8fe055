"""Checks that `sets`, `obtain`, `until` and `documents` can do what they say."""

from collections.abc import Iterator

from studio.library.config import ContextKey
from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.passages import MAX_PASSAGES
from studio.library.skill import Skill
from studio.library.validation.authority import agents_for


def check_state(library: Contents) -> Iterator[Diagnostic]:
    config = library.config
    for name, tool in config.tools.items():
        for key in (key for key in tool.sets if key not in config.context_keys()):
            remedy = f"declare [context.{key}] in studio.toml"
            yield library.parsed_files[CONFIG].unknown(
                "context key", key, config.context, ("tools", name, "sets"), remedy
            )
    for key, declared in config.context.items():
        yield from _check_documents(library, key, declared)
        yield from _check_obtain(library, key, declared)
    for skill in library.entries:
        if skill.spec.until is not None:
            yield from _check_until(library, skill, skill.spec.until)


def check_requires(library: Contents, skills: list[Skill]) -> Iterator[Diagnostic]:
    config = library.config
    for skill in skills:
        for index, key in enumerate(skill.spec.requires):
            if key in config.context and not config.context[key].obtain and not _can_have_value(library, key):
                message = f"nothing sets '{key}', so this skill runs only if a caller supplies it; {_how_to_set(key)}"
                yield skill.settings_file.warning("never-set", message, ("requires", index), key)


def _how_to_set(key: str) -> str:
    return f'give a tool sets = "{key}", or give [context.{key}] a handler, or a sample if callers supply it'


def _setters(library: Contents, key: str) -> list[str]:
    return [name for name, tool in library.config.tools.items() if key in tool.sets]


def _comes_from_outside(library: Contents, key: str) -> bool:
    declared = library.config.context.get(key, ContextKey())
    given = any(
        source is not None
        for source in (declared.handler, declared.value, declared.sample, declared.documents)
    )
    return given or any(key in sender.context for sender in library.config.senders.values())


def _can_have_value(library: Contents, key: str) -> bool:
    return _comes_from_outside(library, key) or bool(_setters(library, key))


def _callable_by(library: Contents, skill: Skill, users: list[Skill]) -> set[str]:
    """The tools that these skills ask for and that an agent of the skill permits."""
    permitted = {tool for agent in agents_for(library, skill).values() for tool in agent.tools}
    return permitted & {tool for user in users for tool in user.spec.tools}


def _chain_of(library: Contents, skill: Skill) -> list[Skill]:
    chain = [skill]
    for step in chain:
        chain += [follower for follower in library.followers.get(step.name, ()) if follower not in chain]
    return chain


def _check_obtain(library: Contents, key: str, declared: ContextKey) -> Iterator[Diagnostic]:
    if declared.obtain is None:
        return
    file, at, skills = library.parsed_files[CONFIG], ("context", key, "obtain"), library.entries_by_name
    if (skill := skills.get(declared.obtain)) is None:
        yield file.unknown("skill", declared.obtain, skills, at, f"create skills/{declared.obtain}.toml")
        return
    needed = list(skill.spec.requires)
    for other in needed:
        obtainer = skills.get(library.config.context.get(other, ContextKey()).obtain or "")
        needed += [more for more in (obtainer.spec.requires if obtainer else ()) if more not in needed]
    setters = _setters(library, key)
    if key in needed:
        message = (
            f"{skill.name} needs '{key}' before it can run, so it can never get it; remove it from `requires`"
        )
        yield file.problem("never-reached", message, at)
    elif not skill.own_problems and _callable_by(library, skill, _chain_of(library, skill)).isdisjoint(
        setters
    ):
        remedy = (
            f"add {setters[0]} to its tools and its agent's"
            if setters
            else f'give one of its tools sets = "{key}"'
        )
        message = f"no tool of {skill.name} sets '{key}', so a request would wait in vain; {remedy}"
        # It may only send the user to sign in, where a handler then finds the value.
        yield file.problem("never-set", message, at, severity="warning" if declared.handler else "error")


def _check_until(library: Contents, skill: Skill, goal: str) -> Iterator[Diagnostic]:
    file, config = skill.settings_file, library.config
    if goal not in (known := [*config.tool_names(), *config.context_keys()]):
        yield file.unknown("tool or context key", goal, known, ("until",), "declare it in studio.toml")
        return
    callable_tools = _callable_by(library, skill, list(library.entries))
    if goal in config.tool_names():
        problem = goal not in callable_tools and f"add {goal} to its tools and its agent's"
    elif goal in skill.spec.requires:
        problem = f"it requires '{goal}', which therefore always has a value; name a tool or another key"
    else:
        is_set = _comes_from_outside(library, goal) or not callable_tools.isdisjoint(_setters(library, goal))
        problem = not is_set and f'give one of its tools sets = "{goal}"'
    if problem:
        yield file.problem(
            "never-closed", f"this task could never be closed by '{goal}'; {problem}", ("until",)
        )


def _check_documents(library: Contents, key: str, declared: ContextKey) -> Iterator[Diagnostic]:
    if (folder := declared.documents_folder) is None:
        return
    found, message = len(library.passages[key]), ""
    if declared.handler or declared.value is not None:
        message = f"context '{key}' has documents, and also a handler or a value; keep one"
    elif not found:
        message = (
            f"there is no .md or .txt file with text in {folder}; name a folder under skills/ that has some"
        )
    elif found > MAX_PASSAGES:
        message = (
            f"{folder} has {found:,} passages, and the limit is {MAX_PASSAGES:,}; search it from a handler"
        )
    if message:
        yield library.parsed_files[CONFIG].problem("bad-value", message, ("context", key, "documents"))
