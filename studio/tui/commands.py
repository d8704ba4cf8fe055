"""Every command of the main screen, once. The menu, the key bindings, the palette and the help all come from here."""

from dataclasses import dataclass

MENU_KEYS = "ctrl+k,ctrl+b"
"""Either opens the menu. VS Code's terminal keeps the first for itself, and tmux the second."""


@dataclass(frozen=True)
class Command:
    """Something that the author can run from the menu, from the palette or by a shortcut."""

    id: str
    """Its name in the [keys] table of the preferences."""
    title: str
    help: str
    target: str
    """`module:function` under studio.tui, loaded on first use. It takes the AppState, and may be async
    or return a screen to show. Without a colon, it is an action of the main screen."""
    menu: str
    """The keys that run it after the menu's key, with a space between. The first of two is one of `GROUPS`."""
    key: str = ""
    """Its shortcuts, which not every terminal can send."""
    paused: str = ""
    """The letter that runs it while a turn is paused, outside a text field."""


GROUPS = {
    "f": "File",
    "e": "Edit",
    "c": "Chat",
    "a": "As staff",
    "r": "Routing",
    "d": "Debug",
    "s": "Sessions",
    "p": "Publish",
    "v": "View",
}
"""The submenus, by their keys."""

# fmt: off
_TABLE = [
    Command("go.skills", "Go to skills", "Focus the skill list", "go_to('skills')", "1", "alt+1"),
    Command("go.editor", "Go to editor", "Focus the editor, and then its Problems", "go_to('editor')", "2", "alt+2"),
    Command("go.chat", "Go to chat", "Focus the chat input", "go_to('chat')", "3", "alt+3"),
    Command("go.panels", "Go to panels", "Focus the next panel", "go_to('panels')", "4", "alt+4"),
    Command("layout.maximise", "Maximise pane", "Give the focused pane the screen, or restore it", "maximise",
            "z", "alt+z"),
    Command("edit.new", "New…", "A skill, chain step, fragment, check, agent, tool, context key or provider",
            "skills.actions:new", "n", "ctrl+n"),
    Command("edit.open", "Open file", "By a few letters of its name; Enter alone goes back",
            "editor.navigation:open_file", "o", "ctrl+o"),
    Command("edit.search", "Search all files", "For text, saved or not", "editor.search:search_files", "/"),
    Command("edit.fix", "Quick fix", "Mend the problem nearest the cursor", "editor.navigation:quick_fix",
            "m", "alt+m"),
    Command("routing.why", "Why this route", "Every skill's verdict on the typed message or the selected turn",
            "routing.why:show_why", "w", "f3"),
    Command("debug.breakpoints", "Breakpoints…", "Pause at a skill, a tool, the route or any failure",
            "debugger.commands:change_breakpoints", "b", "f9"),
    Command("checks.show", "Checks", "Test: run the scenarios, or compare modes, models and releases",
            "checks.screen:open_checks", "k", "f8"),
    Command("tools", "Tools", "Every tool and MCP server: run one by hand, or give it a fixture",
            "tools.screen:ToolsScreen.open", "t", "alt+t"),
    Command("inbox", "Inbox", "What real messages ask for that no skill serves; label them, and see the gain",
            "inbox.screen:open_inbox", "i", "alt+a"),
    Command("queue", "Queue", "Served calls and conversations that wait on staff", "queue.screen:QueueScreen.open", "u"),
    Command("palette", "Find a command", "Any command, by name", "help:show_palette", "space", "ctrl+p"),
    Command("help", "Help", "The manual, and every key", "help:show_help", "?", "f1"),
    Command("quit", "Quit", "Unsaved text is kept for next time", "editor.save_commands:quit_studio", "q", "ctrl+q"),

    Command("edit.save", "Save", "Write the open file", "editor.save_commands:save", "f s", "ctrl+s"),
    Command("edit.save-all", "Save all", "Write every file that has unsaved text", "editor.save_commands:save_all",
            "f a"),
    Command("edit.revert", "Revert file", "Go back to the saved text", "editor.save_commands:revert", "f v"),
    Command("edit.rename", "Rename", "The open file, and every reference to it", "skills.actions:rename", "f r", "f2"),
    Command("edit.duplicate", "Duplicate", "Copy the open file under a new name", "skills.actions:duplicate", "f c"),
    Command("edit.delete", "Delete", "Move the open file to the trash", "skills.actions:delete", "f d"),
    Command("edit.undelete", "Undo delete", "Bring back what was deleted last", "skills.actions:undelete",
            "f u", "alt+y"),
    Command("edit.from-message", "New skill from message", "The chat's message becomes its first example",
            "skills.actions:new_from_message", "f m"),
    Command("edit.outside", "Open in $EDITOR", "Save, and edit the file in your own editor",
            "editor.save_commands:edit_outside", "f e", "alt+o"),
    Command("import", "Import skills", "SKILL.md, a zip, an mcp.json, labelled messages or Didactyl events",
            "publishing.import_export:import_from", "f i"),
    Command("export", "Export skills", "As SKILL.md, a zip or Didactyl", "publishing.import_export:export_to", "f x"),

    Command("edit.find", "Find in file", "Text in the open file, in any case", "editor.navigation:find",
            "e f", "ctrl+f"),
    Command("edit.replace", "Replace", "In the open file, in the case typed; one match at a time or all",
            "editor.navigation:replace", "e r"),
    Command("edit.fix-all", "Fix all", "The open file's slips of spelling and punctuation", "editor.navigation:fix_all",
            "e m"),
    Command("edit.comment", "Comment", "Turn the selected lines into comments, or back", "editor.navigation:toggle_comment",
            "e /", "ctrl+slash,ctrl+underscore"),
    Command("edit.complete", "Complete", "Offer the keys, names or placeholders that fit at the cursor",
            "editor.navigation:complete", "e c", "ctrl+space,ctrl+@"),
    Command("edit.problem", "Next problem", "In this file, then in the others", "editor.navigation:next_problem",
            "e n", "alt+n"),
    Command("edit.definition", "Go to definition", "Where the name at the cursor is declared",
            "editor.navigation:go_to_definition", "e d", "f12"),
    Command("edit.usages", "Find usages", "Of the name at the cursor, else of the open skill",
            "editor.navigation:find_usages", "e u", "alt+u"),
    Command("edit.select-line", "Select line", "The one at the cursor", "text('select_line')", "e l"),
    Command("edit.select-all", "Select all", "The whole text", "text('select_all')", "e a"),
    Command("edit.delete-rest", "Delete to line end", "From the cursor",
            "text('delete_to_end_of_line_or_delete_line')", "e k"),

    Command("chat.settings", "Switch…", "Agent, channel, sender, context, hint, mode, model or version",
            "chat.settings:switch", "c c", "ctrl+t"),
    Command("chat.agent", "Switch agent", "Who answers", "chat.settings:agent", "c a"),
    Command("chat.channel", "Switch channel", "Where the answer is shown", "chat.settings:channel", "c l"),
    Command("chat.sender", "Switch sender", "Who you chat as", "chat.settings:sender", "c s"),
    Command("chat.context", "Set context", "Supply or clear a context value", "chat.settings:context", "c x"),
    Command("chat.hint", "Set a hint", "Select a skill whatever the message says", "chat.settings:hint", "c h"),
    Command("chat.mode", "Switch mode", "Compose skills, or select one", "chat.settings:mode", "c o"),
    Command("chat.model", "Switch model", "One model for every step", "chat.settings:model", "c m"),
    Command("chat.get-model", "Get a model…", "Download one, add a provider, or go on with dry-run",
            "get_model:get_model", "c g"),
    Command("chat.version", "Draft or published", "Switch the version that the chat runs", "chat.settings:version",
            "c v", "alt+v"),
    Command("chat.attach", "Attach a file", "An image or a PDF, for the next message", "chat.attach:attach", "c f"),
    Command("chat.simulate", "Simulate the user", "A model with a goal writes the next messages",
            "checks.hand_over:hand_over", "c u"),
    Command("chat.new", "New conversation", "The old one stays in sessions/", "chat.settings:new_session",
            "c n", "ctrl+l"),

    Command("staff.approve", "Approve the call", "Run a call that this conversation left waiting",
            "chat.staff:approve", "a a"),
    Command("staff.refuse", "Refuse the call", "Let the agent answer that staff refused it", "chat.staff:refuse", "a n"),
    Command("staff.reply", "Reply as staff", "Your own words to the user, with no model", "chat.staff:reply", "a r"),
    Command("staff.hand-back", "Hand back", "Let the agent answer again after a hand-off", "chat.staff:hand_back",
            "a h"),

    Command("routing.correct", "Should have gone to…", "Add the message as an example or a routing case",
            "routing.correction:should_have_gone", "r g", "ctrl+g"),
    Command("routing.teach", "Teach the loaded skill", "Train the router on the message for which the model loaded it",
            "routing.loads:teach_load", "r t", "f7"),
    Command("routing.cases", "Routing cases", "Accuracy, and which skills are confused with which",
            "routing.confusion:ConfusionView", "r c", "alt+e"),
    Command("routing.overlap", "Overlap", "Skills that compete, can never win or have no case",
            "routing.overlap:OverlapView", "r o", "alt+l"),

    Command("debug.continue", "Continue", "Run on to the next breakpoint", "debugger.commands:resume",
            "d c", "f5", paused="c"),
    Command("debug.next", "Next step", "Pause before the next chain step", "debugger.commands:next_step",
            "d n", "f10", paused="n"),
    Command("debug.into", "Step into", "Pause at the next model or tool call", "debugger.commands:step_into",
            "d i", "alt+i,f11", paused="i"),
    Command("debug.edit", "Edit the paused turn…", "Its route, prompt, model or an output; or make it call a tool",
            "debugger.edit_commands:edit", "d e", "alt+d", paused="e"),
    Command("debug.rerun", "Rerun stale steps", "Those that ran before an output was edited, in a fork",
            "sessions.fork_commands:rerun_stale", "d a", paused="a"),
    Command("debug.request", "Read the request", "What the paused step is about to send",
            "debugger.edit_commands:read_request", "d r", "alt+g", paused="r"),
    Command("debug.stop", "Stop the turn", "Cancel it, running or paused", "debugger.commands:stop", "d x", paused="x"),
    Command("debug.step", "Inspect the step", "Its input, prompt, tools, model, calls and output",
            "panels.step_inspector:inspect_step", "d s"),
    Command("debug.rewind", "Rewind the turn", "Step backwards and forwards through the selected turn",
            "debugger.commands:rewind", "d w", "alt+w"),

    Command("sessions.browse", "Sessions…", "Search, reopen and continue a conversation", "sessions.browser:browse",
            "s s", "f4"),
    Command("sessions.again", "Run that turn again", "The selected turn, in a fork, on today's files and model",
            "sessions.fork_commands:run_again", "s r", "ctrl+r"),
    Command("sessions.fork", "Fork…", "The selected turn, from any step and on any model",
            "sessions.fork_commands:choose_fork", "s f", "alt+k"),
    Command("sessions.diff", "Diff", "This fork against its original, or two turns or sessions",
            "sessions.diff_dialog:choose_diff", "s d", "alt+c"),
    Command("checks.save", "Save as scenario", "Turn this conversation into a test that runs offline",
            "checks.save_dialog:save_scenario", "s t", "alt+s"),
    Command("sessions.export", "Export as Markdown", "This conversation, into sessions/", "sessions.browser:export",
            "s x", "alt+x"),

    Command("publish", "Publish", "See what changed since the last release, and release it",
            "publishing.releases:publish", "p p", "alt+p"),
    Command("publish.reach", "Did my change reach this turn?", "For each skill: sent, or where it was held back",
            "publishing.trace_change:did_it_reach", "p r", "alt+r"),
    Command("publish.history", "Release history", "Every publish and rollback", "publishing.releases:history", "p h"),
    Command("publish.rollback", "Roll back", "Publish the previous release again", "publishing.releases:rollback",
            "p b"),

    Command("layout.editor", "Hide or show the editor", "Give its room to the chat, or give it back",
            "customize:toggle_editor", "v e", "alt+h"),
    Command("layout.change", "Change layout", "Hide panes or move their borders", "customize:change_layout", "v l"),
    Command("theme", "Change theme", "From themes/ and the built-in ones", "customize:change_theme", "v t"),
    Command("keys", "Remap a key", "Give a command another shortcut", "customize:remap_key", "v k"),
]
# fmt: on

COMMANDS = {command.id: command for command in _TABLE}

FOOTERS = {
    "skills": {"edit.new": "New", "edit.open": "Open", "go.editor": "Editor", "go.chat": "Chat"},
    "editor": {"edit.save": "Save", "go.chat": "Chat", "edit.new": "New", "edit.open": "Open"},
    "chat": {"go.editor": "Editor", "go.panels": "Panels", "edit.new": "New", "chat.settings": "Switch"},
    "conversation": {
        "go.editor": "Editor",
        "go.panels": "Panels",
        "routing.why": "Why",
        "sessions.again": "Again",
        "chat.new": "New chat",
    },
    "panels": {"go.chat": "Chat", "go.panels": "Next panel", "layout.maximise": "Maximise"},
}
"""The commands that the footer shows while an area has the focus. A chat with turns is a `conversation`."""

OFFERS = ("chat.advice:turn_offers", "chat.staff:staff_offers", "routing.loads:teaching_offer")
"""Between turns, each gives the commands that the conversation calls for. The footer shows those first."""


def section_of(command: Command) -> str:
    """The heading that the help lists it under."""
    group, _, rest = command.menu.partition(" ")
    return GROUPS[group] if rest else "Studio"
