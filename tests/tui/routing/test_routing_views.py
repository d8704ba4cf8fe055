import json
import tomllib

import pytest

from studio.tui.app import StudioApp
from studio.tui.editor.api import change_file, editor_of
from tests.support.files import write_files
from tests.support.screen import SIZES, open_studio, screen_text, send, settled, started, until
from tests.support.scripted import Scripted
from tests.support.trust import trusted

NASTY = "[/bold] list[int] <system> \x1b]0;x\x07"
CASES = [
    {"message": "The tap is leaking", "expect": ["repairs"]},
    {"message": "My card is broken", "expect": ["billing"]},
    {"message": "The payment link is broken", "expect": ["billing"]},
    {"message": "Send me the invoice", "expect": ["billing"]},
    {"message": "No hot water", "expect": ["repairs"]},
    {"message": "Where is the key?", "expect": ["key"]},
]
FILES = {
    "studio.toml": '[agents.concierge]\nmode = "single"\n[context.stay]',
    "billing.toml": '# Money matters\ntriggers = ["invoice"]  # keep this short\n',
    "repairs.toml": 'priority = 1\ntriggers = ["leaking", "broken"]\n',
    "keys.toml": 'triggers = "key"\nrequires = "stay"\n',
    "checks/routing.jsonl": "".join(json.dumps(case) + "\n" for case in CASES),
}


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path, FILES)
    return trusted(tmp_path)


async def type_message(pilot, message):
    pilot.app.main.query_one("Composer").put(message)
    await until(pilot, lambda: pilot.app.state.typed == message)


async def press(pilot, key, then):
    await pilot.press(key)
    await until(pilot, then)


def place(pilot):
    area = editor_of(pilot.app.state).problems.area
    return area.source.path, area.cursor_location[0] + 1


def last_case(root):
    return json.loads((root / "skills/checks/routing.jsonl").read_text().splitlines()[-1])


async def test_why_explains_the_typed_text_and_enter_opens_the_deciding_key(root):
    async with open_studio(root) as pilot:
        await press(pilot, "f3", "Type a message")
        await type_message(pilot, "The invoice for the broken key")
        await press(pilot, "f3", "matched words")
        await press(pilot, "down", "beaten by        repairs")
        await pilot.press(*"key")
        await until(pilot, "─ keys ─")
        assert "requires context stay" in screen_text(pilot.app)
        await press(pilot, "enter", lambda: place(pilot) == ("skills/keys.toml", 2))
        assert pilot.app.screen is pilot.app.main


@pytest.mark.parametrize(("answer", "stays"), [("e", False), ("c", True)])
async def test_why_stays_open_only_while_the_message_goes_elsewhere(root, answer, stays):
    async with open_studio(root) as pilot:
        await type_message(pilot, "I was charged twice")
        await press(pilot, "f3", "Why ·")
        await pilot.press(*"bill")
        await until(pilot, "─ billing ─")
        await press(pilot, "ctrl+g", "Should have gone to billing")
        await press(pilot, answer, "Added to")
        await settled(pilot)
        assert (pilot.app.screen is not pilot.app.main) == stays


@pytest.mark.parametrize("keys", [["ctrl+n"], ["ctrl+k", "n"]], ids="".join)
@pytest.mark.parametrize(("opens", "title"), [("f3", "Why ·"), ("alt+e", "The payment link")])
async def test_commands_work_from_why_and_from_a_report(root, opens, title, keys):
    async with open_studio(root) as pilot:
        await type_message(pilot, "The invoice")
        await press(pilot, opens, title)
        await pilot.press(*keys)
        await until(pilot, "Always-on skill")
        await press(pilot, "escape", lambda: pilot.app.screen is pilot.app.main)


async def test_why_gives_its_advice_whole_and_once(root):
    write_files(root, {"billing.toml": 'examples = ["my card was charged twice"]'})
    write_files(root, {"repairs.toml": 'examples = ["my card reader is dead"]'})
    async with open_studio(root) as pilot:
        await type_message(pilot, "the card reader was dead twice")
        await press(pilot, "f3", "Why ·")
        await pilot.press(*"bill")
        await until(pilot, "─ billing ─")
        text = screen_text(pilot.app)
        assert text.count("; if the") == 1
        assert "`examples`" in text


async def test_a_turn_becomes_a_case_with_what_was_said_before(root):
    async with open_studio(root, Scripted({"repairs": "Which tap?"})) as pilot:
        await send(pilot, "It is leaking")
        await send(pilot, NASTY)
        await press(pilot, "f3", "Why · turn 2")
        assert "“[/bold] list[int] <system> ␛]0;x␇”" in screen_text(pilot.app)
        await pilot.press(*"bill")
        await until(pilot, "─ billing ─")
        await press(pilot, "ctrl+g", "Should have gone to billing")
        await press(pilot, "c", "Added to")
    history = [{"role": "user", "content": "It is leaking"}, {"role": "assistant", "content": "Which tap?"}]
    assert last_case(root) == {"message": NASTY, "expect": ["billing"], "history": history}


async def correct(pilot, message, skill, answer):
    await type_message(pilot, message)
    await press(pilot, "ctrl+g", "should have gone to…")
    await pilot.press(*skill)
    await press(pilot, "enter", f"Should have gone to {skill}")
    await press(pilot, answer, "Added to")


