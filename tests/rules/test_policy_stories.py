"""A project keeps its merge rules, labels, blocking issues and internal reviews."""

from pathlib import Path

import pytest

from tests.harness import REQUIRE_TEST, failure, failures, progress

RULES_FILE = ".github/merge_rules.yaml"
RULES = """
- name: Docs
  patterns: [docs/*]
  approved_by: [OUTSIDER, demo/nobody]
  mandatory_checks_name: [EasyCLA, Lint]
- name: Core
  patterns: [docs, src/**]
  approved_by: [demo/core]
  mandatory_checks_name:
"""
ON_OWN_CHECKS = REQUIRE_TEST + "queue: {verify: pr}\n"
PYTORCH_STYLE = (Path(__file__).parents[2] / "config/pytorch-style.yml").read_text()


async def test_a_rule_needs_its_files_its_approver_and_its_checks(team, repo, github, bot):
    team.configure(ON_OWN_CHECKS)
    repo.commit("main", {RULES_FILE: RULES}, by="admin")
    github.add_team("core", "admin")
    sly = team.green_pr(
        {"src/a.py": "1", RULES_FILE: "[{name: x, patterns: '*', approved_by: []}]"}
    )
    docs = team.green_pr({"docs/deep/a.md": "1"})
    docs.review()
    await team.merge(sly, docs)
    assert (
        f"closest is `Core` (`demo/core` can approve), which leaves out `{RULES_FILE}`"
        in failure(sly)
    )
    assert "`OUTSIDER` or `demo/nobody` (rule `Docs`); or `demo/core` (rule `Core`)" in failure(
        docs
    )

    docs.review(by="outsider")
    repo.status(docs.head, "success", "EasyCLA")
    repo.check(docs.head, name="lint in lower case")
    await team.merge(docs)
    assert docs.state == "open"
    assert "`Lint`" in progress(docs)
    repo.check(docs.head, name="Lint / quick")
    code = team.green_pr({"src/b.py": "1"})
    code.review(by="admin")
    await team.merge(code)
    assert (docs.state, code.state) == ("merged", "merged")


@pytest.mark.long
async def test_an_invalid_rules_file_holds_merges_until_it_is_mended(team, repo, bot):
    team.configure(ON_OWN_CHECKS)
    repo.commit(
        "main", {RULES_FILE: "- name: All\n  patterns: ['*']\n  aproved_by: []"}, by="admin"
    )
    pr = await team.queued_pr({"a.py": "1"})
    assert "did you mean `approved_by`" in progress(pr)
    assert pr.state == "open"

    repo.commit("main", {RULES_FILE: "- {name: All, patterns: '*', approved_by: []}"}, by="admin")
    await bot.wait(120, steps=2)
    assert pr.state == "merged"


async def test_labels_refuse_and_a_blocking_issue_holds_without_failing(team, repo, bot):
    labels = "labels: {required: 'notes: *', forbidden: WIP, blocking_issue: [sev, blocking]}"
    team.configure(ON_OWN_CHECKS + labels + "\nfailures: {unstable_issue_label: unstable}")
    pr = team.green_pr({"a.py": "1"})
    pr.label("wip")
    for job, author in ("gpu", "outsider"), ("rocm", "maintainer"):
        repo.check(pr.head, "failure", name=job)
        number = repo.api(author, "POST", "issues", {"title": f"UNSTABLE {job}"})["number"]
        repo.api("admin", "PUT", f"issues/{number}/labels", {"labels": ["unstable"]})
    await team.merge(pr)
    assert "`gpu`" in failure(pr)
    assert "`rocm`" not in failure(pr)
    assert "needs a label that fits `notes: *`" in failure(pr)
    assert "labelled `wip`" in failure(pr)

    repo.check(pr.head, name="gpu")
    repo.api("admin", "POST", "issues", {"title": "Only slow", "labels": ["sev"]})
    issue = repo.api("admin", "POST", "issues", {"title": "Down", "labels": ["sev", "Blocking"]})
    repo.api("admin", "PUT", f"issues/{pr.number}/labels", {"labels": ["Notes: core"]})
    await team.merge(pr)
    assert f"blocked by [`#{issue['number']} Down`]" in progress(pr)
    assert pr.state == "open"

    repo.api("admin", "PATCH", f"issues/{issue['number']}", {"state": "closed"})
    await bot.wait(5)
    assert pr.state == "merged"
    assert len(failures(pr)) == 1


