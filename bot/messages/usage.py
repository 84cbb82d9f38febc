"""Replies about the commands themselves."""

from __future__ import annotations

from bot.commands.grammar import usage_table
from bot.commands.model import CherryPick, Command, Invalid
from bot.messages.text import code, moment


def help_text(handle: str) -> str:
    return (
        f"### Commands\nStart a line of a new comment or review with one.\n\n{usage_table(handle)}"
    )


def invalid(command: Invalid, handle: str) -> str:
    title = "Merge failed" if command.verb == "merge" else "Command not understood"
    lines = [f"### {title}\n{command.cause}"]
    if command.suggestion:
        lines.append(f"Did you mean {code(f'@{handle} {command.suggestion}')}?")
    lines.append(
        f"Usage:\n```\n@{handle} {command.usage}\n```\n`@{handle} help` lists all commands."
    )
    return "\n\n".join(lines)


SHORT_OF_WRITES = (
    "GitHub's rate limit leaves me few writes for now, so this merge may be delayed, and this "
    "comment may fall behind. The `status` command gives the present state."
)


def delayed(why: str, deadline: float) -> str:
    return (
        f"I cannot act on this command yet: {code(why)}\n\n"
        f"It is kept, and I go on trying until {moment(deadline)}."
    )


def left_unfinished(command: Command, why: str) -> str:
    return (
        f"### {_verb(command)} failed\nI tried for hours to finish this command, and have stopped: "
        f"{code(why)}\n\nCheck how far it got before you give it again."
    )


def gave_up(command: Command, why: str) -> str:
    return (
        f"### {_verb(command)} failed\nI could not act on this command: {code(why)}\n\n"
        "Please give it again."
    )


def _verb(command: Command) -> str:
    return "Cherry-pick" if isinstance(command, CherryPick) else type(command).__name__