async def test_an_example_moves_to_its_skill_and_unsaved_text_stays_unsaved(root):
    write_files(root, {"repairs.toml": 'examples = ["I was charged twice", "no hot water"]\n'})
    async with open_studio(root) as pilot:
        state = pilot.app.state
        change_file(state, "skills/billing.toml", lambda text: f"priority = 7\n{text}", save=False)
        await correct(pilot, "I was charged twice", "billing", "e")
        assert "It now goes" in screen_text(pilot.app)
        spec = state.workspace.library().skills["billing"].spec
        assert (spec.priority, spec.examples) == (7, ("I was charged twice",))
    saved = (root / "skills/billing.toml").read_text()
    assert saved == FILES["billing.toml"] + 'examples = ["I was charged twice"]\n'
    assert tomllib.loads((root / "skills/repairs.toml").read_text()) == {"examples": ["no hot water"]}


async def test_an_agent_skill_takes_its_example_in_its_description(root):
    write_files(root, {"pdf/SKILL.md": "---\nname: pdf\ndescription: Fill in forms\n---\nDo it."})
    async with open_studio(root) as pilot:
        await correct(pilot, "sign this", "pdf", "e")
    assert "sign this" in (root / "skills/pdf/SKILL.md").read_text().split("\n")[2]
    assert not (root / "skills/pdf/skill.toml").exists()


async def test_the_first_case_can_expect_no_skill_and_holds_no_key(root, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-0123456789")
    (root / "skills/checks/routing.jsonl").unlink()
    async with open_studio(root) as pilot:
        await press(pilot, "alt+e", "No routing cases yet")
        await pilot.press("escape")
        await correct(pilot, "broken sk-0123456789", "no skill", "c")
        assert "still goes" in screen_text(pilot.app)
    assert last_case(root) == {"message": "broken [key hidden]", "expect": []}


async def test_training_takes_no_skill_and_is_relabelled_in_place(root):
    async with open_studio(root) as pilot:
        await correct(pilot, "Send me the invoice", "no skill", "t")
        await until(pilot, "training/messages.jsonl")
        pilot.app.clear_notifications()
        await until(pilot, lambda: "Added to" not in screen_text(pilot.app))
        await correct(pilot, "Send me the invoice", "billing", "t")
        await press(pilot, "alt+e", "1 taught, not counted")
    taught = json.loads((root / "skills/training/messages.jsonl").read_text())
    assert taught == {"message": "Send me the invoice", "expect": ["billing"]}


async def test_the_confusion_view_opens_its_cases(root):
    async with open_studio(root) as pilot:
        await press(pilot, "alt+e", "2 billing → repairs")
        await pilot.press("down", "down", "down", "down")
        await until(pilot, "─ 2 cases ─")
        await pilot.press("enter", "down")
        await press(pilot, "w", "Why · checks/routing.jsonl:3")
        await press(pilot, "escape", "─ 2 cases ─")
        await press(pilot, "enter", lambda: place(pilot) == ("skills/checks/routing.jsonl", 3))


async def test_an_edit_lists_the_cases_that_it_fixes_and_breaks_until_it_is_undone(root):
    async with open_studio(root) as pilot:
        state = pilot.app.state
        change_file(
            state, "skills/repairs.toml", lambda text: text.replace("leaking", "hot water"), save=False
        )
        await until(pilot, "re-routes 2 cases: 1 broken, 1 fixed")
        assert "✗ broken repairs → no skill" in screen_text(pilot.app)
        assert "“The tap is leaking”" in screen_text(pilot.app)
        change_file(state, "skills/repairs.toml", lambda _: FILES["repairs.toml"], save=False)
        await until(pilot, lambda: "re-routes" not in screen_text(pilot.app))


@pytest.mark.parametrize(
    ("key", "shown"), [("f3", "matched words"), ("alt+e", "precision")], ids=["why", "cases"]
)
def test_snapshots(root, snap_compare, key, shown):
    async def prepare(pilot):
        await started(pilot)
        await type_message(pilot, "The invoice for the broken key")
        await press(pilot, key, shown)
        pilot.app.screen.styles.background = (
            "black"  # Hides the panes behind, which are not the subject here.
        )
        for field in pilot.app.screen.query("Input"):
            field.cursor_blink = False
        await pilot.press("down")
        await settled(pilot)

    assert snap_compare(StudioApp(root), terminal_size=SIZES["narrow"], run_before=prepare)


async def test_the_preview_leaves_its_advice_to_why_which_names_the_text_that_it_quotes(root):
    write_files(root, {"billing.toml": 'description = "Refund a card that was charged twice."'})
    write_files(root, {"studio.toml": "routing.min_confidence = 0.99\n[context.stay]"})
    async with open_studio(root, size=(160, 45)) as pilot:
        await type_message(pilot, "is twice a week enough for watering a birthday card cactus")
        await until(pilot, "^k w says more")
        assert "; if the" not in screen_text(pilot.app)
        await press(pilot, "f3", "its description  “Refund a card")


async def test_why_says_how_to_win_over_a_continuation_and_that_works(tmp_path, encoder):
    hardware = 'examples = ["I need a new laptop", "Can I get a second monitor?"]'
    password = 'examples = ["I forgot my password", "I am locked out of my account"]'
    write_files(tmp_path, {"hardware.toml": hardware, "password.toml": password})
    async with open_studio(
        trusted(tmp_path), Scripted({"hardware": "Which laptop would you like?"})
    ) as pilot:
        await send(pilot, "I need a new laptop")
        await type_message(pilot, "my laptop won't accept my password")
        await press(pilot, "f3", "by continuation")
        await pilot.press(*"pass")
        await until(pilot, "an example wins")
        await press(pilot, "ctrl+g", "Should have gone to password")
        await press(pilot, "e", "→ password  kept: hardware")
