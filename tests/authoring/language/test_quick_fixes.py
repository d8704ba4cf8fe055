import pytest

from studio.authoring.editing.buffers import Buffers
from studio.authoring.language.quick_fixes import fixes_for
from studio.authoring.lint import lint
from studio.authoring.lint.check_files import check_file_problems
from studio.errors import InputError

CONFIG = """
    [agents.desk]  # The only one.
    tools = ["report_issue"]
    [tools.report_issue]
    returns = "ok"
    [tools.refund]
    returns = "ok"
"""
PARAGRAPH = 'Never say "done" until a tool has confirmed it,\nand always give the task number.'


def fixes_of(loader, problem=None):
    library = loader.load()
    problem = problem or [*library.diagnostics, *check_file_problems(loader, library)][0]
    return {fix.title: fix for fix in fixes_for(loader, library, problem, loader.text(problem.path))}


def make(loader, fix):
    Buffers(loader).apply(fix.make(fix.name), save=fix.saves)


@pytest.mark.parametrize(
    ("before", "title", "after"),
    [
        ('tools = ["report_isue"]  # c', "Change to 'report_issue'", 'tools = ["report_issue"]  # c'),
        ('tools = ["x", "report_issue"]', "Remove 'x' from tools", 'tools = ["report_issue"]'),
        ('tools = "x"', "Declare 'x' with its handler, and permit it to desk", None),
        ('tools = "refund"', "Permit 'refund' to desk in studio.toml", None),
        (
            'prompt = "Use report_issue."',
            "Add 'report_issue' to tools",
            'tools = ["report_issue"]\nprompt = "Use report_issue."',
        ),
        ('trigers = "a"', "Change to 'triggers'", 'triggers = "a"'),
        ('model = "best"', "Change to 'llm'", 'llm = "best"'),
        ("zzz = 1\npriority = 1", "Remove `zzz`", "priority = 1"),
        ('route = "alwys"', "Change to 'always'", 'route = "always"'),
        ('priority = "3"', "Remove the quotes", "priority = 3"),
        ('requires = "stay"', "Declare 'stay' in studio.toml", None),
        ('llm = "quick"', "Declare 'quick' in studio.toml", None),
        ('after = "first"', "Create the skill 'first'", None),
        ('include = "tone"', "Create the fragment 'tone'", None),
        ('prompt = "A mesage: {{mesage}}"', "Change to 'message'", 'prompt = "A mesage: {{message}}"'),
        ('prompt = "Write {{ x }}"', "Keep the braces as text", 'prompt = "Write \\\\{{ x }}"'),
        ("prompt = 'Write {{x}}'", "Keep the braces as text", "prompt = 'Write \\{{x}}'"),
        ("description = “It’s fine”", "Use straight quotes", 'description = "It’s fine"'),
        ("description = Help out  # c", "Put the value in quotes", 'description = "Help out"  # c'),
        ('triggers = ["a]\nreply = true', "Close the quote", 'triggers = ["a"]\nreply = true'),
        ('triggers = ["a" "b"]', "Add the missing commas", 'triggers = ["a", "b"]'),
        ('triggers = "/\\d+/"', "Double the backslashes", 'triggers = "/\\\\d+/"'),
        ("reply = True", "Write it in lower case", "reply = true"),
        ("reply =\u00a0true", "Use ordinary spaces", "reply = true"),
    ],
)
def test_a_fix_mends_its_problem(workspace_of, before, title, after):
    loader = workspace_of({"studio.toml": CONFIG, "a.toml": before}).draft
    code = loader.load().diagnostics[0].code
    make(loader, fixes_of(loader)[title])
    assert loader.text("skills/a.toml") == (after or before)
    assert not loader.load().errors
    assert code not in [one.code for one in loader.load().diagnostics]
    assert "# The only one." in loader.text("skills/studio.toml")


def test_an_agent_skill_requests_a_tool_in_the_file_beside_it(workspace_of):
    skill = "---\nname: pdf\ndescription: d\n---\nUse report_issue."
    loader = workspace_of({"studio.toml": CONFIG, "pdf/SKILL.md": skill}).draft
    make(loader, fixes_of(loader)["Add 'report_issue' to tools"])
    assert loader.unsaved == {"skills/pdf/skill.toml": 'tools = ["report_issue"]\n'}


def test_a_routing_case_with_a_mistyped_skill_is_mended(workspace_of):
    loader = workspace_of({"faq.toml": "", "checks/r.jsonl": '\n{"message": "faqq", "expect": "faqq"}'}).draft
    make(loader, fixes_of(loader)["Change to 'faq'"])
    assert loader.text("skills/checks/r.jsonl") == '{"message": "faqq", "expect": "faq"}'


