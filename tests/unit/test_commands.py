import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.commands import model as m
from bot.commands.grammar import VERBS, usage_table
from bot.commands.parse import MAX_COMMENT_LENGTH, parse

HANDLES = ("trunkline", "trunkline-acme")
MERGE = "@trunkline merge"


def read(body):
    return parse(body, HANDLES)


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("merge", m.Merge()),
        ("Merge.", m.Merge()),
        ("MERGE -G", m.Merge(green=True)),
        ("merge \u2014green", m.Merge(green=True)),
        ("merge \u2013g -g", m.Merge(green=True)),
        ("merge --sha ABCDEF1 -p -3", m.Merge(sha="abcdef1", priority=-3)),
        ("merge --sha=" + "a" * 64, m.Merge(sha="a" * 64)),
        ("merge --sha `abcdef1`", m.Merge(sha="abcdef1")),
        ("merge -r -i", m.Merge(rebase=True, ignore_current=True)),
        ("merge -r viable/Strict", m.Merge(rebase=True, rebase_onto="viable/Strict")),
        (
            "merge -f \u201cCI\u2019s down \u2014 ok.\u201d",
            m.Merge(force="CI\u2019s down \u2014 ok."),
        ),
        ("merge --force='it's only docs'", m.Merge(force="it's only docs")),
        ('merge -f "--help is \\"broken\\" now"', m.Merge(force='--help is "broken" now')),
        ("merge <!-- -g -->", m.Merge()),
        ("merge -h", m.Help()),
        ("help merge", m.Help()),
        ("cancel!", m.Cancel()),
        ("status", m.Status()),
        ("drci", m.Drci()),
        ("try --sha abcdef1", m.Try("abcdef1")),
        ('revert -m "Broke it" -c NoSignal', m.Revert("Broke it", "nosignal")),
        ("label @\ud800\0", m.Label(("@\ufffd\ufffd",))),
        ("rebase", m.Rebase()),
        ("rebase -s", m.Rebase("viable/strict")),
        ("rebase -b main", m.Rebase("main")),
        ("cherry\u2011pick --into v2.1 -c docs --fixes #7", m.CherryPick("v2.1", "docs", "#7")),
        ('label A, "B c" A', m.Label(("A", "B c"))),
    ],
)
def test_a_command_is_read_and_survives_storage(line, command):
    assert read(f"@trunkline {line}") == command
    assert msgspec.json.decode(msgspec.json.encode(command), type=m.Command) == command


@pytest.mark.parametrize(
    "body",
    [
        " @TrunkLine  merge \r\n",
        "\ufeff@trunkline\xa0merge\u200b",
        "\xa0\xa0\xa0\xa0@trunkline\u200d merge",
        "@trunkline-acme[bot] merge",
        "@trunkline, merge",
        f"LGTM\r{MERGE}\rThanks",
        f"{MERGE}\n{MERGE} ",
        f"{MERGE}\n---",
        f"- one thing\n{MERGE}",
        f"> ready?\n\n{MERGE}",
        f"> ready?\n>\n{MERGE}",
        f"an odd ` tick\n{MERGE}",
        f"`<code>` and `<!--`\n{MERGE}",
        f"```\n-----Original Message-----\n```\n{MERGE}",
        f"<details>\n\nlog\n\n</details>\n\n{MERGE}",
        f"On reflection, I like what you wrote:\n{MERGE}",
        f"{MERGE}\n\nOn 2 Jan, A <a@example.com> wrote:\n> @trunkline cancel",
        f"{MERGE}\n-- \n@trunkline cancel",
    ],
)
def test_merge_as_people_type_it(body):
    assert read(body) == m.Merge()


