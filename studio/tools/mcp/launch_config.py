"""A server's settings, resolved into all that starting it depends on."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from studio.errors import ToolError
from studio.library.config import McpServer
from studio.library.secrets import Secrets


@dataclass(frozen=True)
class LaunchConfig:
    """How to start or reach a server. A running one is kept for as long as this stays equal."""

    folder: Path
    command: tuple[str, ...] = ()
    url: str | None = None
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, name: str, settings: McpServer, secrets: Secrets, folder: Path) -> "LaunchConfig":
        def value(variable: str) -> str:
            if (found := secrets.get(variable)) is None:
                raise ToolError(f"[mcp.{name}] needs {variable}; set it in the environment or in .env")
            return found

        if bool(settings.command) == bool(settings.url):
            raise ToolError(f"[mcp.{name}] in studio.toml needs either command or url")
        headers = {header: value(variable) for header, variable in settings.headers_env.items()}
        if settings.token_env:
            headers["Authorization"] = f"Bearer {value(settings.token_env)}"
        environment = {variable: value(variable) for variable in settings.env}
        return cls(folder, settings.command, settings.url, environment, headers)

    def arguments(self) -> list[str]:
        """The command, with its program found. One string is split as a shell would, but no shell runs it."""
        words = list(self.command)
        if len(words) == 1 and not self._find(words[0]):
            words = shlex.split(words[0], posix=os.name == "posix") or words
        if (program := self._find(words[0])) is None:
            raise ToolError(f"there is no program '{words[0]}'; install it, or give its path in `command`")
        return [program, *words[1:]]

    def _find(self, program: str) -> str | None:
        if os.path.dirname(program):
            return shutil.which(os.path.join(self.folder, os.path.expanduser(program)))
        # A server installed beside the studio is found even if that environment is not activated.
        return shutil.which(program) or shutil.which(program, path=os.path.dirname(sys.executable))