def test_a_fix_for_text_that_has_moved_on_is_refused(workspace_of):
    loader = workspace_of({"a.toml": 'trigers = "a"'}).draft
    fix = fixes_of(loader)["Change to 'triggers'"]
    with pytest.raises(InputError, match="has changed"):
        fix.make("").edits["skills/a.toml"]('# new\ntrigers = "a"')


@pytest.mark.parametrize("exists", [False, True])
def test_a_repeated_paragraph_becomes_one_fragment_and_the_prompt_stays_the_same(workspace_of, exists):
    escaped = PARAGRAPH.replace('"', '\\"').replace("\n", " ")
    files = {
        "a.toml": f'# Mine.\ntriggers = "one"\nprompt = """\nFirst.\n\n{PARAGRAPH}\n\nLast.\n"""\n',
        "b.toml": f'triggers = "two"\nprompt = "{escaped}"\n',
    }
    workspace = workspace_of(files | ({"fragments/sure.md": PARAGRAPH} if exists else {}))
    loader, before = workspace.draft, workspace.preview("one").plan.prompt
    problem = next(one for one in lint(loader.load()) if one.code == "repeated-paragraph")
    (fix,) = fixes_of(loader, problem).values()
    Buffers(loader).apply(fix.make("sure"))
    assert loader.text("skills/a.toml") == files["a.toml"].replace(PARAGRAPH, "{{sure}}")
    assert loader.text("skills/b.toml") == 'triggers = "two"\nprompt = "{{sure}}"\n'
    assert workspace.preview("one").plan.prompt == before
    assert not lint(loader.load())


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ({"tools.py": "def find_order():\n    return 'A-17'"}, "A-17"),
        ({"tools.py": "import orders", "orders.py": "async def find_order():\n    return 'A-18'"}, "A-18"),
        ({}, "Error: the tool failed unexpectedly."),
    ],
)
async def test_a_declared_tool_runs_its_function_and_never_fakes_success(workspace_of, code, result):
    workspace = workspace_of({"studio.toml": CONFIG, "a.toml": 'tools = "find-order"', **code})
    fix = fixes_of(workspace.draft)["Declare 'find-order' with its handler, and permit it to desk"]
    make(workspace.draft, fix)
    assert workspace.draft.load().diagnostics == []
    assert (await workspace.run_tool("find-order")).result == result


@pytest.mark.parametrize(
    ("output", "when"),
    [('output = { type = "object" }', ""), ("", 'when.previous_output_json.kind = "a"')],
)
@pytest.mark.parametrize(
    ("title", "repliers"),
    [("Reply with right, end", {"right", "end"}), ("Reply with this step's JSON", {"first"})],
)
def test_a_chain_that_would_answer_in_json_gets_its_reply(workspace_of, output, when, title, repliers):
    files = {
        "first.toml": f'route = "always"\n{output}',
        "left.toml": f'after = "first"\n{when}',
        "right.toml": 'after = "first"',
        "end.toml": 'after = "left"',
        "alone.toml": 'triggers = "json"\noutput = { type = "object" }',
    }
    loader = workspace_of(files).draft
    [problem] = [item for item in lint(loader.load()) if item.code == "json-reply"]
    make(loader, fixes_of(loader, problem)[title])
    assert {skill.name for skill in loader.load().entries if skill.spec.reply} == repliers
    assert "json-reply" not in [item.code for item in lint(loader.load())]


def test_a_misspelt_value_is_mended(workspace_of):
    first = 'route = "always"\noutput.properties.risk.enum = ["low", "high"]'
    loader = workspace_of({"a.toml": first, "b.toml": 'after = "a"\nwhen = "previous.risk == \'hgh\'"'}).draft
    make(loader, fixes_of(loader)["Change to 'high'"])
    assert loader.text("skills/b.toml").endswith("== 'high'\"") and not loader.load().errors


@pytest.mark.parametrize(
    ("path", "text", "meant"),
    [
        ("studio.toml", '[agents.desk]\nmodel = "best"', "llm"),
        ("studio.toml", '[agents.desk]\nrouter_model = "best"', "router_llm"),
        ("studio.toml", '[guards.rude]\non = "reply"\nsay = "No."\nrubric = "Rude"\nmodel = "best"', "llm"),
        ("checks/a.toml", 'model = "dry-run"\n[[turns]]\nmessage = "Hi"', "llm"),
        ("studio.toml", '[model]\nquick = "best"', "models"),
    ],
)
def test_model_is_renamed_wherever_the_key_is_llm(workspace_of, path, text, meant):
    loader = workspace_of({path: text, "a.toml": 'triggers = "a"'}).draft
    make(loader, fixes_of(loader)[f"Change to '{meant}'"])
    library = loader.load()
    assert [*library.diagnostics, *check_file_problems(loader, library)] == []
