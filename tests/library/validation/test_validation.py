"""Each rule of the validator. A ‸ marks the file, line and column where the problem must be reported."""

from itertools import accumulate
from textwrap import dedent

import pytest

CONFIG = """
    [agents.concierge]
    audience = "guest"
    tools = ["report_issue", "search"]
    [agents.desk]
    audience = "host"
    tools = ["refund_guest", "refund"]
    [context.stay]
sample = "B-1"
    [tools]
    report_issue.returns = "ok"
    refund_guest.returns = "ok"
    refund.returns = "ok"
    search.returns = "ok"
    [limits]
    chain_depth = 1
"""
GUEST = 'audience = "guest"\n'

ERRORS = [
    ("syntax", "straight quotes", {"a.toml": "priority = 1\ndescription = ‸hello"}),
    ("syntax", "no-break", {"a.toml": 'description =‸\u00a0"hello"'}),
    ("syntax", "curly", {"a.toml": "description = ‸“hello”"}),
    ("syntax", "close the quote", {"a.toml": 'description = "hello‸\npriority = 1'}),
    ("syntax", "close the quote", {"a.toml": 'priority = 1\nprompt = ‸"""\nhello\n\nthere\n'}),
    ("syntax", "after the last", {"a.toml": 'triggers = ["go"‸\n\n'}),
    ("syntax", "set twice", {"a.toml": "priority = 1\npriority = 2‸\n"}),
    ("unknown-key", "did you mean 'triggers'", {"a.toml": 'priority = 1\n  ‸trigers = ["x"]'}),
    (
        "unknown-key",
        "'tool_succeeded'",
        {"z.toml": "", "a.toml": 'after = "z"\n[when.not]\n‸tool_succeded = "x"'},
    ),
    ("unknown-key", "'agents'", {"studio.toml": '[‸agent.x]\nllm = "cheap"'}),
    ("unknown-key", "'router_llm'", {"studio.toml": 'agents.x = { mode = "single", ‸routerllm = "a" }'}),
    ("unknown-key", "handler", {"a.toml": '‸handler = "os:system"'}),
    ("bad-value", "whole number", {"a.toml": 'priority = ‸"1"'}),
    ("bad-value", "'fallback'", {"a.toml": 'route = "‸falback"'}),
    ("bad-value", "text", {"a.toml": 'triggers = [\n  "é",\n  ‸3,\n]'}),
    ("bad-value", "less than or equal to 2", {"a.toml": "temperature = ‸3"}),
    ("bad-value", "empty", {"a.toml": 'triggers = ["a", ‸" "]'}),
    ("bad-value", "name a download", {"a.toml": 'llm = "cheap, ‸local/stranger/huge"'}),
    ("bad-value", "name a file", {"a.toml": 'llm = "‸local/../weights.gguf"'}),
    (
        "model-not-permitted",
        "[agents.x] skill_models",
        {
            "studio.toml": '[agents.x]\nskill_models = ["cheap", "groq/*"]',
            "a.toml": 'llm = "cheap, groq/a/b, ‸best"',
        },
    ),
    (
        "model-not-permitted",
        "'cheap'",
        {"studio.toml": "agents.x.skill_models = []", "a.toml": 'llm = "‸cheap"'},
    ),
    ("bad-value", "address", {"a.toml": 'llm = "‸http://127.0.0.1/v1"'}),
    ("bad-value", "keep one", {"studio.toml": '[tools.x]\nhandler = "tools:x"\n‸returns = 1'}),
    ("bad-regex", "missing )", {"a.toml": 'triggers = ["fine", ‸"/(open/"]'}),
    ("bad-regex", "look-arounds", {"a.toml": 'unless = ‸"/a(?!b)/"'}),
    ("bad-regex", "regex", {"z.toml": "", "a.toml": 'after = "z"\nwhen.previous_output_matches = ‸"["'}),
    ("bad-schema", "JSON Schema", {"a.toml": '[output]\nproperties.x.type = ‸"text"'}),
    ("unknown-tool", "'report_issue'", {"a.toml": f'{GUEST}tools = ["search", "‸report_isue"]'}),
    ("unknown-tool", "declare", {"studio.toml": '[agents.x]\ntools = "‸zap"'}),
    ("unknown-tool", "declare", {"z.toml": "", "a.toml": 'after = "z"\nwhen.tool_succeeded = "‸zap"'}),
    ("unknown-fragment", "'tone'", {"fragments/tone.md": "Hi", "a.toml": 'include = ["tone", "‸tonne"]'}),
    ("unknown-skill", "'triage'", {"triage.toml": "", "a.toml": 'after = "‸triag"'}),
    ("unknown-skill", "create", {"a.toml": 'conflicts = ["‸zzz"]'}),
    ("unknown-skill", "zzz", {"a.toml": 'prompt = "zzz said {{steps.‸zzz}}"'}),
    ("unknown-alias", "'cheap'", {"a.toml": 'llm = "openai/cheep, ‸cheep"'}),
    ("unknown-alias", "'best'", {"studio.toml": '[agents.x]\nrouter_llm = "‸bset"'}),
    ("unknown-placeholder", "'message'", {"a.toml": 'prompt = """\nThe mesage:\n  {{ ‸mesage }}\n"""'}),
    ("unknown-placeholder", "literal", {"fragments/f.md": "One\n\\{{zzz}} {{‸zzz}}"}),
    ("unknown-context", "[context.loyalty]", {"a.toml": 'requires = ["stay", "‸loyalty"]'}),
    ("unknown-context", "'stay'", {"a.toml": 'prompt = "He stays at {{context.‸stays.home}}"'}),
    ("chain-cycle", "a → a", {"a.toml": 'after = "‸a"'}),
    ("chain-cycle", "→", {"a.toml": 'after = "‸b"', "b.toml": 'after = ["c", "‸a"]', "c.toml": ""}),
    ("include-cycle", "→", {"a.toml": 'include = "‸f"', "fragments/f.md": "Not a word: {{‸a}}"}),
    ("alias-cycle", "→", {"studio.toml": '[models]\nx = "openai/y, ‸y"\ny = "‸x"'}),
    ("duplicate-name", "skills/a.toml and skills/b/a.toml", {"a.toml": "‸", "b/a.toml": "‸"}),
    ("duplicate-name", "SKILL.md", {"a.toml": "‸", "a/SKILL.md": "‸---\nname: a\ndescription: b\n---\nDo."}),
    ("outside-authority", "refund_guest", {"a.toml": f'{GUEST}prompt = "Then ‸refund_guest."'}),
    ("outside-authority", "refund", {"a.toml": f'{GUEST}prompt = "For a refund, call ‸refund."'}),
    ("outside-authority", "'f'", {"a.toml": f'{GUEST}include = "‸f"', "fragments/f.md": "Use refund_guest."}),
    ("outside-authority", "for host", {"a.toml": f'{GUEST}include = "‸h"', "h.toml": 'audience = "host"'}),
    ("outside-authority", "for host", {"a.toml": 'prompt = "{{‸h}}"', "h.toml": 'audience = "host"'}),
]
WARNINGS = [
    ("tool-not-permitted", "concierge", {"a.toml": f'{GUEST}tools = ["search", "‸refund"]'}),
    ("tool-not-requested", "`tools`", {"a.toml": f'{GUEST}prompt = """\nLog it\nwith ‸report_issue."""'}),
    ("chain-too-deep", "depth 2", {"a.toml": "", "b.toml": 'after = "a"', "c.toml": 'after = ‸["a", "b"]'}),
    ("when-without-after", "after", {"a.toml": '‸when.previous_output_contains = "x"'}),
    ("unknown-audience", "'guest'", {"a.toml": 'audience = "‸guests"'}),
    ("unclosed-placeholder", "}}", {"a.toml": 'prompt = "Answer ‸{{message} now"'}),
    ("ignored-file", "greet.toml", {"greet.toml.txt": '‸prompt = "Hi"'}),
    ("ignored-file", "folder", {"SKILL.md": "‸Hello"}),
    ("ignored-file", "tone.md", {"fragments/tone.txt": "‸Hello"}),
]
FINE = [
    f'{GUEST}prompt = "Explain the refund policy, and search your memory."',
    f'{GUEST}prompt = "Never call refund_guest."',
    """prompt = 'Write \\{{name}} and {"a": {"b": 1}}.'""",
    'prompt = "{{message}} {{previous_output}} {{triggering_event}} {{context.stay.id}} {{steps.a}}"',
    'llm = ["anthropic/x", "local", "cheap", "dry-run"]\ntemperature = 1',
    "",
]


