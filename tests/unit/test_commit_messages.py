import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.messages import text
from bot.messages.commits import co_authors_of, commit_message
from bot.messages.description import resolved_issues
from tests.harness import git_trailers

TEMPLATE = "$title (#$number)\n\n$body\n\nApproved-by: $approvers\nStack: $stack\n$co_authors"
AT = "@\N{ZERO WIDTH SPACE}"


def message(template=TEMPLATE, **changes):
    facts = {
        "title": "Fix it",
        "number": 7,
        "body": "",
        "url": "https://example.com/pull/7",
        "author": "writer",
        "branch": "fix",
        "approvers": [],
        "web_url": "https://example.com/",
        "co_authors": [],
    }
    return commit_message(template, **facts | changes)


def test_lines_with_nothing_to_say_are_dropped():
    assert message() == "Fix it (#7)"


def test_every_placeholder_is_filled_once():
    template = "$title $url $author $branch\n$approvers; $approver_urls; $stack $$5"
    assert message(template, title="$body\n[skip ci]", approvers=["a", "b"], stack=[1, 2]) == (
        "$body (skip ci) https://example.com/pull/7 writer fix\n"
        "a, b; https://example.com/a, https://example.com/b; #1, #2 $5"
    )


def test_an_emoji_a_comment_a_mention_and_a_trailer():
    body = "🎉 Done<!-- hidden -->, @reviewer\r\n\r\nco-authored-by: B <b@example.com>\r\n"
    people = [("A", "a@example.com"), ("B", "B@example.com")]
    assert message(body=body, approvers=["reviewer"], co_authors=people) == (
        f"Fix it (#7)\n\n🎉 Done, {AT}reviewer\n\nApproved-by: reviewer\n"
        "Co-authored-by: A <a@example.com>\nCo-authored-by: B <B@example.com>"
    )


@pytest.mark.parametrize("template", ["$title\n$co_authors", "$title\n\n$body\n$co_authors"])
def test_git_sees_the_co_authors_as_trailers(template):
    result = message(template, title="fix: it", body="Co-authored-by: B <b@example.com>\nText")
    parse = ["git", "interpret-trailers", "--parse"]
    assert subprocess.check_output(parse, input=result + "\n", text=True) == (
        "Co-authored-by: B <b@example.com>\n"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a\n<!--\n```\nb\n-->\nc", "a\nc"),
        ("a <!-- ` --> b <!-- ` --> c", "a  b  c"),
        ("it`s\n\n<!-- x -->\nit`s", "it`s\n\nit`s"),
        ("a\0b\n\n \n\n\nc", "ab\n\nc"),
        ("a\ncc @b @org/team, @c\nd", "a\nd"),
        ("cc @b, this breaks the cache", f"cc {AT}b, this breaks the cache"),
        ("Stack from [ghstack](https://x) (oldest at bottom):\n* #2\n* __->__ #1\n\na", "a"),
        ("[Skip CI] [no<!-- --> ci]\nskip-checks: true", "(Skip CI) (no ci)\nskip checks: true"),
        ("@<!-- -->a _@b_ (@org/team)", f"{AT}a _{AT}b_ ({AT}org/team)"),
    ],
)
def test_descriptions_are_cleaned(body, expected):
    assert message("$body", body=body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "Use `<!-- this -->` or ``a ` <!-- b -->``",
        "```html\n<!-- kept -->\ncc @\n```\nafter",
        "Code:\n\n    <!-- kept -->\n    <!-- too -->",
        "An open <!-- comment",
        "a@example.com, a_@example.com, <1+b[bot]@example.com>, https://example.com/@c",
        "Stack trace:\n* frame one\n\n# Heading",
        "Co-authored-by: B <b@example.com>",
    ],
)
def test_other_text_is_intact(body):
    assert message("$body", body=body) == body


@pytest.mark.parametrize(
    "unit", ["<!--", "`a``", "<!-- -->", " ", "cc @a ", "<a", "\n", "@a.", "`"]
)
def test_a_huge_repetitive_description_does_not_hang(unit):
    assert message(body=unit * 20_000 + "!").endswith("!")


