import random
from fnmatch import fnmatchcase

import pytest

from bot.config.model import parse_config
from bot.config.yaml_tree import ConfigError
from bot.gate.codeowners import CodeOwners
from bot.github.issues import PullDetails
from bot.github.workflow_runs import ActionsRun, FailedJob
from bot.housekeeping import ci_retry
from bot.housekeeping.cc_line import parse_subscriptions, subscribers, with_cc
from bot.housekeeping.ci_cancel import belongs_to
from bot.housekeeping.files import check_file, parse_implications, parse_probot
from bot.housekeeping.label_rules import implied_labels, matching_rules
from bot.housekeeping.labeler_file import parse_labeler
from bot.housekeeping.review_requests import MAX_REVIEWERS, reviewers_to_ask
from bot.housekeeping.settings import build_settings
from bot.housekeeping.template import judge_description
from bot.patterns import PathGlob, PathGlobSet
from bot.workflows.labels import runs_labeler
from tests.housekeeping.helpers import ROOT, as_people_save, real

PADDLE = parse_config((ROOT / "config/paddle-style.yml").read_bytes()).chores.template
FILLED = "### PR Category\nCINN\n### PR Types\nDocs\n### Description\nWords\n"


def fits(text, path, dot=False):
    glob = PathGlob.parse(text, dot=dot)
    return bool(PathGlobSet([glob]).select([path])[glob])


def labelled(text, *files, branch="topic"):
    pull = PullDetails("0" * 40, branch, None, False, "main", False, False, ())
    return [rule.label for rule in matching_rules(parse_labeler(text.encode()), pull, files, ())]


def faults(body):
    return [(f.section.heading, f.kind, *f.names) for f in judge_description(body, PADDLE)]


@pytest.mark.parametrize(
    ("glob", "yes", "no"),
    [
        ("a/**", "a/b a/b/c", "a ab/c x/a/b a/.b a/.b/c"),
        ("*.md", "a.md", "d/a.md .md .a.md aXmd"),
        ("**/*.{js,ts}", "a.js d/e/a.ts", "a.jsx .d/a.js"),
        ("a/**/b", "a/b a/x/y/b", "a/xb"),
        (".ci/**", ".ci/a", "xci/a"),
        ("./v[0-9]?", "v1a", "va1 v1/"),
        ("[!a]", "b", "a ."),
        ("!docs/**", "src/a", "docs/a"),
        ("a.@(c|h)", "a.c a.h", "a.ch"),
        ("+(a|b).*(x)", "ab. a.xx", ".x"),
        (r"\*(x)", "*(x)", "a(x)"),
        ("third_party/ideep", "third_party/ideep", "third_party/ideep/a"),
    ],
)
def test_globs_cover_the_whole_path(glob, yes, no):
    assert [path for path in yes.split() if not fits(glob, path)] == []
    assert [path for path in no.split() if fits(glob, path)] == []


def test_globs_agree_with_a_plain_matcher():
    def plainly(globs, names):
        if not globs or not names:
            return not globs and not names
        if globs[0] == "**":
            skipped = len(globs) > 1 and plainly(globs[1:], names)
            return skipped or plainly(globs, names[1:]) or len(globs) == len(names) == 1
        return fnmatchcase(names[0], globs[0]) and plainly(globs[1:], names[1:])

    chance = random.Random(1)

    def some(parts):
        return chance.choices(parts.split(), k=chance.randint(1, 4))

    paths = [some("a b ab .a a.b") for _ in range(60)]
    for _ in range(150):
        parts = some("** * a a* *b ? .a *.* [ab]")
        glob = PathGlob.parse("/".join(parts), dot=True)
        mask = PathGlobSet([glob]).select(["/".join(path) for path in paths])[glob]
        assert [bool(mask >> n & 1) for n in range(60)] == [plainly(parts, p) for p in paths], parts


def test_the_actions_present_dialect():
    rules = """
docs:
- changed-files:
  - any-glob-to-any-file: ['**/*.md', docs/**]
only docs:
- changed-files:
  - any-glob-to-all-files: '**/*.md'
source:
- changed-files:
  - all-globs-to-any-file: [src/**, '!src/docs/**']
feature:
- head-branch: ['^feature']
- changed-files: [{any-glob-to-any-file: features/*}]
release:
- all:
  - base-branch: main
  - changed-files: [{all-globs-to-all-files: ['*', '!*.py']}]
"""
    assert labelled(rules, ".github/a.md") == ["docs", "only docs"]
    assert labelled(rules, "src/docs/a.md", "b.py") == ["docs"]
    assert labelled(rules, "src/a.py", branch="feature/x") == ["source", "feature"]
    assert labelled(rules, "features/a") == ["feature"]
    assert labelled(rules, "VERSION") == ["release"]
    assert labelled(rules) == []
    for limit in "max-files-changed", "changed-files-labels-limit":
        assert labelled(f"{limit}: 1{rules}", "a.md", "b.md") == []
        assert labelled(f"{limit}: 3{rules}", "a.md", "b.md") == ["docs", "only docs", "release"]