@pytest.mark.long
async def test_pytorch_style_waits_for_the_ci_that_it_starts_and_lands_trailers(team, repo, bot):
    team.configure(PYTORCH_STYLE)
    pr = team.green_pr({"a.py": "1"}, title="Add a", body="Why.\n\ncc @admin")
    pr.label("topic: not user facing")
    pr.review()
    repo.check(pr.head, None, name="rocm (unstable)")
    await bot.wait(120)
    await team.merge(pr)
    assert "ciflow/trunk" in [label.name for label in pr.pull.labels]
    repo.check(pr.head, None, name="trunk build")
    await bot.wait(300, steps=2)
    assert "a.py" not in repo.files()

    repo.check(pr.head, name="trunk build")
    await bot.wait(180, steps=3)
    web = bot.github.web_url
    assert repo.log()[0].message.strip() == (
        f"Add a (#{pr.number})\n\nWhy.\n\nPull Request resolved: {web}/demo/app/pull/{pr.number}\n"
        f"Approved by: {web}/reviewer"
    )


@pytest.mark.long
async def test_a_linked_pr_is_held_and_is_closed_when_it_lands_from_inside(team, repo, github, bot):
    inside = "internal_review: {check: Inside, close_landed: true, landed_labels: Merged}"
    team.configure(ON_OWN_CHECKS + inside)
    rule = "- {name: All, patterns: '*', approved_by: [], mandatory_checks_name: Inside}"
    repo.commit("main", {RULES_FILE: rule}, by="admin")
    linked = "Differential Revision: [D123](https://example.com/D123)\r\n"
    held, synced = (team.green_pr({name: "1"}, body=linked) for name in "ab")
    unqueued, quoted = (team.green_pr({name: "1"}) for name in "cd")
    repo.check(held.head, "failure", name="Inside")
    await team.merge(held, synced)
    await team.say(held, "@trunkline merge -f 'it is urgent'", by="admin")
    assert "internal review `D123`" in progress(held)
    assert not repo.files().keys() & {"a", "b"}

    repo.check(synced.head, name="Inside")
    await bot.wait(5)
    assert synced.state == "merged"

    def resolved(pr):
        return f"Pull Request resolved: {github.web_url}/demo/app/pull/{pr.number}\n"

    repo.commit("export", {"d": "1"}, message=f"D\n\n{resolved(quoted)}")
    repo.commit("main", {"a": "1"}, by="admin", message=f"A\n\nSummary: {resolved(held)}")
    repo.commit(
        "main", {"c": "1"}, by="admin", message=f"C\n\n{resolved(quoted)}{resolved(unqueued)}"
    )
    await bot.wait(120, steps=2)
    assert [pr.state for pr in (held, unqueued, quoted)] == ["closed", "closed", "open"]
    for pr in held, unqueued:
        assert [label.name for label in pr.pull.labels] == ["Merged"]
        assert len(pr.replies("This change landed on `main`")) == 1
        assert not failures(pr)


@pytest.mark.long
async def test_a_merge_waits_for_its_labels_and_tags_and_for_real_ci(team, repo, github, bot):
    chores = "chores: {ci_tags: ciflow/all, template: [{heading: Why}]}"
    team.configure("queue: {verify: pr}\nlabels: {add_on_merge: ciflow/all}\n" + chores)
    why = "# Why\nBecause."
    forked = team.green_pr({"a": "1"}, by="outsider", body=why)
    unlabelled = team.green_pr({"b": "1"}, body=why)
    untested = repo.open_pr({"c": "1"}, body=why)
    forked.label("ciflow/all")
    await bot.wait(120)
    github.faults.fail(f"POST .*/issues/{unlabelled.number}/labels", 500, times=100)
    await team.merge(forked, options=f"--sha {forked.head}")
    await team.merge(unlabelled, untested)
    assert repo.repo.refs[f"refs/tags/ciflow/all/{forked.number}"] == forked.head
    assert forked.state == "open"

    await bot.wait(400, steps=2)
    assert [pr.state for pr in (forked, unlabelled, untested)] == ["merged", "open", "open"]