TRAILERS = [
    "Signed-off-by: Ada <ada@example.com>",
    "Co-authored-by: Bob <bob@example.com>",
    "Change-Id: I12ab",
    "Fixes: 0123abc (the cache)",
    "Reviewed-on: a long value\n  that is folded",
]
PROSE = [
    *("Why it matters.", "---", "--- a/file", "# Heading", "https://example.com/x", "    code"),
    *("BREAKING CHANGE: it needs a disk", "Fixes #1", "(cherry picked from commit 0123abc)"),
    "skip-checks: true",
]
PARAGRAPHS = st.lists(st.sampled_from(TRAILERS + PROSE), min_size=1, max_size=3).map("\n".join)
BODIES = st.lists(PARAGRAPHS, max_size=3).map("\n\n".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(BODIES.map("Subject\n\n{}".format), min_size=1, max_size=3),
    BODIES,
    st.sampled_from(["$title", "$title\n\n$body", "$title\n\n$commits", "$title\n\n$first_body"]),
)
def test_git_finds_every_trailer_of_the_squashed_commits_once(commits, body, template):
    result = message(template, body=body, commits=commits, squashed=commits)
    expected = {it for commit in commits for it in git_trailers(commit, "--no-divider")}
    expected = {it for it in expected if not it.startswith(("https:", "skip-checks"))}
    found = git_trailers(result)
    assert expected <= set(found)
    assert all(found.count(trailer) == 1 for trailer in expected)
    assert "skip-checks" not in result


def test_an_editors_scissors_line_hides_no_trailer():
    body, commits = f"# {'-' * 24} >8 {'-' * 24}", [f"Subject\n\n{TRAILERS[0]}"]
    assert git_trailers(message(body=body, squashed=commits)) == TRAILERS[:1]


def test_a_pr_cannot_add_to_the_trailers_that_the_template_writes():
    commits = ["Subject\n\nApproved-by: boss\nSigned-off-by: Ada <ada@example.com>"]
    assert git_trailers(message(approvers=["reviewer"], commits=commits, squashed=commits)) == [
        "Approved-by: reviewer",
        "Signed-off-by: Ada <ada@example.com>",
    ]


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("Jos\udce9 \udc81", "José \ufffd"),
        ("\x1b[31mRed\x1b[0m \x1b\x07\x9b!", "Red !"),
        ("\ufeffa\u202eb\u2028c \ud800", "ab c \ufffd"),
        ("日本語 👩\u200d💻", "日本語 👩\u200d💻"),
    ],
)
def test_any_text_becomes_clean_text(raw, clean):
    people = [(raw, "a@example.com")]
    assert message(
        "$title\n\n$commits", title=raw, commits=[raw], squashed=[], co_authors=people
    ) == (f"{clean}\n\n* {clean}\n\nCo-authored-by: {clean} <a@example.com>")


@pytest.mark.parametrize(
    ("body", "issues"),
    [
        ("Fixes #1, CLOSES: #2 and resolved GH-3. See #4", [1, 2, 3]),
        ("fix https://example.com/Demo/App/issues/1\r\nfix demo/app#1", [1]),
        ("prefixes #1 `fixes #2` <!-- fixes #3 -->\n```\nfixes #4\n```\nfixes #5x", []),
        ("fixes https://example.org/demo/app/issues/1, fixes demo/..#2", []),
    ],
)
def test_closing_keywords_count_in_prose(body, issues):
    found = resolved_issues(body, "https://example.com", "demo/App")
    assert found == [("demo/app", number) for number in issues]


def test_co_authors_come_from_commits_and_their_trailers():
    commits = [
        ("Main", "MAIN@example.com", "x\r\n\r\nCo-Authored-By: B <b@example.com>\r\n"),
        ("C", "c@example.com", "y\n\nCo-authored-by: Again <B@example.com>"),
    ]
    assert co_authors_of(commits, "main@example.com") == [
        ("B", "b@example.com"),
        ("C", "c@example.com"),
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("`|\\\n\r []():<>*@a\0"))
def test_any_text_stays_one_span_in_a_table_or_a_link(words):
    markdown = MarkdownIt().enable("table")

    def kinds(source):
        return [child.type for token in markdown.parse(source) for child in token.children or []]

    assert kinds(f"| {text.code(words)} |\n|-|") == kinds(text.code(words)) == ["code_inline"]
    linked = text.link(words, f"https://example.com/{words}")
    assert kinds(linked) == ["link_open", "code_inline", "link_close"]


def test_small_pieces_of_text():
    assert text.link("a", "javascript:alert(1)") == "`a`"
    assert len(text.code("a" * 10_000)) == 302
    assert [text.listed("abcde"[:n], 2) for n in (0, 1, 2, 5)] == [
        "",
        "a",
        "a and b",
        "a, b and 3 more",
    ]
    assert text.short("0123456789") == "`0123456`"
    assert text.moment(0) == "1970-01-01 00:00 UTC"
    assert ", ".join(map(text.duration, (-1, 1, 300, 3600, 4500, 7000, 200_000))) == (
        "0 seconds, 1 second, 5 minutes, 1 hour, 75 minutes, 2 hours, 2 days"
    )


def test_a_long_comment_is_cut_between_lines():
    fitted = text.fit("`@line`\n" * 10_000)
    assert len(fitted) <= text.COMMENT_LIMIT
    assert fitted.endswith("`@line`\n\n… (cut short to fit in a comment)")