@pytest.mark.parametrize(
    "body",
    [
        "",
        f"please {MERGE}",
        "@trunkline-other merge",
        "@trunkline/team merge",
        "@\u200btrunkline merge",
        f"> {MERGE}",
        f"> they said\n{MERGE}",
        f"- > they said\n{MERGE}",
        f"```\n{MERGE}\n```",
        f"~~~\n\n{MERGE}",
        f"> quote\n```\n\n{MERGE}\n```",
        f"1. run\n   ```\n   {MERGE}\n   ```",
        f"    {MERGE}",
        f"`{MERGE}`",
        f"type ``\n{MERGE}\n`` here",
        f"<!--\n\n{MERGE}\n\n-->",
        f"hint <!--\n{MERGE}\nend -->",
        f"<div>\n<!--\n\n{MERGE}\n\n-->",
        f"<div>\n{MERGE}\n</div>",
        f"<blockquote>\n\n{MERGE}\n\n</blockquote>",
        f"type <code>\n{MERGE}\n</code>",
        f'see <a title="\n{MERGE}\n">this</a>',
        f'[a](b "\n{MERGE}\n")',
        f"[//]: # (\n{MERGE}\n)",
        f"No.\n\nOn Sat, 2 Jan 2027, A <a@example.com>\nwrote:\n\n{MERGE}",
        f"Nein.\n\nAm 2.1.2027 schrieb A ***@***.***>:\n\n{MERGE}",
        f"No.\n\n-----Original Message-----\n{MERGE}",
        f"No.\n________________\nFrom: A\nSent: Saturday\n\n{MERGE}",
    ],
)
def test_what_is_only_quoted_shown_or_hidden_is_no_command(body):
    assert read(body) is None


@pytest.mark.parametrize(
    ("line", "verb", "cause", "suggestion"),
    [
        ("", None, "No command", "help"),
        ("is great", None, "`is` is not a command", None),
        ("mrege --gren", "merge", "`mrege` is not a command", "merge --green"),
        ("stop", "cancel", "`stop` is not a command", "cancel"),
        ("merge after lunch", "merge", "`after` is not part of `merge`", None),
        ("merge?", "merge", "not a command", "merge"),
        ("merge green", "merge", "not part of", "merge --green"),
        ("merge -ic", "merge", "no option `-ic`", "merge -i"),
        ("merge --sha abc", "merge", "7 to 64 hex digits", None),
        ("merge --sha", "merge", "7 to 64 hex digits", None),
        ("merge -p 1 -p 2", "merge", "twice", None),
        ("merge -g -i", "merge", "`-g` and `-i` cannot", None),
        ("merge -f urgent fix", "merge", "two words or more, in quotes", None),
        ('merge -f "urgent fix', "merge", "not closed", None),
        ('rebase -b "--exec=x"', "rebase", "a branch name", None),
        ("rebase -b a..b", "rebase", "a branch name", None),
        ("revert", "revert", '`-m "REASON"` and `-c CLASS`', None),
        ('revert -m "x y" -c wierd', "revert", "one of", 'revert -m "x y" -c weird'),
        ("label", "label", "at least one", None),
        ("merge a`@all", "merge", "`a'@all`", None),
        ("merge " + "-g " * 1000, "merge", "2,000 characters", None),
        (f"merge\n{MERGE} -g", "merge", "different commands", None),
        ("merge\n" + "x" * MAX_COMMENT_LENGTH, None, "65,536 characters", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_gets_its_cause_and_the_nearest_spelling(line, verb, cause, suggestion):
    invalid = read(f"@trunkline {line}")
    assert (invalid.verb, invalid.suggestion) == (verb, suggestion)
    assert cause in invalid.cause


def test_cancel_wins_over_other_commands():
    assert read(f"{MERGE}\n@trunkline cancel\n@trunkline nonsense") == m.Cancel()


def test_usage_comes_from_the_grammar():
    assert read("@trunkline try it").usage == "try [--sha SHA] [--stack] [--no-stack]"
    table = usage_table("acme")
    assert all(f"`@acme {verb}" in table for verb in VERBS)
    assert "| | `-r [BRANCH]`, `--rebase [BRANCH]` |" in table


@pytest.mark.parametrize("unit", ["> ```\nb\n", "a <!--", "[", "<a ", "](", "On 1 ", "- "])
def test_a_command_is_found_after_hostile_markdown(unit):
    assert read(unit * (60_000 // len(unit)) + f"\n\n```\n```\n{MERGE}") == m.Merge()


LINES = ["", "a", "> a", ">", "> ```", "```", "~~~", "a `", "a ``", "- a", "    a", "# a", "---"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(LINES), max_size=6), st.lists(st.sampled_from(LINES), max_size=2))
def test_a_merge_is_always_plain_unquoted_text_to_a_full_markdown_parser(before, after):
    body = "\n".join([*before, MERGE, *after])
    if read(body) == m.Merge():
        above, _, _ = MarkdownIt().render(body).partition(MERGE)
        for tag in ("code", "blockquote"):
            assert above.count(f"<{tag}") == above.count(f"</{tag}>")
