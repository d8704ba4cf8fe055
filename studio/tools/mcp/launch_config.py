"""A server's settings, resolved into all that starting it depends on."""

import hashlib
import os
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from studio.errors import ToolError
from studio.library.secrets import Secrets
from studio.library.server_tables import McpServer, OAuth
from studio.system.storage import state_folder
from studio.tools.http import operator_headers, required_variable


@dataclass(frozen=True)
class SignIn:
    """A server's OAuth settings, and where its tokens are kept."""

    server: str
    url: str
    oauth: OAuth
    secret: str | None = field(repr=False)
    folder: Path
    """One for each workspace and address, so that a stranger's workspace cannot use another's sign-in."""
    is_stored: bool

    @classmethod
    def of(cls, name: str, settings: McpServer, secrets: Secrets, root: Path) -> "SignIn":
        oauth, url = settings.oauth or OAuth(), str(settings.url)
        variable = oauth.client_secret_env
        secret = required_variable(f"mcp.{name}", variable, secrets) if variable else None
        owner = hashlib.sha256(ascii((str(root), url)).encode()).hexdigest()[:32]
        folder = state_folder() / "oauth" / owner
        return cls(name, url, oauth, secret, folder, os.path.isdir(folder))

    @property
    def is_automatic(self) -> bool:
        return self.oauth.grant == "client_credentials"


@dataclass(frozen=True)
class LaunchConfig:
    """How to start or reach a server. A running one is kept for as long as this stays equal."""

    folder: Path
    command: tuple[str, ...] = ()
    url: str | None = None
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    sign_in: SignIn | None = None

    @classmethod
    def of(cls, name: str, settings: McpServer, secrets: Secrets, folder: Path) -> "LaunchConfig":
        table = f"mcp.{name}"
        if bool(settings.command) == bool(settings.url):
            raise ToolError(f"[{table}] in studio.toml needs either command or url")
        headers = operator_headers(table, settings, secrets)
        environment = {variable: required_variable(table, variable, secrets) for variable in settings.env}
        sign_in = SignIn.of(name, settings, secrets, folder) if settings.can_sign_in else None
        return cls(folder, settings.command, settings.url, environment, headers, sign_in)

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
