"""Every command of the main screen, once. The key bindings, the palette and the help all come from here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    id: str
    """Its name in the [keys] table of the preferences."""
    title: str
    help: str
    target: str
    """`module:function` under studio.tui, loaded on first use. It takes the Desk, and may be async."""
    key: str = ""
    footer: str = ""
    """Its label in the footer, if it earns a place there."""


# fmt: off
SECTIONS: dict[str, list[Command]] = {
    "Chat": [
        Command("chat.settings", "Switch…", "Agent, channel, sender, context, hint, mode or model",
                "chat.settings:switch", "ctrl+t", "Switch"),
        Command("chat.agent", "Switch agent", "Who answers", "chat.settings:agent"),
        Command("chat.channel", "Switch channel", "Where the answer is shown", "chat.settings:channel"),
        Command("chat.sender", "Switch sender", "Who you chat as", "chat.settings:sender"),
        Command("chat.context", "Set context", "Supply or clear a context value", "chat.settings:context"),
        Command("chat.hint", "Set a hint", "Select a skill whatever the message says", "chat.settings:hint"),
        Command("chat.mode", "Switch mode", "Compose skills, or select one", "chat.settings:mode"),
        Command("chat.model", "Switch model", "One model for every step", "chat.settings:model"),
        Command("chat.version", "Draft or published", "Switch the version that the chat runs",
                "chat.settings:version", "alt+v"),
        Command("chat.new", "New conversation", "The old one stays in sessions/", "chat.settings:new_session",
                "ctrl+l"),
    ],
    "Routing": [
    ],
    "Editing": [
    ],
    "Debugging": [
    ],
    "Sessions": [
    ],
    "Checks": [
        Command("checks.show", "Checks", "Run the scenarios, or compare modes, models and releases",
                "checks.screen:open_checks", "f8", "Checks"),
        Command("checks.save", "Save as scenario", "Turn this conversation into a test that runs offline",
                "checks.saving:save_scenario", "alt+s"),
    ],
    "Publishing": [
    ],
    "Tools": [
    ],
    "Studio": [
        Command("help", "Help", "Every key", "help:show_help", "f1", "Help"),
        Command("go.skills", "Go to skills", "Focus the skill list", "layout:go_to_skills", "alt+1"),
        Command("go.editor", "Go to editor", "Focus the editor", "layout:go_to_editor", "alt+2"),
        Command("go.chat", "Go to chat", "Focus the chat input", "layout:go_to_chat", "alt+3"),
        Command("go.panels", "Go to panels", "Focus the next of the four panels", "layout:go_to_panels", "alt+4"),
        Command("layout.maximise", "Maximise pane", "Give the focused pane the screen, or restore it",
                "layout:maximise", "alt+z"),
        Command("layout.change", "Change layout", "Hide panes or move the split", "layout:change_layout"),
        Command("theme", "Change theme", "From themes/ and the built-in ones", "looks:change_theme"),
        Command("keys", "Remap a key", "Give a command another key", "looks:remap_key"),
        Command("quit", "Quit", "Unsaved text is kept for next time", "layout:quit_studio", "ctrl+q"),
    ],
}
# fmt: on

COMMANDS = {command.id: command for section in SECTIONS.values() for command in section}
