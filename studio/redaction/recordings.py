"""Keeping private text out of a scenario's recording, which goes into version control."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from studio.events import Edited, GuardChecked
from studio.library.folder import HANDLERS
from studio.library.json_data.values import as_text
from studio.library.library import Library
from studio.messages import Record
from studio.planning.compose import READ_RESOURCE
from studio.redaction.personal_data import Redaction, looks_private

if TYPE_CHECKING:
    from studio.replay.recording import RecordedAnswer, RecordedCall, RecordedStep
    from studio.replay.recording_file import Ending, RecordedTurn

AnyRecord = TypeVar("AnyRecord", bound=Record)


def private_in(turns: Iterable[RecordedTurn]) -> list[str]:
    """What looks private in the messages, context, calls and answers of these turns."""
    texts = []
    for turn in turns:
        texts += [turn.message, *map(as_text, (turn.options.context, *(item.value for item in turn.context)))]
        texts += [turn.options.staff.text] if turn.options.staff else []
        texts += [edit.after for edit in turn.edits]
        for step in turn.steps.values():
            texts += [text for call in step.calls for text in (call.arguments, call.result)]
            texts += [answer.text for answer in step.answers]
            texts += [call.arguments for answer in step.answers for call in answer.calls]
        texts += [call.result for call in (*turn.ending.setup, *turn.ending.afterwards)]
    return looks_private(texts)


def redact_live_run(
    turns: list[RecordedTurn], scenario: str, library: Library
) -> tuple[list[RecordedTurn], int]:
    """The turns without the private data that the run brought in, and how many terms that was.

    What the scenario, the skills or studio.toml hold stays, since an offline run will meet it again."""
    calls = (call for turn in turns for step in turn.steps.values() for call in step.calls)
    resources = (call.result for call in calls if call.name == READ_RESOURCE)
    files = (file.text for path, file in library.parsed_files.items() if path != HANDLERS)
    written = "\n".join([scenario, *files, *resources]).lower()
    redaction = RecordingRedaction(
        (term for term in private_in(turns) if term.lower() not in written), library
    )
    return list(map(redaction.recording, turns)), len(redaction.replacements)


class RecordingRedaction(Redaction):
    """Redacts what people, models and tools said in a recording, and leaves what the author wrote."""

    def __init__(self, terms: Iterable[str], library: Library) -> None:
        super().__init__(terms)
        prompts = library.config.prompts() + [skill.spec.prompt for skill in library.named.values()]
        self._authored = {line.strip() for prompt in prompts for line in prompt.split("\n")}

    def prompt(self, text: str) -> str:
        """A line that the author wrote stays: it is in the skills anyway, and tomorrow's request will have it."""
        return "\n".join(
            line if line.strip() in self._authored else self.text(line) for line in text.split("\n")
        )

    def recording(self, turn: RecordedTurn) -> RecordedTurn:
        context = self.value(turn.options.context, kept_keys=True)
        staff = turn.options.staff and self.fields(turn.options.staff, "text")
        return self.fields(
            turn,
            "message",
            options=self.fields(turn.options, context=context, staff=staff),
            context=tuple(self.fields(entry, "value", "error") for entry in turn.context),
            router=tuple(map(self._answer, turn.router)),
            edits=tuple(map(self._edit, turn.edits)),
            guards=tuple(map(self._guard, turn.guards)),
            steps={name: self._step(step) for name, step in turn.steps.items()},
            judgement=turn.judgement and self.fields(turn.judgement, "reason"),
            ending=self._ending(turn.ending),
        )

    def _edit(self, edit: Edited) -> Edited:
        if edit.what in ("route", "model"):
            return edit
        spot = self.fields(edit.spot, "failure")
        if edit.what == "prompt":
            return edit.changed(spot=spot, before=self.prompt(edit.before), after=self.prompt(edit.after))
        return self.fields(edit, "before", "after", spot=spot)

    def _guard(self, check: GuardChecked) -> GuardChecked:
        """A digest would give a short private text away, and would not fit the redacted one."""
        return self.fields(check, "reason", text="" if self.replacements else check.text)

    def _ending(self, ending: Ending) -> Ending:
        return ending.changed(
            setup=self._calls(ending.setup),
            afterwards=self._calls(ending.afterwards),
            judgement=ending.judgement and self.fields(ending.judgement, "reason"),
        )

    def _calls(self, calls: Iterable[RecordedCall]) -> tuple[RecordedCall, ...]:
        return tuple(self.fields(call, "arguments", "result") for call in calls)

    def _step(self, step: RecordedStep) -> RecordedStep:
        calls = self._calls(step.calls)
        texts = {"prompt": self.prompt(step.prompt), "input": step.input and self.prompt(step.input)}
        return self.fields(step, **texts, answers=tuple(map(self._answer, step.answers)), calls=calls)

    def _answer(self, answer: RecordedAnswer) -> RecordedAnswer:
        calls = tuple(self.fields(call, "arguments") for call in answer.calls)
        return self.fields(answer, "text", calls=calls)

    def fields(self, record: AnyRecord, *names: str, **replaced: Any) -> AnyRecord:
        """A copy of the record with the named fields redacted, and the others replaced as given."""
        redacted = {name: self.value(getattr(record, name)) for name in names}
        return record.changed(**redacted | replaced)