def marks(files):
    for name, text in files.items():
        for before in accumulate(text.split("‸")[:-1]):
            yield f"skills/{name}", before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


@pytest.mark.parametrize(
    ("severity", "code", "words", "files"),
    [*(("error", *rule) for rule in ERRORS), *(("warning", *rule) for rule in WARNINGS)],
    ids=[rule[0] for rule in (*ERRORS, *WARNINGS)],
)
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "windows"]
)
def test_rule(workspace_of, saved, severity, code, words, files):
    texts = {"studio.toml": dedent(CONFIG), **files}
    written = {name: saved(text.replace("‸", "")).encode() for name, text in texts.items()}
    problems = workspace_of(written).library().diagnostics
    found = [(one.path, one.line, one.column, one.severity, one.code) for one in problems]
    assert found == sorted((*place, severity, code) for place in marks(files))
    assert all(words in one.message for one in problems), problems


@pytest.mark.parametrize("text", FINE)
def test_no_false_alarm(workspace_of, text):
    assert workspace_of({"studio.toml": CONFIG, "a.toml": text}).library().diagnostics == []


def test_a_skill_may_name_a_download_that_studio_toml_names(workspace_of):
    files = {"studio.toml": 'models.small = "local/org/model"', "a.toml": 'llm = "local/org/model, small"'}
    assert workspace_of(files).library().diagnostics == []


def test_a_skill_that_includes_broken_text_is_invalid_too(workspace_of):
    library = workspace_of(
        {"fragments/f.md": "{{nope}}", "a.toml": 'include = "f"', "b.toml": 'include = "a"', "c.toml": ""}
    ).library()
    assert list(library.skills) == ["c"]
    assert [one.code for one in library.diagnostics] == ["broken-include"] * 2 + ["unknown-placeholder"]


def test_one_slip_in_studio_toml_is_reported_once(workspace_of):
    library = workspace_of({"studio.toml": "[tools", "a.toml": 'tools = "x"\nrequires = "y"'}).library()
    assert [(one.path, one.code) for one in library.diagnostics] == [("skills/studio.toml", "syntax")]


def test_an_unknown_key_does_not_hide_other_problems(workspace_of):
    library = workspace_of({"a.toml": 'promt = "x"\ntools = "zap"\ntriggers = "/(/"'}).library()
    assert [one.code for one in library.diagnostics] == ["unknown-key", "unknown-tool", "bad-regex"]
