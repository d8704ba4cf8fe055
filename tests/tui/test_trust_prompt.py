from tests.support.files import write_files
from tests.support.random_input import burst
from tests.support.screen import open_studio, screen_text, until
from tests.support.scripted import Scripted

ESC = "\x1b[27u"


async def test_a_strangers_workspace_runs_nothing_until_it_is_trusted(tmp_path):
    ran = tmp_path / "ran"
    write_files(
        tmp_path,
        {
            "studio.toml": '[agents.desk]\ntools = ["look"]\n[tools.look]\nhandler = "tools:look"\n'
            '[mcp.notes]\ncommand = ["notes-server", "--all"]\n',
            "tools.py": f"open({str(ran)!r}, 'w').close()\ndef look():\n    return 1\n",
            "help.toml": 'route = "fallback"\nprompt = "Help."\ntools = ["look"]',
            "checks/one.toml": 'llm = "dry-run"\n[[turns]]\nmessage = "hi"',
        },
    )
    async with open_studio(tmp_path, Scripted(), (120, 35)) as pilot:
        state = pilot.app.state
        for keys in ("\x1b[19~", "\x1btl", "hi\ryes"):
            await burst(pilot, keys)
            await until(pilot, "Trust this workspace?")
            assert all(text in screen_text(pilot.app) for text in ("skills/tools.py", "notes-server --all"))
            await burst(pilot, "n" + ESC)
        await until(pilot, lambda: state.typed == "hi yes")
        assert not ran.exists()
        await burst(pilot, "\r")
        await until(pilot, "Trust this workspace?")
        await burst(pilot, "y")
        await until(pilot, lambda: state.session.turns and not state.turn)
        assert ran.exists()

        state.open_file("skills/tools.py")
        await burst(pilot, "# mine\r\x1b3again\r")
        await until(pilot, lambda: len(state.session.turns) == 2 and not state.turn)
