"""PyTorch's own rules file and pull requests. The expected verdicts are model-labelled."""

import pytest

from bot.config.merge_rules import MergeRule, parse_merge_rules
from bot.config.policy_sections import FailuresConfig
from bot.gate import merge_rules
from bot.gate.checks import CheckPolicy, tally
from bot.gate.evidence import Evidence
from bot.gate.failures import FailureContext, classify
from tests.rules.recordings import FOLDER, job, memberships, pull, recorded

pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="the recordings are not here")

# The rule that applies, and how its mandatory checks stand before any failure is excused.
# "pending" includes checks that have not reported; GitHub no longer lists those of old PRs.
EXPECTED = {
    ("superuser", "passed"): [100652, 105260, 110140, 110362, 115495, 123104],
    ("superuser", "failed"): [
        *(90791, 94787, 104214, 104312, 105145, 107160),
        *(109584, 109750, 110367, 111253, 111467, 129013),
    ],
    ("superuser", "pending"): [68111, 71759, 77700, 82169, 91051, 94939, 95045, 104121, 107070],
    ("Core Reviewers", "pending"): [75095, 79694],
    ("Distributed", "pending"): [76123, 106032, 106033, 106068],
    ("Distributed", "failed"): [106034],
    ("CPU inductor", "passed"): [115329],
    ("OSS CI", "passed"): [95233],
    ("OSS CI / pytorchbot / XLA", "passed"): [105312],
    ("OSS CI / pytorchbot / XLA", "failed"): [109999],
    (None, "unapproved"): [31093, 73099, 76118],
}


def verdict(rules, pr):
    covering, users = merge_rules.covering(rules, pr.files), merge_rules.approvers(pr)
    rule = merge_rules.choose(covering, users, memberships(), pr.checks, forced=False)
    if not isinstance(rule, MergeRule):
        return None, "unapproved"
    found = tally(pr.checks, CheckPolicy(merge_rules.mandatory(rule, forced=False)))
    states = {check.state for check in found.required}
    if "failure" in states:
        return rule.name, "failed"
    return rule.name, "pending" if found.missing or "pending" in states else "passed"


def test_the_unedited_rules_give_each_recorded_pr_its_verdict():
    rules = parse_merge_rules((FOLDER / "merge_rules.yaml").read_bytes())
    expected = {number: outcome for outcome, numbers in EXPECTED.items() for number in numbers}
    assert (len(rules), len(expected)) == (31, 41)
    assert {number: verdict(rules, pull(number)) for number in expected} == expected
    assert len({check.label for check in pull(115495).checks}) == 504


def outcomes(number, verdicts):
    """What becomes here of the failures that Dr. CI put in one class, by its error strings."""
    for failure in recorded("drci")[f"{number} pytorch"][verdicts]:
        head = failure["head_sha"]
        rows = [row for key, rows in recorded("rockset").items() if head in key for row in rows]
        checks = [job(r["workflow_name"], r["name"], r["conclusion"], r["id"]) for r in rows]
        pairs = list(zip(checks, rows, strict=True))
        evidence = {c: Evidence("", tuple(r["failure_captures"] or ())) for c, r in pairs}
        base = [check for check, row in pairs if row["head_sha"] != head]
        check = next(check for check in checks if check.id == failure["id"])
        given = FailureContext(FailuresConfig(), ["*unstable*"], (), on_candidate=False)
        if excuse := classify(check, base, evidence, given):
            yield excuse.kind
        else:
            yield "no base" if not base else "new" if evidence[check].errors else "no error"


def test_each_broken_trunk_verdict_is_matched_or_lacks_its_evidence():
    heads = {key.split()[0] for key, rows in recorded("rockset").items() if rows}
    numbers = [
        int(key.split()[0])
        for key, verdicts in recorded("drci").items()
        if any(failure["head_sha"] in heads for failure in verdicts["BROKEN_TRUNK"])
    ]
    assert {number: list(outcomes(number, "BROKEN_TRUNK")) for number in numbers} == {
        104214: ["broken trunk"],
        105145: ["broken trunk"],
        105312: ["broken trunk"],
        107160: ["broken trunk"],
        109584: ["no error", "no error"],
        111253: ["no base"],
    }


def test_the_new_failure_on_111253_is_not_excused_even_by_its_neighbours():
    assert list(outcomes(111253, "FAILED")) == ["no base"]
    assert list(outcomes(111253, "UNSTABLE")) == ["unstable"]

    (failure,) = recorded("drci")["111253 pytorch"]["FAILED"]
    check, twin = (job("pull", failure["jobName"], "failure", job_id) for job_id in (1, 2))
    given = FailureContext(FailuresConfig(), ["*unstable*"], (), on_candidate=False)
    rows = (row for rows in recorded("rockset").values() for row in rows)
    own = tuple(failure["failure_captures"])
    others = {tuple(row["failure_captures"] or ()) for row in rows} - {own}
    assert others
    for errors in others:
        evidence = {check: Evidence("", own), twin: Evidence("", errors)}
        assert classify(check, [twin], evidence, given) is None
