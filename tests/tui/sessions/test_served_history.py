import tomllib

from studio.sessions.served import STORE_FILE
from studio.sessions.sql.store import Store
from tests.support.random_input import burst
from tests.support.screen import open_studio, screen_text, until
from tests.support.scripted import Scripted

HISTORY = [
    {"role": "user", "content": "The tap is broken, write to ana@home.example"},
    {"role": "assistant", "content": "Which room is it in?"},
]


async def test_a_served_request_is_found_shown_and_saved_with_its_history(workspace_of):
    workspace = workspace_of({"repair.toml": 'triggers = ["broken"]\nprompt = "Mend."'})
    store = Store(workspace.sessions_folder / STORE_FILE)
    async for _ in workspace.turn("The kitchen", conversation=store.new(HISTORY), models=Scripted()):
        pass
    store.close()
    async with open_studio(workspace.root, Scripted(), (100, 30)) as pilot:
        await burst(pilot, "\x1b[14~")
        await until(pilot, "The tap is broken")
        await burst(pilot, "room\r")
        await until(pilot, "came with the request")
        assert all(text in screen_text(pilot.app) for text in ("❯ The tap is", "Which room", "❯ The kitchen"))
        await burst(pilot, "\x1bs")
        await until(pilot, "Passes offline")
        await burst(pilot, "\r")
        await until(pilot, "Saved skills/checks/repair.toml")
    scenario = tomllib.loads((workspace.root / "skills/checks/repair.toml").read_text())
    assert scenario["history"] == [
        HISTORY[0] | {"content": "The tap is broken, write to person1@example.com"},
        HISTORY[1],
    ]
    assert scenario["turns"][0]["expect"]["skills"] == ["repair"]