def test_the_actions_older_dialect():
    rules = "one: a/*\ntwo:\n- b/*\n- any: [src/**, '!src/docs/*']\n  all: ['!src/main.js']\n"
    assert labelled(rules, "a/x", "b/x") == ["one", "two"]
    assert labelled(rules, "src/a.js") == ["two"]
    assert labelled(rules, "src/docs/a") == labelled(rules, "src/a.js", "src/main.js") == []


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("labeler.yml", "- a", "line 1: the file needs `label: globs` pairs"),
        ("labeler.yml", "a:\n- *.md", "put quotes around"),
        ("labeler.yml", "a: {globs: [x], draft: maybe}", "`draft` needs `true` or `false`"),
        ("labeler.yml", "a:\n- head-branch: (?!x)", "line 2: `(?!x)`: not a regular expression"),
        ("labeler.yml", "a: x/!(y)", "`!(…)` is not supported"),
        ("labeler.yml", "a: '" + "{a,b}" * 12 + "'", "more than 256 globs"),
        ("labeler.yml", "a: 'x{1..99999999999}'", "up to 999"),
        ("labeler.yml", "a: '[z-a]'", "runs backwards"),
        (".github/label_to_label.yml", "- then: [a]", "needs `any` or `all`"),
        ("pytorch-probot.yml", "tracking_issue: soon", "needs a whole number"),
    ],
)
def test_a_bad_file_names_its_fault(name, text, problem):
    with pytest.raises(ConfigError) as caught:
        check_file(name, text.encode())
    assert problem in str(caught.value)


def test_any_labeler_file_gives_rules_or_a_config_error():
    chance = random.Random(2)
    pieces = [*"*?[]{}()|!\\/.,-+@^a", "**", "..", "1", "é"]
    accepted = 0
    for _ in range(1000):
        glob = "".join(chance.choices(pieces, k=chance.randint(1, 9)))
        try:
            accepted += labelled(f"a: '{glob}'", "a/.b") in ([], ["a"])
        except ConfigError as error:
            assert error.problems[0].startswith("line 1: ")
    assert accepted > 800
    assert not check_file("trunkline.yml", b"")


def test_pytorchs_files_read_alike_however_they_were_saved():
    for text in as_people_save(real("pytorch/labeler.yml")):
        assert labelled(text, "c10/core/SymInt.h", "torch/amp/a.py") == [
            "ciflow/inductor",
            "module: amp (automated mixed precision)",
        ]
    for text in as_people_save(real("pytorch/label_to_label.yml")):
        assert implied_labels(parse_implications(text.encode()), ["Module: OpCheck"], ()) == [
            "module: custom-operators",
            "module: pt2-dispatcher",
            "oncall: pt2",
        ]
    for text in as_people_save(real("pytorch/pytorch-probot.yml")):
        probot = parse_probot(text.encode())
        assert (probot.tracking_issue, len(probot.ciflow_push_tags)) == (24422, 22)
        assert probot.retryable_workflows[:2] == ("pull", "trunk")


def test_implications_end_and_stop_at_a_label_that_was_taken_off():
    rules = parse_implications(b"[{any: a, then: b}, {any: b, then: [a, c]}]")
    assert implied_labels(rules, ["a"], ()) == ["b", "c"]
    assert implied_labels(rules, ["a"], {"b"}) == []


def test_paddles_template_fails_blank_and_passes_filled_in():
    blank = real("paddle/PULL_REQUEST_TEMPLATE.md")
    filled = blank.replace("Others ] -->", "Others ] -->\nothers") + "\nFaster now.\n"
    for text in as_people_save(blank + "\n\ncc @ada"):
        assert faults(text) == [(section.heading, "empty") for section in PADDLE]
    for text in as_people_save(filled):
        assert faults(text) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Docs", "docs\N{FULLWIDTH COMMA} BUG\xa0FIXES.", []),
        ("Docs", "- [x] Docs\n- [ ] Poems", []),
        ("### PR Types", "## **pr  types:**", []),
        ("Words", "#### Detail\nWords", []),
        ("Words", "```\ncode\n```", []),
        ("Words", "### Other\nWords", [("Description", "empty")]),
        ("Docs", "Docs, Poems", [("PR Types", "unknown", "Poems")]),
        ("Docs", ",", [("PR Types", "empty")]),
        (
            "Docs\n### Description",
            "Docs\n### X\n```\n### Description",
            [("Description", "missing")],
        ),
        (
            "### PR Cat",
            "### PR Types\nDocs\n### PR Cat",
            [("PR Types", "misplaced", "PR Category")],
        ),
    ],
)
def test_descriptions_as_people_write_them(old, new, expected):
    assert faults(FILLED.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", "cc @a @org/b"),
        ("Text\r\n", "Text\r\n\r\ncc @a @org/b"),
        ("CC: @x, @A.\r\nMore", "CC: @x, @A @org/b.\r\nMore"),
        ("cc @a, is this right?", "cc @a, is this right?\n\ncc @org/b"),
        ("```\ncc @a\n```", "```\ncc @a\n```\n\ncc @a @org/b"),
        ("<!--\ncc @a\n-->\n", "<!--\ncc @a\n-->\n\ncc @a @org/b"),
    ],
)
def test_names_join_one_cc_line(body, expected):
    assert with_cc(body, ["a", "org/b"]) == expected
    assert with_cc(expected, ["a", "org/b"]) == expected


