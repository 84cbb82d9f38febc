"""Globs, evidence and failure classes, as pure functions."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config.merge_rules import MergeRule, merge_rule_warnings, parse_merge_rules
from bot.config.policy_sections import FailuresConfig
from bot.config.yaml_tree import ConfigError
from bot.facts import Check
from bot.gate.evidence import Evidence, from_log, from_report
from bot.gate.failures import (
    Excuse,
    FailureContext,
    classify,
    job_of,
    unstable_in,
    within_allowance,
)
from bot.gate.merge_rules import uncovered
from bot.gate.policy import resolved_pulls
from bot.git.model import Commit
from bot.messages.summary import Report, summary
from bot.messages.text import COMMENT_LIMIT

quickly = settings(derandomize=True, deadline=None, max_examples=60)
ERROR = "FAILED t.py::test_a - assert 1 == 2"


def covers(globs, path):
    return not uncovered(MergeRule(name="r", patterns=globs, approved_by=()), [path])


def failed(name="test", conclusion="failure", **fields):
    return Check("run", name, "failure", 0, conclusion=conclusion, **fields)


def kind(check, log, base=None, base_log="", *, labels=(), on_candidate=False, **config):
    settings = FailuresConfig(**config)
    evidence = {check: from_log(log), base: from_log(base_log)}
    known = FailureContext(settings, settings.unstable, labels, on_candidate)
    excuse = classify(check, [base] if base else [], evidence, known)
    return excuse.kind if excuse else "new"


@pytest.mark.parametrize(
    ("globs", "inside", "outside"),
    [
        (["docs/*"], "docs/a/b.md", "Docs/a.md"),
        (["third_party/onnx"], "third_party/onnx-tensorrt/x", "x/third_party/onnx"),
        (["*.md"], "a.md", "docs/a.md"),
        (["**/x.py"], "a/b/x.py", "x.py"),
        (["**vmap**"], "a/test_vmap.py", "a/map.py"),
        (["a?c+é"], "abc+é", "ac+é"),
        (["*", "-secret/"], "any/\n\udcff", "secret/key"),
    ],
)
def test_a_glob_matches_the_start_of_a_path(globs, inside, outside):
    assert covers(globs, inside)
    assert not covers(globs, outside)


@quickly
@given(st.text("ab/.*", min_size=1, max_size=6), st.text("ab/.", max_size=8))
def test_globs_agree_with_a_plain_regular_expression(glob, path):
    plain = glob.replace(".", r"\.").replace("**", "\0").replace("*", "[^/]*").replace("\0", ".*")
    assert covers([glob], path) == bool(re.match(plain, path))


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("patterns: ['a{b,c}'], approved_by: []", "holds `{`"),
        ("patterns: a, approved_by: ", "`approved_by` is missing"),
        ("patterns: a, approved_by: 'ann, bo'", "neither a login nor"),
    ],
)
def test_a_rule_that_could_be_misread_is_an_error(rule, problem):
    with pytest.raises(ConfigError, match=re.escape(problem)):
        parse_merge_rules(f"- {{name: r, {rule}}}".encode())


def test_loose_rules_are_warned_of():
    rules = parse_merge_rules(
        b"\xef\xbb\xbf- Name: r\r\n  patterns: '**hip**'\r\n  approved-by: []"
    )
    unreviewed, loose = merge_rule_warnings(rules)
    assert "needs no approval" in unreviewed
    assert "`hip` inside a longer word" in loose


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("test (default, 2, 5, linux.2xlarge)", "test (default, 1, 3, linux.4xlarge)", True),
        ("test (1/4)", "test (3/4)", True),
        ("e2e shard 1 of 4", "e2e shard 2 of 4", True),
        ("test (default, 1, 2, big)", "test (slow, 1, 2, big)", False),
        ("test (3.11, ubuntu)", "test (3.12, ubuntu)", False),
        ("test (18)", "test (20)", False),
        ("test (ubuntu)", "test (windows)", False),
    ],
)
def test_the_same_job_is_told_by_all_but_its_shard_and_runner(one, other, same):
    assert (job_of(failed(one)) == job_of(failed(other))) == same


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (
            f"\x1b[31m{ERROR}\x1b[0m\r\n== 1 failed, 9 passed in 2.1s ==",
            f"{ERROR}\n=== 1 failed, 8 passed in 13.0s ===",
        ),
        ("--- FAIL: TestSum (0.01s)", "--- FAIL: TestSum (0.30s)"),
        ("src/a.c:10:3: error: no such name", "src/a.c:14:3: error: no such name"),
        ("OSError: /tmp/x1/f at 0x7f00aa00bb00", "OSError: /tmp/y2/f at 0x7f00cc00dd00"),
        (ERROR, f"{ERROR}\nFAILED t.py::test_b"),
    ],
)
def test_chance_differences_do_not_hide_a_broken_trunk(here, there):
    assert kind(failed(), here, failed(id=1), there) == "broken trunk"


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (f"{ERROR}\nFAILED t.py::test_b", ERROR),
        (ERROR.replace("2", "3"), ERROR),
        ("a.c:1:1: error: no\na.c:9:1: error: no", "a.c:1:1: error: no"),
        ("ERROR: pip is old\nsum is wrong", "ERROR: pip is old\nmean is wrong"),
        (
            f"##[group]Run make a\n##[endgroup]\n{ERROR}",
            f"##[group]Run make b\n##[endgroup]\n{ERROR}",
        ),
        ("KeyError: " + "x" * 900 + "a", "KeyError: " + "x" * 900 + "b"),
        *(
            (same, same)
            for same in (
                "",
                "##[error]Process completed with exit code 1.",
                "##[error]The operation was canceled.",
                "Error: The build failed.\n3 tests failed",
                "make: *** [Makefile:3: unit_test] Error 1",
                f"{ERROR}\n" * 400,
            )
        ),
    ],
    ids=lambda log: log[:20],
)
def test_another_error_or_missing_evidence_excuses_nothing(here, there):
    assert kind(failed(), here, failed(id=1), there) == "new"


@quickly
@given(
    st.lists(st.sampled_from([ERROR, "ok", "ERROR: noise", "##[error]Boom", "2 failed"])), st.data()
)
def test_a_new_error_anywhere_in_a_log_is_noticed(lines, data):
    at = data.draw(st.integers(0, len(lines)))
    mine = "\n".join([*lines[:at], "FAILED t.py::test_new", *lines[at:]])
    assert not from_log(mine).is_within(from_log("\n".join(lines)))


def test_who_failed_and_how_must_be_the_same_too():
    assert kind(failed(), ERROR, failed("other"), ERROR) == "new"
    assert kind(failed(), ERROR, failed(app_id=7), ERROR) == "new"
    assert kind(failed(conclusion="cancelled"), ERROR, failed(id=1), ERROR) == "new"
    assert kind(failed(), ERROR, failed(id=1), ERROR, always_new="te*") == "new"
    assert kind(failed(), ERROR, failed(id=1), ERROR, broken_trunk=False) == "new"
    assert kind(failed("EasyCLA"), ERROR, failed("EasyCLA", id=1), ERROR, unstable="*") == "new"
    for mere_name in "unit_tests failed", "##[error]Job unit_tests has failed":
        assert kind(failed("unit_tests"), mere_name, failed("unit_tests", id=1), mere_name) == "new"
    assert not from_report("Build failed\nSee the log for details.", []).errors


def test_flaky_and_unstable_failures():
    reset, flaky = "OSError: Connection reset", [{"errors": "connection reset"}]
    assert kind(failed(), reset, flaky=flaky) == "flaky"
    assert kind(failed(), f"{reset}\n{ERROR}", flaky=flaky) == "new"
    assert kind(failed(), reset, flaky=flaky, on_candidate=True) == "new"
    suppress = [{"label": "ok", "checks": "test"}]
    assert kind(failed(), "", suppress=suppress, labels=["OK"]) == "flaky"
    assert kind(failed(), "", suppress=suppress) == "new"
    marked = unstable_in("UNSTABLE  pull / test (xla)")
    assert kind(failed("test (xla, 1, 2, big)", workflow="pull"), "", unstable=marked) == "unstable"
    assert kind(failed("test (xla2, 1, 2, big)", workflow="pull"), "", unstable=marked) == "new"
    assert unstable_in("UNSTABLE *") == unstable_in("UNSTABLE EasyCLA") == ()


def test_past_the_allowance_only_unstable_failures_stay_excused():
    excuses = tuple(Excuse(failed(), kind) for kind in ("unstable", "flaky", "broken trunk"))
    assert within_allowance(excuses, 2) == excuses
    assert within_allowance(excuses, 1) == excuses[:1]


def test_a_trailer_names_exactly_one_pr_of_this_repository():
    home, line = "https://x.test/o/app", "Pull Request resolved: https://x.test/o/"
    messages = [
        f"{line}app/pull/1234\r\n",
        f"{line}app2/pull/5",
        f"> {line}app/pull/6",
        f"{line}app/pull/7",
    ]
    messages.append("This reverts commit " + "3" * 40)
    commits = [Commit(str(at) * 40, (), None, message) for at, message in enumerate(messages)]
    assert resolved_pulls(commits, home) == {1234: "0" * 40}


def test_a_summary_of_a_thousand_checks_fits_in_a_comment():
    checks = [failed(f"{n} {'x' * 400}", url=f"https://x.test/{'y' * 900}") for n in range(1000)]
    kinds = ("broken trunk", "flaky", "unstable")
    excuses = [Excuse(check, kinds[n % 3], "", check) for n, check in enumerate(checks[300:600])]
    pending = [Check("run", "z" * 300, state, 0) for state in ("pending", "held") * 200]
    evidence = dict.fromkeys(checks, Evidence("e" * 500))
    report = Report(
        1, "a" * 40, "b" * 40, 0, checks[:300], excuses, pending, evidence, frozenset(), 10
    )
    body = summary(report, {str(n) * 100: "https://" + "l" * 490 for n in range(10)}, "trunkline")
    assert len(body) < COMMENT_LIMIT
    assert "**300 new failures**, 100 broken trunk, 100 flaky, 100 unstable" in body
    assert "200 awaiting approval, 200 pending" in body
    assert body.count("</details>") == 5
