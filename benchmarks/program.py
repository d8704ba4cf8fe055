"""The `studio` program and the example workspace, as every benchmark runs them."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.terminal import Terminal
from studio import Workspace
from studio.authoring.trust import Trust
from studio.system.storage import starter_folder

STUDIO = Path(sys.executable).with_name("studio")
READY = "The route shows here"


def environment(root: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    return env | {name: str(root / "state") for name in ("STUDIO_STATE", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}


def open_studio(root: Path) -> Terminal:
    """With the workspace trusted, since it may name a loopback model."""
    os.environ["STUDIO_STATE"] = environment(root)["STUDIO_STATE"]
    trust = Trust(root)
    trust.grant(trust.capabilities(Workspace(root).library()))
    return Terminal(STUDIO, "-C", root, env=environment(root))


def run_studio(root: Path, *arguments: str) -> float:
    """Run a command that must succeed. Returns the seconds from launch to exit."""
    command, env, began = [STUDIO, "-C", root, *arguments], environment(root), time.perf_counter()
    subprocess.run(command, env=env, capture_output=True, check=True)
    return time.perf_counter() - began


def copy_example(root: Path, config: str = "") -> None:
    """The example's skills without their checks, and with more text in studio.toml."""
    shutil.copytree(
        starter_folder() / "skills", root / "skills", ignore=shutil.ignore_patterns("checks", ".*")
    )
    with (root / "skills/studio.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n{config}")
