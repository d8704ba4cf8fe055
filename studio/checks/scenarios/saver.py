"""Saving a conversation as a scenario: drafted, redacted and tried offline before anything is written."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from studio.checks.scenarios.attachments import named_by_hash, saved_path
from studio.checks.scenarios.files import parse_scenario
from studio.checks.scenarios.from_session import scenario_text
from studio.checks.scenarios.outcomes import Outcome
from studio.checks.scenarios.runner import ScenarioRun, unanswered
from studio.checks.scenarios.suite import Suite
from studio.errors import InputError
from studio.events import ContextValue, Options
from studio.library.folder import CHECKS, RECORDINGS
from studio.library.library import Library
from studio.library.toml.literals import fits_toml
from studio.redaction.personal_data import looks_private
from studio.redaction.recordings import RecordingRedaction, private_in
from studio.replay.recording_file import RecordedTurn, format_recording, parse_recording, recording_path
from studio.sessions.file_format import spoken
from studio.sessions.session import Session
from studio.system.storage import write_atomically
from studio.text import count, fold
from studio.trace import TurnTrace
from studio.workspace import Workspace

_NAME = re.compile(r"\w[\w-]{0,80}(/\w[\w-]{0,80}){0,5}")


@dataclass(frozen=True)
class ScenarioDraft:
    """The text of a scenario and its recording, exactly as they would be saved."""

    scenario: str
    recording: str
    outcome: Outcome
    """How it fares offline, on today's skills."""
    replacements: dict[str, str]
    warnings: tuple[str, ...]


class ScenarioSaver:
    """Turns the finished turns of a session into a scenario and its recording."""

    def __init__(self, workspace: Workspace, session: Session, library: Library) -> None:
        self.workspace, self.library = workspace, library
        self.traces = list(filter(_is_whole, session.traces()))
        if not self.traces:
            raise InputError("there is nothing to save yet; send a message that a model answers first")
        self.history = spoken(session.header.history)
        self.left_out = len(session.turns) - len(self.traces)
        self.turns = [RecordedTurn.judged(trace) for trace in self.traces]
        attached = (item for turn in self.turns for item in turn.attachments)
        self.files = {saved_path(item): named_by_hash(item) for item in attached if item.data}

    def suggested_family(self) -> str:
        route = self.traces[0].route
        return (route.skills[0] if route and route.skills else "") or "general"

    def suggested_name(self) -> str:
        """An unused name made from the skills, since the message may be private."""
        stem = "-".join(re.findall(r"\w+", fold(" ".join(self.turns[0].route or ()))))[:60] or "chat"
        names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, 10**6))
        return next(name for name in names if not self._taken(name))

    def suggested_redactions(self) -> list[str]:
        senders = {turn.options.sender or "" for turn in self.turns} - self.library.config.senders.keys()
        elsewhere = looks_private([*(said.content for said in self.history), *sorted(senders)])
        return list(dict.fromkeys([*private_in(self.turns), *elsewhere]))

    async def draft(self, family: str, terms: Sequence[str] = ()) -> ScenarioDraft:
        redaction, scenario, recording = await asyncio.to_thread(self._texts, family, terms)
        file = parse_scenario(f"{CHECKS}draft.toml", scenario)
        if file.problems:
            outcome = Outcome(file, error=file.problems[0].message)
        else:
            env = replace(Suite(self.workspace).env(self.library), unsaved=self.files)
            outcome = await ScenarioRun(env, file, parse_recording(recording, file.name)).run()
        warnings = [
            f"'{term}' is still there, since the skills or studio.toml have it too"
            for term in redaction.still_in(scenario, recording)
        ]
        if self.files:
            warnings.append(f"{count(len(self.files), 'attached file')} will be saved too, unredacted")
        if edits := sum(len(turn.edits) for turn in self.turns):
            warnings.append(
                f"The recording repeats {count(edits, 'edit')} of the debugger; a real model's run will not"
            )
        if self.left_out:
            warnings.append(f"{count(self.left_out, 'turn')} left out: cancelled, or no model answered")
        return ScenarioDraft(scenario, recording, outcome, redaction.replacements, tuple(warnings))

    def _texts(self, family: str, terms: Sequence[str]) -> tuple[RecordingRedaction, str, str]:
        redaction, secrets = RecordingRedaction(terms, self.library), self.workspace.secrets(self.library)
        turns = [self._redacted(turn, redaction) for turn in self.turns]
        pairs = list(zip(turns, self.traces, strict=True))
        history = [redaction.fields(said, "content") for said in self.history]
        scenario = scenario_text(family.strip() or "general", pairs, self.library.config, history)
        return redaction, secrets.redact(scenario), secrets.redact(format_recording(turns))

    def _redacted(self, turn: RecordedTurn, redaction: RecordingRedaction) -> RecordedTurn:
        options = turn.options
        if sender := self.library.config.senders.get(options.sender or ""):
            # A declared sender's values come from studio.toml, so the scenario must override the redacted ones.
            touched = {key: value for key, value in sender.context.items() if redaction.value(value) != value}
            options = options.changed(context=touched | options.context)
        elif options.sender:
            options = redaction.fields(options, "sender")
        context = (*turn.context, *_beyond_toml(options))
        attachments = tuple(map(named_by_hash, turn.attachments))
        return redaction.recording(turn.changed(options=options, context=context, attachments=attachments))

    def check_name(self, name: str) -> None:
        if not _NAME.fullmatch(name) or f"{CHECKS}{name}".startswith(RECORDINGS):
            raise InputError(
                "name it with letters, digits and hyphens, such as sink-leak or guests/sink-leak"
            )
        if self._taken(name):
            raise InputError(f"{CHECKS}{name}.toml exists already; choose another name")

    def write(self, name: str, draft: ScenarioDraft) -> str:
        """Returns the scenario's path. Nothing is overwritten but a recording whose scenario is gone."""
        self.check_name(name)
        for path, attachment in self.files.items():
            write_atomically(self.workspace.root / path, attachment.data)
        write_atomically(self.workspace.root / recording_path(name), draft.recording)
        write_atomically(self.workspace.root / f"{CHECKS}{name}.toml", draft.scenario)
        return f"{CHECKS}{name}.toml"

    def _taken(self, name: str) -> bool:
        path = f"{CHECKS}{name}.toml"
        return path in self.workspace.draft.unsaved or (self.workspace.root / path).exists()


def _beyond_toml(options: Options) -> list[ContextValue]:
    """Supplied values that the scenario cannot hold. The recording gives them, as if a handler had."""
    unfit = {key: value for key, value in options.context.items() if not (value is None or fits_toml(value))}
    return [ContextValue(key=key, value=value, source="handler") for key, value in unfit.items()]


def _is_whole(trace: TurnTrace) -> bool:
    return trace.finished is not None and trace.finished.status != "cancelled" and not unanswered(trace)