def test_subscriptions_as_people_list_them():
    text = "Ask @admin\n* module: nn @a @me\n- `Module: NN`: @org/b, @A\n```\n* module: nn @c\n```"
    for saved in as_people_save(text):
        assert subscribers([parse_subscriptions(saved)], ["module: nn"], "Me") == ["A", "org/b"]


def test_reviewers_are_limited_and_those_with_most_files_come_first():
    lines = [f"/{n} @u{n}" for n in range(40)] + ["/src/ @Acme/Core @other/team @me @asked a@b.org"]
    owners = CodeOwners.parse("\n".join(lines).encode())
    files = [*map(str, range(40)), "src/a", "src/b"]
    names = reviewers_to_ask(owners, files, "acme", "Me", {"asked"})
    assert names == ["/core", *(f"u{n}" for n in range(MAX_REVIEWERS - 2))]
    assert reviewers_to_ask(owners, ["src/a", "1"], "acme", "Me", {"asked", "delegate"}) == ["u1"]


@pytest.mark.parametrize(
    ("workflow", "label"),
    [
        ("jobs: {a: {if: \"startsWith(github.event.label.name, 'gpu:')\"}}", "GPU: a100"),
        ("jobs: {a: {steps: [{with: {required-labels: 'trusted, fine'}}]}}", "fine"),
        ("on: {pull_request_target: {types: [labeled]}}", "anything"),
    ],
)
def test_labels_that_a_workflow_acts_on_are_protected(workflow, label):
    assert not build_settings({}, False).protection.covers(label)
    assert build_settings({".github/workflows/a.yml": workflow.encode()}, False).protection.covers(
        label
    )


def test_every_label_is_protected_while_the_config_cannot_be_read():
    assert build_settings({".github/trunkline.yml": b"labels: ["}, False).protection.covers("bug")


def test_an_action_that_reads_another_file_leaves_this_one_to_the_bot():
    step = {"uses": "actions/labeler@v5", "with": {"configuration-path": ".github/areas.yml"}}
    assert not runs_labeler([{"steps": [step]}], ".github/labeler.yml")
    assert runs_labeler([{"steps": [step]}], ".github/areas.yml")


def test_what_counts_as_infrastructure():
    def outside(steps):
        return ci_retry.failed_outside_its_work(FailedJob(1, "failure", steps))

    assert all(map(outside, [(), ("Set up job",), ("Run actions/checkout@v4", "Post Setup Linux")]))
    assert not any(map(outside, [None, ("Test",), ("Run pytest", "Upload logs"), ("Build",)]))
    early = "Could not resolve host, trying again\n" + "ok\n" * 2000 + "##[error]1 test failed"
    assert not ci_retry.blames_infrastructure(early)
    assert ci_retry.blames_infrastructure("write: No space left on device\n##[error]Exit code 1")


def test_closing_a_copy_of_somebodys_pr_cancels_none_of_their_runs():
    copy = PullDetails("0" * 40, "fix", "mallory/app", True, "main", False, False, ())
    own, theirs = (
        ActionsRun(1, 7, "pull_request", "fix", f"{who}/app", 1, False)
        for who in ("mallory", "ada")
    )
    assert belongs_to(own, 5, copy, branch_is_its_own=False)
    assert not belongs_to(theirs, 5, copy, branch_is_its_own=False)


def test_a_run_that_a_newer_one_replaced_is_not_retried():
    old, new, forked = (
        ActionsRun(n, 7, "pull_request", "a", f"fork{n // 3}/app", 1, True) for n in (1, 2, 3)
    )
    assert ci_retry.is_worth_retrying(1, [forked, old])
    assert not ci_retry.is_worth_retrying(1, [new, old])
