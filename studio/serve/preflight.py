"""Checks made before a release is served: errors that stop it, and warnings for the operator."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from studio.checks.tool_catalog import catalog
from studio.errors import InputError
from studio.events import Options
from studio.library.config import RUN_SCRIPT
from studio.library.library import Library
from studio.library.secrets import Secrets
from studio.library.validation.authority import agents_for
from studio.models.dry_run import DRY_RUN
from studio.models.live import LiveModels
from studio.models.protocol import ModelRequest
from studio.models.providers import TIERS
from studio.runtime.route_turn import check_request
from studio.serve.settings import CHOICES, Settings
from studio.sessions.served import STORE_FILE, STORE_VARIABLE
from studio.sessions.sql.database import Database
from studio.telemetry import missing_package
from studio.text import require_known
from studio.workspace import Workspace


def served_agents(library: Library, settings: Settings) -> tuple[str, ...]:
    """Only the first agent unless others are named, since those are often for staff."""
    return settings.agents or tuple(library.config.agents)[:1]


def stores_messages(library: Library, settings: Settings) -> bool:
    return settings.log_sessions or library.uses_state


def store_location(workspace: Workspace, settings: Settings) -> str | Path | None:
    """None if no store is named, and the workspace is read-only and so cannot hold the default one."""
    folder = workspace.sessions_folder
    default = (
        folder / STORE_FILE if os.access(folder if folder.exists() else workspace.root, os.W_OK) else None
    )
    return settings.store or os.environ.get(STORE_VARIABLE) or default


def check_store(workspace: Workspace, library: Library, settings: Settings) -> None:
    """A default store that may never be needed is left to be made on first use."""
    location, is_needed = store_location(workspace, settings), stores_messages(library, settings)
    if location is None and is_needed:
        raise InputError(f"{workspace.root} is read-only, so conversations need a place: give --store")
    if location and (is_needed or location != workspace.sessions_folder / STORE_FILE):
        with closing(Database(location)) as database:
            database.open()


def require_servable(workspace: Workspace, library: Library, settings: Settings) -> None:
    config = library.config
    if errors := [str(problem) for problems in library.errors.values() for problem in problems]:
        raise InputError("\n".join([f"release {library.release} has errors; publish a mended one", *errors]))
    for agent in served_agents(library, settings):
        check_request(library, "hello", Options(agent=agent, channel=settings.channel, llm=settings.llm))
    context = [f"context.{key}" for key in config.context]
    for kind, names, known in (
        ("tool", settings.approve, config.tool_names()),
        ("choice to allow", settings.allow, [*CHOICES, *context]),
        ("value to reveal", settings.reveal, ["skills", *context]),
    ):
        require_known(kind, names, known)
    if RUN_SCRIPT in settings.approve:
        raise InputError(f"{RUN_SCRIPT} is never available under serve; remove it from --approve")
    models = LiveModels(config, Secrets(workspace.root, config), workspace.root)
    for owner, llm in chains(library, settings):
        if alias := _keyless_alias(models, llm):
            raise InputError(
                f"{owner} uses '{alias}', which has no key and would answer with the small embedded model. "
                f"Set a provider's key (`studio doctor` lists them), declare {alias} under [models], "
                "or name `local` if you mean it: --llm local"
            )
    encoder = workspace.router(library).encoder
    if encoder.wanted:
        encoder.fetch()
    encoder.require()


def chains(library: Library, settings: Settings) -> Iterator[tuple[str, str]]:
    """Every fallback chain that a served turn could use, with the agent, skill or option that names it."""
    config, served = library.config, served_agents(library, settings)
    found: dict[str | None, str] = {settings.llm: "--llm"}
    for name in served:
        agent = config.agents[name]
        own = () if settings.llm else (agent.llm, agent.complex_llm)
        for llm in (*own, None if settings.llm == DRY_RUN else agent.router_llm):
            found.setdefault(llm, f"agent {name}")
    for skill in () if settings.llm else library.entries:
        if skill.spec.llm and any(name in served for name in agents_for(library, skill)):
            found.setdefault(skill.spec.llm, f"skill {skill.name}")
    return ((owner, llm) for llm, owner in found.items() if llm)


def _keyless_alias(models: LiveModels, llm: str) -> str | None:
    names = models.config.expand(llm)
    for alias in () if "local" in names else (name for name in names if name in TIERS):
        if any(
            models.is_embedded(target.name)
            for target in models.targets(ModelRequest(alias, (), allow_download=False))
        ):
            return alias
    return None


def warnings(workspace: Workspace, library: Library, settings: Settings) -> list[str]:
    served = set(served_agents(library, settings))
    tools = [tool for tool in catalog(library, workspace.live_tools(library)) if served & set(tool.agents)]
    tools = [tool for tool in tools if tool.name != RUN_SCRIPT]
    refused = [tool.name for tool in tools if tool.approval == "ask" and tool.name not in settings.approve]
    fixed = [tool.name for tool in tools if tool.source == "fixed"]
    found = [
        refused
        and f"these tools need approval, and will be refused: {', '.join(refused)} (--approve TOOL allows one)",
        fixed and f"these tools give a fixed answer and do nothing: {', '.join(fixed)}",
        (package := missing_package()) and f"no traces are sent until you run: pip install '{package}'",
        *(tool.problem for tool in tools),
        *_unusable_chains(workspace, library, settings),
    ]
    return [str(warning) for warning in found if warning]


def _unusable_chains(workspace: Workspace, library: Library, settings: Settings) -> Iterator[str]:
    models = LiveModels(library.config, workspace.keys(library), workspace.root)
    for owner, llm in chains(library, settings):
        targets = models.targets(ModelRequest(llm, (), allow_download=False))
        if targets and all(target.skip and not models.is_embedded(target.name) for target in targets):
            yield f"{owner} has no model that can answer; {targets[0].name}: {targets[0].skip}"
