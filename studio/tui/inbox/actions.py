"""What the labelling keys do. Each takes its messages at once, and the writes follow in the order of the keys."""

import asyncio
from collections.abc import Callable, Sequence

from studio.errors import InputError
from studio.inbox.labelling import LabelChange, Labeller
from studio.inbox.message_groups import Entry
from studio.text import NO_SKILL, count, one_line
from studio.tui.dialogs import Choice, ask, confirm, pick
from studio.tui.editor.api import editor_of
from studio.tui.inbox.message_browser import MessageBrowser
from studio.tui.inbox.suggestion import suggest


class LabellingActions:
    """Acts on what the browser has marked or highlighted."""

    def __init__(self, browser: MessageBrowser) -> None:
        self.browser, self.model, self.state = browser, browser.model, browser.model.state
        self._in_order = asyncio.Lock()
        self._latest_skill = ""

    async def no_skill(self) -> None:
        await self._label(self._targets(), lambda _: (), trusted=self.browser.on_topic)

    async def agree(self) -> None:
        if self.browser.on_topic and (group := self.browser.group) and group.is_label:
            await self.new()
        else:
            await self._label(self._targets(), lambda entry: entry.proposed, trusted=False)

    async def candidate(self, number: int) -> None:
        if (entry := self.browser.entry) and number <= len(entry.route.candidates):
            await self._label(self._targets(), lambda _: (entry.route.candidates[number - 1][0],))

    async def send(self) -> None:
        entries, skills = self._targets(), self.state.runnable.skills
        near = [name for entry in entries[:3] for name, _ in entry.route.candidates]
        choices = [
            Choice(name, name, one_line(skills[name].spec.description))
            for name in dict.fromkeys([*near[:1], self._latest_skill, *near, *skills])
            if name in skills and skills[name].spec.routing in ("match", "fallback")
        ]
        title = f"Send {count(len(entries), 'message')} to a skill, or name a new one"
        if choice := await pick(self.state.app, title, [*choices, Choice(NO_SKILL, "")], free_text=True):
            self._latest_skill = name = choice.value
            if name and name not in skills:
                await self._create(name, entries)
            else:
                await self._label(entries, lambda _: (name,) if name else ())

    async def new(self) -> None:
        entries, group = self._targets(), self.browser.group
        help = f"From {count(len(entries), 'distinct message')}. A quarter are held out, to measure it."
        proposed = group.name if group and group.could_be_skill else ""
        if name := await ask(self.state.app, "Name the new skill", proposed, help):
            await self._create(name, entries)

    async def suggest(self) -> None:
        if (group := self.browser.group) and (accepted := await suggest(self.model, group)):
            await self._write(lambda _: accepted)

    async def undo(self) -> None:
        self.state.app.release_input()
        async with self._in_order:
            await self._written(f"Undone: {self.model.undo.undo()}")

    async def edit(self) -> None:
        entry, group = self.browser.entry, self.browser.group
        label = entry and self.model.labels.of(entry)
        names = (
            label.skills if label else entry.route.skills if entry else [group.skill or ""] if group else []
        )
        name = next(filter(None, names), self._latest_skill)
        if not (skill := self.state.library.named.get(name)):
            raise InputError("Move to a skill under Coverage, or to a message that has one.")
        self.state.open_file(skill.path)

    def _targets(self) -> list[Entry]:
        if not (entries := self.browser.targets()):
            raise InputError("There is no unlabelled message here.")
        return entries

    async def _create(self, name: str, entries: Sequence[Entry]) -> None:
        before = set(self.state.runnable.skills)
        await self._write(lambda labeller: labeller.new_skill(name, entries))
        self._latest_skill = next((new for new in self.state.runnable.skills if new not in before), "")
        self.browser.unmark()

    async def _label(
        self, entries: Sequence[Entry], skills: Callable[[Entry], tuple[str, ...]], *, trusted: bool = True
    ) -> None:
        """Unless `trusted`, one key does not label a whole group without a question."""
        question = f"Label all {len(entries):,} messages of this group?"
        is_safe = trusted or len(entries) == 1 or self.browser.marked
        if is_safe or await confirm(self.state.app, "Label in bulk", question, "Label them"):
            self.browser.move_on()
            await self._write(lambda labeller: labeller.label([(entry, skills(entry)) for entry in entries]))

    async def _write(self, prepare: Callable[[Labeller], LabelChange]) -> None:
        self.state.app.release_input()
        async with self._in_order:
            labelling = await asyncio.to_thread(prepare, await self.model.labeller())
            self.model.undo.apply(labelling)
            await self._written(labelling.summary)

    async def _written(self, summary: str) -> None:
        editor_of(self.state).redraw()
        await self.model.labeller()
        self.model.latest_action = summary
        self.model.changed()
        await self.state.caught_up()
        self.model.refresh()
