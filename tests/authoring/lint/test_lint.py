import json
import subprocess
import sys

import pytest

from studio.authoring.lint import lint
from studio.workspace import Workspace
from tests.support.cli import studio

PARAGRAPH = "Always quote the reference number, and say when the guest can expect to hear from us."
SINGLE = {"studio.toml": '[agents.a]\nmode = "single"'}
TWO_AGENTS = {"studio.toml": '[agents.a]\naudience = "x"\n[agents.b]\naudience = "y"'}
LAB = '[providers.lab]\ntype = "openai"\ncontext = 100\n'
FAQ, CANCEL = 'priority = 1\ntriggers = "booking"\n', 'triggers = [\n"stop",\n"Cancel my booking",\n]\n'
ABOUT = 'description = "About."\n'

CASES = {
    "a broad trigger of higher priority": ({"a.toml": FAQ, "b.toml": CANCEL}, ["b:3 shadowed-trigger"]),
    "a broad regex": (
        {"a.toml": 'priority = 1\ntriggers = "/book.*/"', "b.toml": CANCEL},
        ["b:3 shadowed-trigger"],
    ),
    "a shadowed regex": (
        {"a.toml": FAQ, "b.toml": 'triggers = "/cancel.*booking/"'},
        ["b:1 shadowed-trigger"],
    ),
    "a script without spaces": (
        {"a.toml": 'priority = 1\ntriggers = "予約"', "b.toml": 'triggers = "予約の取消"'},
        ["b:1 shadowed-trigger"],
    ),
    "the specific one wins anyway": ({"a.toml": 'triggers = "booking"', "b.toml": CANCEL} | SINGLE, []),
    "the broad one steps aside": ({"a.toml": FAQ + 'unless = "cancel"', "b.toml": CANCEL}, []),
    "other audiences": (
        {"a.toml": FAQ + 'audience = "x"', "b.toml": CANCEL + 'audience = "y"'} | TWO_AGENTS,
        [],
    ),
    "equal triggers": ({"a.toml": 'triggers = "stop"', "b.toml": CANCEL}, ["b:2 shadowed-trigger"]),
    "a tie that cannot": (
        {"a.toml": 'triggers = "stop"', "b.toml": CANCEL} | SINGLE,
        ["b:2 shadowed-trigger"],
    ),
    "its own veto": ({"b.toml": CANCEL + 'unless = "my"'}, ["b:3 shadowed-trigger"]),
    "an example that hits another's trigger": (
        {"a.toml": FAQ, "b.toml": 'examples = [\n"hello",\n"move my booking"]'},
        ["b:3 example-routes-elsewhere"],
    ),
    "one example twice": (
        {"a.toml": 'examples = "Hello!"', "b.toml": 'examples = "hello"'},
        ["a:1 example-routes-elsewhere", "b:1 example-routes-elsewhere"],
    ),
    "nothing to route by": ({"a.toml": 'prompt = "Hi."'}, ["a:1 unreachable"]),
    "never, and what follows it": (
        {"a.toml": ABOUT + 'route = "never"', "b.toml": 'after = "a"'},
        ["a:2 unreachable", "b:1 unreachable"],
    ),
    "never, but included": ({"a.toml": 'route = "never"', "b.toml": ABOUT + 'include = "a"'}, []),
    "a chain that changes audience": (
        {"a.toml": ABOUT + 'audience = "x"', "b.toml": 'audience = "y"\nafter = "a"'} | TWO_AGENTS,
        ["b:2 unreachable"],
    ),
    "a second fallback": (
        {"a.toml": 'route = "fallback"', "b.toml": 'route = "fallback"'},
        ["b:1 unreachable"],
    ),
    "a repeated paragraph": (
        {
            "a.toml": f'{ABOUT}prompt = """\nOne.\n\n{PARAGRAPH}\n"""',
            "b.toml": ABOUT + 'prompt = """' + PARAGRAPH.replace(", ", ",\n") + '"""',
        },
        ["a:5 repeated-paragraph", "b:2 repeated-paragraph"],
    ),
    "a fragment written out": (
        {"a.toml": f'{ABOUT}prompt = "{PARAGRAPH}"', "fragments/quote.md": PARAGRAPH},
        ["a:2 repeated-paragraph"],
    ),
    "a skill, a persona and a channel": (
        {
            "a.toml": ABOUT + 'owns = "tone"',
            "studio.toml": '[agents.a]\nowns = "tone"\n[channels.c]\nowns = "tone"',
        },
        ["a:2 shared-decision", "studio:2 shared-decision"],
    ),
    "two skills": (
        {"a.toml": ABOUT + 'owns = "dates"', "b.toml": ABOUT + 'owns = "dates"'},
        ["a:2 shared-decision", "b:2 shared-decision"],
    ),
    "two skills that say they conflict": (
        {"a.toml": ABOUT + 'owns = "dates"\nconflicts = "b"', "b.toml": ABOUT + 'owns = "dates"'},
        [],
    ),
    "settings that another overrides": (
        {"a.toml": 'route = "always"\nllm = "best"', "b.toml": ABOUT},
        ["a:2 overridden-settings"],
    ),
    "settings that nothing overrides": (
        {"a.toml": 'route = "always"\nllm = "best"', "b.toml": 'after = "a"'},
        [],
    ),
    "too large with its fragment": (
        {
            "a.toml": ABOUT + 'llm = "lab/m"\nprompt = "{{big}}"',
            "fragments/big.md": "word " * 200,
            "studio.toml": LAB,
        },
        ["a:3 prompt-too-large"],
    ),
    "a rejected temperature": (
        {"a.toml": ABOUT + 'llm = "cheap, openai/o3"\ntemperature = 0'},
        ["a:3 rejected-parameter"],
    ),
    "the agent's temperature": (
        {"a.toml": ABOUT, "studio.toml": '[agents.a]\nllm = "openai/o3"\ntemperature = 0'},
        ["studio:3 rejected-parameter"],
    ),
    "too many tokens": (
        {"a.toml": ABOUT + 'llm = "openai/gpt-4o-mini"\ntemperature = 0\nmax_tokens = 900000'},
        ["a:4 rejected-parameter"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_validate_warns_at_the_line(workspace_of, case):
    files, expected = CASES[case]
    result = studio(workspace_of(files).root, "validate", "--json")
    found = [f"{one['path'][7:-5]}:{one['line']} {one['code']}" for one in json.loads(result.stdout)]
    assert (found, result.exit_code) == (expected, 0)


def test_the_example_has_no_warnings_even_through_the_router(example):
    workspace = Workspace(example)
    library = workspace.library()
    assert [*library.diagnostics, *lint(library, workspace.router(library))] == []


def test_the_router_finds_an_example_that_no_trigger_explains(workspace_of):
    parking = [f"where can we park the {thing}" for thing in ("car", "van", "big car", "hire car", "old car")]
    stray = ["dinner menu", "breakfast times", "vegan meals", "a table for two", "the car: where can we park"]
    workspace = workspace_of(
        {
            "parking.toml": f"examples = {[*parking, 'the car, where can we park']}",
            "food.toml": f"examples = {stray}",
        }
    )
    library = workspace.library()
    assert lint(library) == []
    assert [one.code for one in lint(library, workspace.router(library))] == ["example-routes-elsewhere"]


def test_judging_a_model_loads_no_heavy_library(workspace_of):
    root = workspace_of(CASES["a rejected temperature"][0]).root
    command = [sys.executable, "-X", "importtime", "-m", "studio", "-C", root, "validate"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "rejected-parameter" in result.stdout
    assert not {"litellm", "numpy"} & set(result.stderr.split())
