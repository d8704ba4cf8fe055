"""What `make run` would install, and the example that it opens."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parent.parent


def test_no_python_without_wheels_is_accepted():
    accepted = SpecifierSet(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    )
    assert list(accepted.filter(["3.10", "3.11", "3.14", "3.15"])) == ["3.11", "3.14"]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("macos", "machine", "newest"), [("15.1", "arm64", 14), ("13.6", "arm64", 13), ("14.2", "x86_64", 13)]
)
def test_make_run_takes_wheels_and_a_python_that_has_them(tmp_path, macos, machine, newest):
    for name, answer in {"sw_vers": macos, "uname": machine, "uv": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {answer}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "pyproject.toml").touch()
    command = ["make", "--dry-run", "-f", ROOT / "Makefile", "run"]
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    plan = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert f"<=3.{newest}.99" in plan and "--only-binary" in plan


def test_the_examples_caps_leave_room_for_thinking():
    files = [tomllib.loads(path.read_text()) for path in (ROOT / "skills").glob("[!.]*/*.toml")]
    agents = tomllib.loads((ROOT / "skills/studio.toml").read_text())["agents"].values()
    assert min(table["max_tokens"] for table in (*files, *agents) if "max_tokens" in table) >= 1000
