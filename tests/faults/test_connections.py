"""A whole sitting, watched from outside, so that children and compiled libraries count too."""

import os
import re
import shutil
import subprocess

import pytest

from benchmarks.terminal import Terminal
from tests.support.loopback import Call, Reply
from tests.support.peers import awkward
from tests.support.trust import trusted

CALLS = "connect,bind,sendto,sendmsg,sendmmsg,getsockname"


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_sitting_reaches_only_the_configured_server_and_the_embedded_model(rig, encoder, tmp_path):
    if subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("this system does not allow tracing")
    rig.set_up(
        config=f'{awkward()}approval = "auto"\n[models]\ntiny = "local/tiny.gguf"',
        tools=["pid"],
        story='after = "help"\nreply = true\nllm = "tiny"\ntemperature = 0\nmax_tokens = 20\nprompt = "Tell."',
        tides='examples = ["when is high tide", "is the sea out"]',
    )
    rig.add_embedded_model()
    rig.server.answer(Reply(calls=[Call("pid")]), "Started.")
    trusted(rig.root)
    log = tmp_path / "calls.txt"
    strace = [
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        f"--trace={CALLS}",
        "--string-limit=0",
        f"--output={log}",
    ]
    with Terminal(*strace, *rig.command(), env=dict(os.environ)) as terminal:
        terminal.wait_for("The route shows here")
        terminal.press("go\r")
        terminal.wait_for("a" * 20)
        terminal.press("\x11")
        assert terminal.wait_for_exit() == 0

    def addresses(call):
        return set(re.findall(rf'\b(?:{call})\b.*_port=htons\((\d+)\).*?"([\da-f.:]+)"', log.read_text()))

    reached, provider = addresses("connect|sendto|sendmsg|sendmmsg"), (str(rig.server.port), "127.0.0.1")
    [model] = reached - {provider}
    assert provider in reached
    assert model in addresses("bind|getsockname")
    assert {host for _, host in addresses("bind")} <= {"127.0.0.1", "::1"}
    assert "nscd" not in log.read_text()  # No name was looked up.
