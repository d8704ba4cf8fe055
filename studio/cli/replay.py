"""`studio replay`, `studio fork` and `studio diff`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studio.cli.output import CROSS, TICK, Piece, command, diff_line, note, print_json, print_table, say
from studio.cli.sessions import open_session
from studio.cli.shell_completion import names_of
from studio.cli.turn_options import published_option
from studio.errors import InputError
from studio.text import count, one_line

if TYPE_CHECKING:
    from studio.replay.session_diff import DiffRow, TurnDiff
    from studio.sessions.session import Session

_CELL = 44


@command()
@click.argument("id", shell_complete=names_of("sessions"))
@published_option
def replay(folder: Path, /, id: str, published: bool, as_json: bool) -> None:
    """Run a session through today's skills, offline, and stop at the first difference.

    Models and tools answer from the recording. Exits with 1 if a route, prompt, tool or model has changed."""
    import asyncio

    from studio.replay.replay import replay_session
    from studio.workspace import Workspace

    workspace, session = Workspace(folder, published=published), open_session(folder, id)
    turns, difference = asyncio.run(replay_session(workspace, session, workspace.library()))
    if as_json:
        found = difference and {"turn": turns, **difference.model_dump(), "diff": difference.lines}
        print_json({"session": session.id, "turns": turns, "same": difference is None, "difference": found})
    elif difference:
        say(CROSS, (f"turn {turns}: {difference.headline}", "bold"), ("  - recorded, + now", "dim"))
        say((f"  {one_line(session.turns[turns - 1].message, 100)}", "dim"))
        _print_changes(difference.lines)
    else:
        say(TICK, f"{count(turns, 'turn')} replayed with the same routes, prompts, tools and models")
    sys.exit(1 if difference else 0)


@command()
@click.argument("id", shell_complete=names_of("sessions"))
@click.option("--turn", "number", type=int, metavar="N", help="The turn to run again. Default: the last.")
@click.option("--step", metavar="SKILL", help="Run from this step on. Earlier ones come from the recording.")
@click.option("--llm", metavar="MODEL", help="Use this model, alias or chain for the steps that run.")
@click.option("--message", help="Send this in place of the turn's message.")
@click.option("--yes", "-y", is_flag=True, help="Approve tool calls that the recording lacks.")
@published_option
def fork(folder: Path, /, id: str, yes: bool, published: bool, as_json: bool, **where: Any) -> None:
    """Run a turn again in a new session, on today's skills. The original is untouched."""
    from studio.cli.turn_printer import TerminalSupervisor, watch
    from studio.replay.fork import fork as fork_of
    from studio.workspace import Workspace

    workspace, original = Workspace(folder, published=published), open_session(folder, id)
    forked = fork_of(workspace, original, supervisor=TerminalSupervisor(approve_all=yes), **where)
    status = watch(workspace, forked.turn, as_json)
    if not as_json:
        note(f"compare them: studio diff {original.id} {forked.session.id}")
    sys.exit(0 if status == "ok" else 1)


@command()
@click.argument("a", shell_complete=names_of("sessions"))
@click.argument("b", shell_complete=names_of("sessions"))
def diff(folder: Path, /, a: str, b: str, as_json: bool) -> None:
    """Compare two sessions step by step. Write ID:N for a single turn."""
    from studio.replay.session_diff import diff_sessions, diff_turns

    (left, first), (right, second) = _open_turn(folder, a), _open_turn(folder, b)
    if first or second:
        turns = [diff_turns(left, first or len(left.turns), right, second or len(right.turns))]
    else:
        turns = list(diff_sessions(left, right))
    if as_json:
        same = not any(turn.differs for turn in turns)
        return print_json({"a": left.id, "b": right.id, "same": same, "turns": list(map(_as_json, turns))})
    say(("A ", "red"), left.id, ("   B ", "green"), right.id)
    for turn in turns:
        if turn.differs or turn is turns[-1]:
            _print_turn(turn)
        else:
            say((f"= {turn.title} is the same: {one_line(turn.rows[0].a, 60)}", "dim"))
    return None


def _open_turn(folder: Path, name: str) -> tuple["Session", int | None]:
    id, colon, turn = name.partition(":")
    session = open_session(folder, id)
    if colon and not (turn.isdecimal() and len(turn) < 10 and 1 <= int(turn) <= len(session.turns)):
        raise InputError(f"session {session.id} has {count(len(session.turns), 'turn')}, so no turn '{turn}'")
    return session, int(turn) if colon else None


def _as_json(turn: "TurnDiff") -> dict[str, Any]:
    def facts(rows: list["DiffRow"]) -> dict[str, Any]:
        return {row.aspect: {"a": row.a, "b": row.b, "differs": row.differs} for row in rows}

    steps = [{"step": name, **facts(rows)} for name, rows in turn.steps.items()]
    return {"a": turn.a, "b": turn.b, "same": not turn.differs, **facts(turn.rows), "steps": steps}


def _print_turn(turn: "TurnDiff") -> None:
    table: list[list[Piece]] = []
    long: list[tuple[str, DiffRow]] = []
    for title, rows in {turn.title: turn.rows, **turn.steps}.items():
        table.append([(title, "bold"), "", ""])
        for row in rows:
            a, b = row.excerpts(_CELL)
            if not row.differs:
                table.append([(f"  {row.aspect}", "dim"), (a, "dim"), (b, "dim")])
                continue
            table.append([(f"≠ {row.aspect}", "yellow"), (a, "red"), (b, "green")])
            if row.a and row.b and (a, b) != (row.a, row.b):
                long.append((title, row))
    say()
    print_table(table)
    for title, row in long:
        say("\n", (f"{title}: {row.aspect}", "bold"), ("  - A, + B", "dim"))
        _print_changes(row.lines)


def _print_changes(lines: list[str]) -> None:
    for line in lines:
        say("  ", diff_line(line))
