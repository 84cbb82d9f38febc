"""What a comment can ask for. Commands are stored as JSON, tagged with their class name."""

import msgspec


class _Command(msgspec.Struct, frozen=True, tag=True):
    pass


class Merge(_Command, frozen=True):
    green: bool = False
    sha: str | None = None
    priority: int = 0
    ignore_current: bool = False
    force: str | None = None  # the reason given
    rebase: bool = False
    rebase_onto: str | None = None  # None: the PR's base
    stack: bool | None = None  # None: as the signs say


class Cancel(_Command, frozen=True):
    pass


class Status(_Command, frozen=True):
    pass


class Help(_Command, frozen=True):
    pass


class Try(_Command, frozen=True):
    sha: str | None = None
    stack: bool | None = None


class Revert(_Command, frozen=True):
    message: str
    classification: str


class Rebase(_Command, frozen=True):
    onto: str | None = None  # None: the PR's base
    sha: str | None = None


class CherryPick(_Command, frozen=True):
    onto: str
    classification: str
    fixes: str | None = None


class Label(_Command, frozen=True):
    names: tuple[str, ...]


class Drci(_Command, frozen=True):
    pass


class Invalid(_Command, frozen=True):
    """A line addressed to the bot that is no command. Only `cause` is Markdown."""

    verb: str | None  # the verb that was typed, or the nearest one
    cause: str
    suggestion: str | None  # a valid command, without the handle: "merge --green"
    usage: str  # one line, without the handle


Command = (
    Merge | Cancel | Status | Help | Try | Revert | Rebase | CherryPick | Label | Drci | Invalid
)
