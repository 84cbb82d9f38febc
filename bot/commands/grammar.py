"""The one table of verbs and options. Parsing, errors, `help` and the docs all read it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bot.commands import model


@dataclass(frozen=True)
class Value:
    """What follows an option."""

    placeholder: str
    expected: str
    pattern: str
    convert: Callable[[str], object] = str
    choices: tuple[str, ...] = ()

    def accepts(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.IGNORECASE | re.ASCII) is not None


@dataclass(frozen=True)
class Option:
    spellings: tuple[str, ...]
    meaning: str
    value: Value | None = None
    into: str = ""  # the command's field that takes the value
    sets: Mapping[str, object] = field(default_factory=dict)  # fields set by its mere presence
    required: bool = False
    value_optional: bool = False

    @property
    def name(self) -> str:
        return self.spellings[0]

    def written(self, spelling: str) -> str:
        if self.value is None:
            return spelling
        placeholder = self.value.placeholder
        return f"{spelling} [{placeholder}]" if self.value_optional else f"{spelling} {placeholder}"


@dataclass(frozen=True)
class Verb:
    name: str
    build: Callable[..., model.Command]
    meaning: str
    options: tuple[Option, ...] = ()
    exclusive: tuple[tuple[str, ...], ...] = ()  # at most one option of each group may be given
    takes_names: bool = False
    mistaken_for: tuple[str, ...] = ()  # other bots' words: suggested, never run
    retired: Mapping[str, str] = field(default_factory=dict)  # old option -> today's

    @property
    def usage(self) -> str:
        options = (
            option.written(option.name) if option.required else f"[{option.written(option.name)}]"
            for option in self.options
        )
        return " ".join([self.name, *options, *(["NAME..."] if self.takes_names else [])])


def _one_of(*choices: str) -> Value:
    listed = ", ".join(f"`{choice}`" for choice in choices)
    return Value("CLASS", f"one of {listed}", "|".join(choices), str.lower, choices)


def _class_option(value: Value) -> Option:
    meaning = f"Its kind: {value.expected}"
    return Option(("-c", "--classification"), meaning, value, "classification", required=True)


_SHA = Value("SHA", "a commit id of 7 to 64 hex digits", r"[0-9a-f]{7,64}", str.lower)
_NUMBER = Value("N", "a whole number of at most six digits", r"[+-]?\d{1,6}", int)
_REASON = Value('"REASON"', "a reason of two words or more, in quotes", r"\S+(\s+\S+)+")
_MESSAGE = Value('"REASON"', "a reason, in quotes", r".+")
_ISSUE = Value("URL", "a link to an issue, or its number", r"https?://\S+|([\w.-]+/[\w.-]+)?#?\d+")
# git-check-ref-format's rules, and nothing that git could take for an option or a forced refspec.
_BRANCH = Value(
    "BRANCH",
    "a branch name",
    r"(?![-+/.]|@$)(?!.*(\.\.|//|/\.|@\{|\.lock(/|$)|[/.]$))[^\x00-\x20\x7f~^:?*\[\\]{1,255}",
)
_PIN = Option(("--sha",), "Name the head commit that you mean", _SHA, "sha")
_STACK_OPTIONS = (
    Option(("--stack",), "Take the open PRs that it is based on too", sets={"stack": True}),
    Option(
        ("--no-stack",), "Take this PR alone, with its base as the trunk", sets={"stack": False}
    ),
)
_STACK_CHOICE = ("--stack", "--no-stack")

_MERGE_OPTIONS = (
    Option(
        ("-g", "--green"),
        "Land only if every check is green: optional ones count, and nothing is excused",
        sets={"green": True},
    ),
    _PIN,
    Option(("-p", "--priority"), "Set a priority; higher goes first", _NUMBER, "priority"),
    Option(
        ("-i", "--ignore-current"),
        "Excuse the checks that are failing now",
        sets={"ignore_current": True},
    ),
    Option(("-f", "--force"), "Skip CI and merge blocks, never a review", _REASON, "force"),
    Option(
        ("-r", "--rebase"),
        "Rebase first, by default onto the base branch",
        _BRANCH,
        "rebase_onto",
        sets={"rebase": True},
        value_optional=True,
    ),
    *_STACK_OPTIONS,
)
_REVERT_OPTIONS = (
    Option(("-m", "--message"), "Say why", _MESSAGE, "message", required=True),
    _class_option(
        _one_of("nosignal", "ignoredsignal", "landrace", "weird", "ghfirst", "autorevert")
    ),
)
_REBASE_OPTIONS = (
    Option(("-b", "--branch", "--onto"), "Rebase onto this branch instead", _BRANCH, "onto"),
    Option(("-s", "--stable"), "Short for `-b viable/strict`", sets={"onto": "viable/strict"}),
    _PIN,
)
_PICK_OPTIONS = (
    Option(("--onto", "--into"), "The branch to copy it to", _BRANCH, "onto", required=True),
    _class_option(_one_of("regression", "critical", "fixnewfeature", "docs", "release")),
    Option(("--fixes",), "The issue that it fixes", _ISSUE, "fixes"),
)

VERBS = {
    verb.name: verb
    for verb in (
        Verb(
            "merge",
            model.Merge,
            "Wait for the checks, test the PR on top of the trunk, and land it",
            _MERGE_OPTIONS,
            exclusive=(("-g", "-i", "-f"), _STACK_CHOICE),
            mistaken_for=("land", "ship", "queue", "r+", "squash"),
            retired={"ic": "-i"},
        ),
        Verb(
            "cancel",
            model.Cancel,
            "Stop whatever waits on the PR: a merge, a try, a backport or a revert",
            mistaken_for=("stop", "abort", "dequeue", "unqueue", "r-"),
        ),
        Verb("status", model.Status, "Say what the PR is waiting for"),
        Verb("help", model.Help, "Show the commands"),
        Verb(
            "try",
            model.Try,
            "Test the PR on top of the trunk, without landing it",
            (_PIN, *_STACK_OPTIONS),
            exclusive=(_STACK_CHOICE,),
        ),
        Verb("revert", model.Revert, "Undo a landed PR", _REVERT_OPTIONS),
        Verb(
            "rebase",
            model.Rebase,
            "Rebase the PR onto its base branch",
            _REBASE_OPTIONS,
            exclusive=(("-b", "-s"),),
        ),
        Verb(
            "cherry-pick",
            model.CherryPick,
            "Open a PR that copies this one to another branch",
            _PICK_OPTIONS,
            mistaken_for=("backport",),
        ),
        Verb("label", model.Label, "Add labels; quote a name that has spaces", takes_names=True),
        Verb("drci", model.Drci, "Refresh the CI summary"),
    )
}
GENERAL_USAGE = " | ".join(VERBS)


def usage_table(handle: str) -> str:
    """Every command and option, as a Markdown table."""
    rows = ["| Command | Option | Meaning |", "|---|---|---|"]
    for verb in VERBS.values():
        names = " NAME..." if verb.takes_names else ""
        rows.append(f"| `@{handle.removeprefix('@')} {verb.name}{names}` | | {verb.meaning} |")
        for option in verb.options:
            spellings = ", ".join(f"`{option.written(each)}`" for each in option.spellings)
            note = " (required)" if option.required else ""
            rows.append(f"| | {spellings}{note} | {option.meaning} |")
    return "\n".join(rows)
