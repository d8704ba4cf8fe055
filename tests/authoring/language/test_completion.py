from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from studio.authoring.language.completion import complete
from studio.authoring.language.symbols import occurrences
from studio.library.loader import Loader
from tests.support.files import write_files

SKILL, CONFIG, SCENARIO = "skills/me.toml", "skills/studio.toml", "skills/checks/s.toml"
CASES, FRAGMENT = "skills/checks/r.jsonl", "skills/fragments/tone.md"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root = tmp_path_factory.mktemp("completion")
    config = """
        models.fast = "cheap"
        agents.desk = { audience = "guest", tools = "report" }
        context.stay = { description = "The booking.", sample = { id = 1 } }
        tools.report.handler = "tools:report"
        providers.lab.type = "openai"
    """
    tools = 'def report():\n    """Log a fault."""\nraise SystemExit("never run")'
    files = {"studio.toml": config, "tools.py": tools, "me.toml": "", "fragments/tone.md": "Be kind."}
    write_files(
        root, files | {"triage.toml": 'description = "Sort it."', "pdf/SKILL.md": "", "pdf/x.toml": ""}
    )
    return Loader(Path(root / "skills")).load()


def offers(library, path, marked, asked=False):
    return complete(library, path, marked.replace("|", ""), marked.index("|"), asked=asked)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (SKILL, "too|", 'tools = ["|"]'),
        (SKILL, "desc|", 'description = "|"'),
        (SKILL, "prom|", 'prompt = """\n|\n"""'),
        (SKILL, "prior|ty = 3", "priority| = 3"),
        (SKILL, 'tools = ["re|', 'tools = ["report"|'),
        (SKILL, 'tools = [\n  "x", # c\n  "re|prt",\n]', 'tools = [\n  "x", # c\n  "report"|,\n]'),
        (SKILL, "tools = rep|", 'tools = "report"|'),
        (SKILL, "include = '|'", "include = 'tone'|"),
        (SKILL, 'after = "tr|"', 'after = "triage"|'),
        (SKILL, 'requires = ["|"]', 'requires = ["stay"|]'),
        (SKILL, 'audience = "|', 'audience = "guest"|'),
        (SKILL, 'llm = "openai/x, fa|"', 'llm = "openai/x, fast"|'),
        (SKILL, 'llm = "fa|, local"', 'llm = "fast|, local"'),
        (SKILL, 'llm = "lab|"', 'llm = "lab/|"'),
        (SKILL, 'route = "fal|"', 'route = "fallback"|'),
        (SKILL, "reply = t|", "reply = true|"),
        (SKILL, "[wh|", "[when]|"),
        (SKILL, "[when]\ntool_|", '[when]\ntool_succeeded = "|"'),
        (
            SKILL,
            'when = { not = { tool_succeeded = "r|" } }',
            'when = { not = { tool_succeeded = "report"| } }',
        ),
        (SKILL, 'prompt = """\nx = 1 {{prev|\n"""', 'prompt = """\nx = 1 {{previous_output}}|\n"""'),
        (SKILL, 'prompt = "{{ context.stay.|}}"', 'prompt = "{{ context.stay.id}}|"'),
        (SKILL, 'prompt = "{{steps.t|', 'prompt = "{{steps.triage}}|'),
        (FRAGMENT, "Say {{mes|", "Say {{message}}|"),
        (CONFIG, "[ag|", "[agents.|]"),
        (CONFIG, "[agents.x]\nrouter|", '[agents.x]\nrouter_llm = "|"'),
        (CONFIG, '[tools.x]\nhandler = "|"', '[tools.x]\nhandler = "tools:report"|'),
        (CONFIG, "[senders.x]\ncontext = { st|", "[senders.x]\ncontext = { stay = |"),
        (SCENARIO, "[[tu|", "[[turns]]|"),
        (SCENARIO, "[[turns]]\n[turns.expect]\nsteps_r|", '[[turns]]\n[turns.expect]\nsteps_run = ["|"]'),
        (SCENARIO, '[[turns]]\nexpect.skills = "tr|', '[[turns]]\nexpect.skills = "triage"|'),
        (CASES, '{"message": "x", "expect": ["me", "tr|"]}', '{"message": "x", "expect": ["me", "triage"|]}'),
    ],
)
def test_the_first_offer_finishes_what_was_started(library, path, before, after):
    first, text = offers(library, path, before)[0], before.replace("|", "")
    assert f"{text[: first.start]}{first.text}|{first.closing}{text[first.end :]}" == after


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        (SKILL, "|"),
        (SKILL, "# too|"),
        (SKILL, 'description = "re|"'),
        (SKILL, 'tools = ["report"|'),
        (SKILL, 'tools = ["report", "repor|"]'),
        (SKILL, "priority = 1\nprior|"),
        (SKILL, 'conflicts = ["me|"]'),
        (SKILL, 'prompt = """\nrep|'),
        (SKILL, "prompt = '\\{{mes|'"),
        ("skills/pdf/SKILL.md", "{{mes|"),
        ("skills/pdf/x.toml", "too|"),
        (CASES, '{"expect": [], "message": "tr|'),
        (CASES, '{"expect": "me", "tr|'),
    ],
)
def test_it_stays_quiet_where_nothing_fits(library, path, marked):
    assert offers(library, path, marked) == []


def test_each_offer_has_a_line_of_help(library):
    assert offers(library, SKILL, 'tools = "|')[0].help == "Log a fault. Permitted to desk."
    assert offers(library, SKILL, 'after = "tr|')[0].help == "Sort it."
    keys = offers(library, SKILL, "|", asked=True)
    assert len(keys) > 20
    assert all(one.help for one in keys)


PIECES = [
    "tools",
    "prompt",
    "when",
    "agents",
    "turns",
    '"expect"',
    "a",
    '"""',
    "{{",
    "語",
    *"=[]{}\"'.,:\\# \n",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map("".join),
    st.sampled_from([SKILL, CONFIG, SCENARIO, CASES]),
)
def test_any_half_written_text_gives_offers_inside_it(library, text, path):
    for offset in range(len(text) + 1):
        for one in complete(library, path, text, offset, asked=True):
            assert 0 <= one.start <= offset <= one.end <= len(text)
    assert all(0 <= one.start <= one.end <= len(text) for one in occurrences(path, text))
