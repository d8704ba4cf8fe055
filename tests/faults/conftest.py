import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from studio.workspace import Workspace
from tests.support.files import write_files
from tests.support.hub import tiny_model
from tests.support.loopback import Loopback
from tests.support.trust import trusted


@dataclass
class Rig:
    """A workspace, and real processes of the product on it."""

    root: Path
    server: Loopback
    key = "lab-key-0123456789"
    stack: ExitStack = field(default_factory=ExitStack)

    def set_up(self, code="", handlers=(), config="", tools=(), **skills):
        """The skill `help` takes every message, on the loopback server, with every tool."""
        allowed = f"tools = {[*handlers, *tools]}\n"
        declared = "".join(
            f'[tools.{name}]\nhandler = "tools:{name}"\napproval = "auto"\n' for name in handlers
        )
        provider = self.server.provider("lab", key_env="LAB_API_KEY")
        files = {
            "studio.toml": f'[agents.desk]\nllm = "lab/one"\n{allowed}{provider}{declared}{config}',
            "tools.py": code,
            "help.toml": f'route = "fallback"\nprompt = "Help."\n{allowed}',
        }
        write_files(self.root, files | {f"{name}.toml": text for name, text in skills.items()})

    def command(self, *arguments):
        return [sys.executable, "-m", "studio", "-C", self.root, *arguments]

    def run(self, *arguments, **options):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=60, **options)

    def on_terminal(self, *arguments):
        return self.stack.enter_context(Terminal(*self.command(*arguments), env=dict(os.environ)))

    def studio(self):
        trusted(self.root)
        terminal = self.on_terminal()
        terminal.wait_for("The route shows here")
        return terminal

    def add_embedded_model(self):
        """The real runtime on a model that says only "a", as `local/tiny.gguf`."""
        from studio.models.local.convert import convert

        (source := self.root / "source").mkdir()
        for name, content in tiny_model().items():
            (source / name).write_bytes(content)
        convert(source, self.root / "tiny.gguf", lambda done, total: None)

    def stored(self):
        """The only session, read from its file."""
        [file] = (self.root / "sessions").glob("*.jsonl")
        return Workspace(self.root).session(file.stem)


@pytest.fixture
def rig(tmp_path, loopback, monkeypatch):
    rig = Rig(tmp_path / "workspace", loopback)
    monkeypatch.setenv("LAB_API_KEY", rig.key)
    monkeypatch.setattr(Terminal, "patience", 25)
    with rig.stack:
        yield rig
